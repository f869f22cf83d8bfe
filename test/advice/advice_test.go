package advice

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// verbs are those that our remedies start with. A remedy with another verb goes unseen until it is added.
var verbs = strings.Fields(`add adopt allow annotate answer apply ask attach change check choose clear copy cordon correct create
	delete detach disable drop edit exclude finish first fix follow give grant have import install keep leave lift list lower make move name
	pass patch pre-bind put raise recover release remove rename replace reserve restart restore retry run save see set
	start stop swap take try turn undo upgrade use wait write`)

// imperative matches an order at the start of a clause, or a command to paste.
var imperative = regexp.MustCompile(`(?i)(?:^|[.:;,…] |\b(?:or|then|should) )(?:` + strings.Join(verbs, "|") + `) ` +
	`|\b(?:run|see):|(?:^|\. )To \w[^.]*:|\w: kubectl |kubectl describe|an administrator sets|\bmust be [^…]|\bmay hold `)

// exempt has the words of each message that no test follows, with the reason.
var exempt = map[string]string{
	"a later release wrote it: upgrade the plugin":                    noLaterRelease,
	"is newer than this plugin: upgrade the plugin":                   noLaterRelease,
	"Ask an administrator to upgrade configuration-ipam":              noLaterRelease,
	"The claim cannot be given an address now. Ask an administrator.": "only a later release's provider brings it about",
	"choose its families in the Gateway's parameters":                 "it is for the controllers that we do not know",

	"is a placeholder: … Leave it as it is.": "nothing is wrong",
	"Use an address:":                        "a heading in the help",
	"Adopt a cluster:":                       "a heading in the help",
	"list watch":                             "RBAC verbs",
}

const noLaterRelease = "there is no later release to upgrade to"

func TestEveryRemedyIsFollowed(t *testing.T) {
	for _, fault := range unfollowed(t, os.DirFS("../.."), exempt) {
		t.Error(fault)
	}
}

// unfollowed lists the remedies that no test quotes, and the exemptions that are not needed.
func unfollowed(t *testing.T, tree fs.FS, exempt map[string]string) (faults []string) {
	t.Helper()
	messages, quotes, err := read(tree)
	if err != nil {
		t.Fatal(err)
	}
	remedies := map[string]string{}
	for _, m := range messages {
		if imperative.MatchString(m.words) {
			remedies[m.words] = m.file
		}
	}
	followed := map[string]bool{}
	for _, q := range quotes {
		if imperative.MatchString(q.words + " ") {
			followed[only(remedies, q.words)] = true
		}
	}
	for quote := range exempt {
		if fit := only(remedies, quote); fit == "" || followed[fit] {
			faults = append(faults, fmt.Sprintf("the exemption %q does not fit one remedy that no test follows", quote))
		}
		followed[only(remedies, quote)] = true
	}
	for words, file := range remedies {
		if !followed[words] {
			faults = append(faults, fmt.Sprintf("%s: no test follows %q", file, words))
		}
	}
	t.Logf("%d remedies, %d exempt", len(remedies), len(exempt))
	slices.Sort(faults)
	return faults
}

// only returns the remedy that a quote stands for: the one that it spells out, or else the only one that it fits.
func only(remedies map[string]string, quote string) string {
	if _, whole := remedies[quote]; whole {
		return quote
	}
	p := pattern(quote)
	fits := slices.DeleteFunc(slices.Collect(maps.Keys(remedies)), func(words string) bool { return !p.MatchString(words) })
	if len(fits) != 1 {
		return ""
	}
	return fits[0]
}

func TestUnfollowed(t *testing.T) {
	const product = `package p
		var a, b = fmt.Errorf("claim %s is full: delete it", name), "The pool is " + state + ". Delete it, or wait for it."
		var help = cobra.Command{Short: "Delete a claim"}`
	const policy = `messageExpression: "'class ' + name + ' is closed: ask for another'"`
	claim, pool := `cmd/p.go: no test follows "claim … is full: delete it"`, `cmd/p.go: no test follows "The pool is …. Delete it, or wait for it."`
	class := `package/p.yaml: no test follows "…class … is closed: ask for another…"`
	for name, tc := range map[string]struct {
		test, exempt string
		want         []string
	}{
		"no quote":                  {want: []string{pool, claim, class}},
		"quotes":                    {test: `s.Follow(m, "is full: delete it", f); advice.Command(t, m, "The pool is …. Delete")`, want: []string{class}},
		"a quote of the cause only": {test: `s.Follow(m, "is full", f)`, want: []string{pool, claim, class}},
		"a quote that fits two":     {test: `s.Follow(m, "… it", f); s.Follow(m, "or wait …", f)`, want: []string{claim, class}},
		"a mere mention":            {test: `Mentions(t, m, "is full: delete it")`, want: []string{pool, claim, class}},
		"an exemption":              {exempt: "is closed", want: []string{pool, claim}},
		"a stale exemption":         {exempt: "is open", want: []string{pool, claim, class, `the exemption "is open" does not fit one remedy that no test follows`}},
	} {
		tree := fstest.MapFS{
			"cmd/p.go": {Data: []byte(product)}, "package/p.yaml": {Data: []byte(policy)},
			"cmd/p_test.go": {Data: []byte("package p; func f() {" + tc.test + "}")},
		}
		exempt := map[string]string{}
		if tc.exempt != "" {
			exempt[tc.exempt] = "a reason"
		}
		if diff := cmp.Diff(tc.want, unfollowed(t, tree, exempt)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
