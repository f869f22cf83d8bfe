package kube

import (
	"context"
	"sync"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
)

// What Crossplane puts on every entry.
const (
	crossplaneFinalizer = "composite.apiextensions.crossplane.io"
	crossplaneLabel     = "crossplane.io/composite"
	entryComposition    = "ipaddress"
)

// withHeadStart adds what Crossplane would add to a new entry one write at a
// time, each of which wakes the entry and its claim. The revision may be empty.
func withHeadStart(e *ipam.IPAddress, revision string) (*unstructured.Unstructured, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(e)
	if err != nil {
		return nil, err
	}
	xr := &unstructured.Unstructured{Object: content}
	xr.SetGroupVersionKind(ipam.GroupVersion.WithKind(ipam.AddressKind))
	meta.AddFinalizer(xr, crossplaneFinalizer)
	meta.AddLabels(xr, map[string]string{crossplaneLabel: e.Name})

	machinery := map[string]any{"compositionRef": map[string]any{"name": entryComposition}, "resourceRefs": []any{}}
	if revision != "" {
		machinery["compositionRevisionRef"] = map[string]any{"name": revision}
	}
	return xr, unstructured.SetNestedMap(content, machinery, "spec", "crossplane")
}

// hintLife bounds both how often the hint is read and how long it is outdated.
const hintLife = 10 * time.Second

// A revisionHint is the CompositionRevision that Crossplane chose for another
// entry. A wrong one costs the write that a right one saves: under the default
// update policy, Crossplane moves an XR to the latest before it composes.
type revisionHint struct {
	mu     sync.Mutex
	name   string
	readAt time.Time
}

// get returns "" if no revision is known. Only one caller waits for a read.
func (h *revisionHint) get(ctx context.Context, api client.Reader) string {
	h.mu.Lock()
	name, due := h.name, time.Since(h.readAt) > hintLife
	if due {
		h.readAt = time.Now()
	}
	h.mu.Unlock()
	if !due {
		return name
	}

	name = revisionInUse(ctx, api)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.name = name
	return name
}

func revisionInUse(ctx context.Context, api client.Reader) string {
	entries := &unstructured.UnstructuredList{}
	entries.SetGroupVersionKind(ipam.GroupVersion.WithKind(ipam.AddressKind + "List"))
	if err := api.List(ctx, entries, client.Limit(1)); err != nil || len(entries.Items) == 0 {
		return ""
	}
	machinery, _, _ := unstructured.NestedMap(entries.Items[0].Object, "spec", "crossplane")
	composition, _, _ := unstructured.NestedString(machinery, "compositionRef", "name")
	revision, _, _ := unstructured.NestedString(machinery, "compositionRevisionRef", "name")
	// Where an administrator steers revisions, a hint would override them.
	if composition != entryComposition || machinery["compositionUpdatePolicy"] == "Manual" || machinery["compositionRevisionSelector"] != nil {
		return ""
	}
	return revision
}
