package kube

import (
	"context"
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ct "ipam.cozystack.io/configuration-ipam/functions/ipam/compose/composetest"
)

// lister answers every list alike, and counts them.
type lister struct {
	client.Reader

	// machinery is the spec.crossplane of the one entry, if there is one.
	machinery string
	err       error
	lists     int
}

func (l *lister) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	l.lists++
	if list, ok := into.(*unstructured.UnstructuredList); ok && l.machinery != "" {
		list.Items = []unstructured.Unstructured{{Object: *ct.Parse[map[string]any]("spec: {crossplane: " + l.machinery + "}")}}
	}
	return l.err
}

const composed = "{compositionRef: {name: ipaddress}, compositionRevisionRef: {name: ipaddress-1}}"

func TestHeadStart(t *testing.T) {
	const noRevision = "{compositionRef: {name: ipaddress}, resourceRefs: []}"
	for name, tc := range map[string]struct {
		reason string
		api    lister
		want   string
	}{
		"Known": {
			"A new entry gets the revision of an older one.",
			lister{machinery: composed},
			"{compositionRef: {name: ipaddress}, compositionRevisionRef: {name: ipaddress-1}, resourceRefs: []}",
		},
		"FirstEntry":  {"Crossplane chooses for the first.", lister{}, noRevision},
		"NotComposed": {"It may not have done so yet.", lister{machinery: "{compositionRef: {name: ipaddress}}"}, noRevision},
		"OtherComposition": {
			"Its revisions are not ours.", lister{machinery: "{compositionRef: {name: own}, compositionRevisionRef: {name: own-1}}"}, noRevision,
		},
		"Manual":    {"It may be held at an old revision.", lister{machinery: strings.Replace(composed, "{", "{compositionUpdatePolicy: Manual, ", 1)}, noRevision},
		"Selector":  {"A hint would keep the XRD's default selector off the entry.", lister{machinery: strings.Replace(composed, "{", "{compositionRevisionSelector: {}, ", 1)}, noRevision},
		"ListFails": {"A claim does not wait for a hint.", lister{machinery: composed, err: errors.New("refused")}, noRevision},
	} {
		t.Run(name, func(t *testing.T) {
			xr, err := withHeadStart(ct.Entry(ct.V4), new(revisionHint).get(t.Context(), &tc.api))
			if err != nil {
				t.Fatal(err)
			}
			got, _, _ := unstructured.NestedMap(xr.Object, "spec", "crossplane")
			ct.Equal(t, tc.reason, *ct.Parse[map[string]any](tc.want), got)
		})
	}
}

func TestTheHintIsReadOnceInItsLife(t *testing.T) {
	api, hint := &lister{machinery: composed}, &revisionHint{}
	hint.get(t.Context(), api)
	api.machinery = "{compositionRef: {name: ipaddress}, compositionRevisionRef: {name: ipaddress-2}}"
	ct.Equal(t, "A burst reads it once.", []any{"ipaddress-1", 1}, []any{hint.get(t.Context(), api), api.lists})

	hint.readAt = hint.readAt.Add(-2 * hintLife)
	ct.Equal(t, "An upgrade is picked up.", "ipaddress-2", hint.get(t.Context(), api))
}
