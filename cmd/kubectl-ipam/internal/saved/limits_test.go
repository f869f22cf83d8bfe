package saved

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/state"
)

// endless repeats a byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestInputPastALimitIsRefused(t *testing.T) {
	var laughs strings.Builder
	laughs.WriteString("a0: &a0 [x, x]\n")
	for i := range 40 {
		fmt.Fprintf(&laughs, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, tc := range map[string]struct {
		input io.Reader
		says  string
	}{
		"Endless":           {endless(' '), "128 MiB"},
		"ManyValues":        {strings.NewReader("[" + strings.Repeat("1,", maxValues) + "1]"), "10 million"},
		"LongAliases":       {strings.NewReader("a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 5000) + "]"), "aliases"},
		"ManyEmptyKeys":     {strings.NewReader(strings.Repeat("?\n", maxValues+1)), "10 million"},
		"OddLineBreaks":     {strings.NewReader(strings.Repeat("-\u0085", maxValues+1)), "10 million"},
		"ManyLinesDeepDown": {strings.NewReader("a: &a |\n" + strings.Repeat(" x\n", 100_000) + "b: " + strings.Repeat("[", 90) + "*a" + strings.Repeat("]", 90)), "aliases"},
		"AliasesOfAliases":  {strings.NewReader(laughs.String()), "aliases"},
		"AliasOfItself":     {strings.NewReader("a: &a [*a]"), "100 levels"},
		"DeepYAML":          {strings.NewReader("a: " + strings.Repeat("[", 9000) + strings.Repeat("]", 9000)), "100 levels"},
		"DeepLists":         {strings.NewReader(strings.Repeat("[", 9000) + strings.Repeat("]", 9000)), "4 deep"},
	} {
		t.Run(name, func(t *testing.T) {
			if err := Read(&state.State{}, tc.input); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), tc.says) {
				t.Errorf("got %.300v, want a refusal that mentions %q", err, tc.says)
			}
		})
	}
}

func TestTheLimitsAreOnAllFilesTogether(t *testing.T) {
	used := budget{text: maxText - len(apiYAML)}
	if err := used.readInto(&state.State{}, strings.NewReader(apiYAML)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := used.readInto(&state.State{}, strings.NewReader(apiYAML)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestAnAliasReachesAcrossItems(t *testing.T) {
	st := &state.State{}
	err := Read(st, strings.NewReader(`apiVersion: v1
kind: ServiceList
items:
- metadata: {name: web, annotations: &notes {note: same}}
- metadata: {name: api, annotations: {<<: *notes}}
`))
	if diff := cmp.Diff([]string{"web same", "api same"}, summary(st)); err != nil || diff != "" {
		t.Errorf("%v; -want, +got:\n%s", err, diff)
	}
}
