version: "2"

run:
  build-tags: [e2e]
  allow-serial-runners: true

formatters:
  enable: [gofumpt, gci]
  settings:
    gci:
      sections: [standard, default, localmodule]

linters:
  default: all
  disable:
    # Superseded by another linter that is on, or by gofumpt.
    - cyclop # gocognit
    - gocyclo # gocognit
    - maintidx # gocognit
    - nestif # gocognit
    - funlen # gocognit; tables make long, simple functions
    - dupl # slow, and it takes test tables for copies
    - gomodguard
    - gomodguard_v2
    - depguard # there is no list of allowed imports
    # Rules on layout, where the formatter and judgement do better.
    - funcorder
    - lll
    - nlreturn
    - noinlineerr
    - nonamedreturns
    - varnamelen
    - wsl
    - wsl_v5
    - embeddedstructfieldcheck
    - tagalign
    # At odds with Kubernetes and Crossplane idiom.
    - err113 # errors are made inline; sentinels only where a caller branches
    - exhaustruct # API types are built from a few fields
    - gochecknoglobals # tables and schemes are package variables
    - ireturn # backends and clients are interfaces
    - recvcheck # generated deep-copy methods take pointers
    - tagliatelle # field names follow upstream APIs
    - wrapcheck # a wrap is added where it says something new
    - nilnil # an absent object is nil and no error
    # They name things that read better in place.
    - goconst
    - mnd
    # Tests share a control plane and reach unexported code, both on purpose.
    - paralleltest
    - testpackage
    - tparallel
    # They need facts about every dependency, which costs minutes on two cores.
    - contextcheck
    - exhaustive
    - gochecksumtype
    - musttag
  settings:
    gocognit:
      min-complexity: 25
    forbidigo:
      forbid:
        - pattern: ^(print|println)$
    gosec:
      excludes:
        # Tools and tests run programs and read files that their own user names.
        - G204
        - G304
        - G702
        - G703
    revive:
      enable-default-rules: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: lax
    presets: [std-error-handling]
    rules:
      - path: _test\.go$
        # Tests use seeded randomness, and need no tuning of allocations.
        linters: [gosec, prealloc, containedctx, forcetypeassert, dupword]
      # What node.Step runs is a subtest, which the linter takes for a helper.
      - linters: [thelper]
        source: node\.Step\(
      # crossplane-runtime takes this recorder. Whether it is reported depends on
      # the linter's cache, so a nolint would at times be unused.
      - linters: [staticcheck]
        text: GetEventRecorderFor

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
