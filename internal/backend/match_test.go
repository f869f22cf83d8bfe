package backend

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestMatches(t *testing.T) {
	for name, tc := range map[string]struct {
		reason, want, live string
		matches            bool
	}{
		"Same":          {"What was written is there.", `{"a": [1, 2], "b": {"c": "d"}}`, `{"b": {"c": "d"}, "a": [1, 2]}`, true},
		"Defaults":      {"The API server adds fields, at any depth.", `{"a": [{"b": 1}]}`, `{"a": [{"b": 1, "c": 2}], "d": 3}`, true},
		"EmptyDropped":  {"A client may drop empty values.", `{"a": [], "b": false, "c": {"d": ""}}`, `{}`, true},
		"OtherValue":    {"A value is compared.", `{"a": "b"}`, `{"a": "c"}`, false},
		"Missing":       {"So is its absence.", `{"a": true}`, `{}`, false},
		"FalseIsAValue": {"A stated false must not be true.", `{"a": false}`, `{"a": true}`, false},
		"EmptyIsAValue": {"A stated empty list must have no items.", `{"a": []}`, `{"a": ["b"]}`, false},
		"LongerList":    {"A list is compared whole.", `{"a": [1]}`, `{"a": [1, 2]}`, false},
		"OtherType":     {"An object is no scalar.", `{"a": 1}`, `{"a": {"b": 1}}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := (Object{Spec: json.RawMessage(tc.want)}).Matches(Observed{Spec: json.RawMessage(tc.live)}); got != tc.matches {
				t.Errorf("%s\ngot %v", tc.reason, got)
			}
		})
	}
}

func TestMatchesLabels(t *testing.T) {
	o, live := Object{Metadata: Metadata{Labels: map[string]string{"a": "b"}}}, Observed{}
	without := o.Matches(live)
	live.Labels = map[string]string{"a": "b", "c": "d"}
	if with := o.Matches(live); without || !with {
		t.Errorf("it matches without our label: %v; with it and another: %v", without, with)
	}
}

func TestAdded(t *testing.T) {
	o := Object{Spec: json.RawMessage(`{"ours": [1], "stated": []}`), Guarded: []string{"ours", "stated", "theirs"}}
	for live, want := range map[string][]string{
		`{"ours": [2], "unguarded": 1}`:       nil,
		`{"theirs": [], "stated": null}`:      nil,
		`{"theirs": {"a": 1}, "stated": [1]}`: {"stated", "theirs"},
	} {
		if diff := cmp.Diff(want, o.Added(Observed{Spec: json.RawMessage(live)}), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: -want, +got:\n%s", live, diff)
		}
	}
}
