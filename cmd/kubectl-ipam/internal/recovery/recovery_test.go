package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/cluster"
	f "ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/fixture"
	"ipam.cozystack.io/configuration-ipam/internal/crossplane"
	"ipam.cozystack.io/configuration-ipam/test/advice"
)

const wantManifest = `apiVersion: ipam.cozystack.io/v1alpha1
kind: IPAddressClass
metadata:
  name: public
  labels: {team: net}
  annotations: {note: kept}
  finalizers: [ipam.cozystack.io/in-use]
spec:
  parameters: {addresses: [203.0.113.0/24]}
  crossplane:
    resourceRefs: [{apiVersion: example.org/v1, kind: Pool, namespace: lb, name: pool}]
`

// A server holds one class and its pool, and logs the writes that are no dry run.
type server struct {
	client.Client

	class *unstructured.Unstructured
	// owned is how many more orphaning deletions the pool's owner survives.
	owned  int
	writes []string
	// before runs ahead of each write, and may refuse it.
	before func(s *server, write string) error
}

type statusWriter struct {
	client.SubResourceWriter

	s *server
}

func (s *server) write(ctx context.Context, name string, dryRun []string, do func()) error {
	if len(dryRun) > 0 {
		return s.before(s, "try "+name)
	}
	if err := errors.Join(s.before(s, name), ctx.Err()); err != nil {
		return err
	}
	s.writes = append(s.writes, name)
	do()
	return nil
}

func (s *server) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	switch {
	case key == client.ObjectKey{Namespace: "lb", Name: "pool"}:
		if s.owned > 0 {
			obj.SetOwnerReferences([]metav1.OwnerReference{{UID: "old", Controller: new(true)}})
		}
	case s.class == nil:
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	default:
		s.class.DeepCopyInto(obj.(*unstructured.Unstructured))
	}
	return nil
}

func (s *server) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	var taken error
	err := s.write(ctx, "create", new(client.CreateOptions).ApplyOptions(opts).DryRun, func() {
		if s.class != nil {
			taken = apierrors.NewAlreadyExists(schema.GroupResource{}, obj.GetName())
			return
		}
		s.class = obj.(*unstructured.Unstructured)
	})
	return errors.Join(err, taken)
}

func (s *server) Delete(ctx context.Context, _ client.Object, opts ...client.DeleteOption) error {
	o := new(client.DeleteOptions).ApplyOptions(opts)
	return s.write(ctx, "delete "+string(*o.PropagationPolicy), o.DryRun, func() { s.owned-- })
}

func (s *server) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	dryRun := new(client.PatchOptions).ApplyOptions(opts).DryRun
	if data, _ := patch.Data(obj); strings.Contains(string(data), "finalizers") {
		return s.write(ctx, "finalize", dryRun, func() { s.class = nil })
	}
	return s.write(ctx, "resume", dryRun, func() {
		unstructured.RemoveNestedField(s.class.Object, "metadata", "annotations", crossplane.AnnotationPaused)
	})
}

func (s *server) Status() client.SubResourceWriter { return statusWriter{s: s} }

func (w statusWriter) Apply(ctx context.Context, _ runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	return w.s.write(ctx, "status", new(client.SubResourceApplyOptions).ApplyOpts(opts).DryRun, func() {})
}

func on(name string, do func(*server) error) func(*server, string) error {
	return func(s *server, write string) error {
		if write != name {
			return nil
		}
		return do(s)
	}
}

func deny(name string) func(*server, string) error {
	return on(name, func(*server) error { return errors.New("denied") })
}

func TestRecover(t *testing.T) {
	want := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(wantManifest), want); err != nil {
		t.Fatal(err)
	}
	var interrupt context.CancelFunc
	whole := []string{"delete Orphan", "finalize", "create", "status", "resume"}
	cases := map[string]struct {
		change func(*server)
		before func(*server, string) error
		writes []string
		says   string
		lost   bool
	}{
		"Plain":            {writes: whole},
		"NotDeleted":       {change: func(s *server) { s.class.SetDeletionTimestamp(nil) }, says: "not being deleted"},
		"Gone":             {change: func(s *server) { s.class = nil }, says: "does not exist"},
		"CreateWouldFail":  {before: deny("try create"), says: "nothing was changed"},
		"DeleteWouldFail":  {before: deny("try delete Orphan"), says: "nothing was changed"},
		"PatchWouldFail":   {before: deny("try finalize"), says: "nothing was changed"},
		"StatusWouldFail":  {before: deny("try status"), says: "nothing was changed"},
		"PoolIsPassedOver": {change: func(s *server) { s.owned = 2 }, writes: slices.Concat(whole[:1], whole)},
		"NoCollector":      {change: func(s *server) { s.class.SetFinalizers([]string{metav1.FinalizerOrphanDependents}) }, writes: whole[:1], says: "garbage collector"},
		"Interrupted":      {before: on("finalize", func(*server) error { interrupt(); return nil }), writes: whole},
		"CreateFails":      {before: deny("create"), writes: whole[:2], says: "denied", lost: true},
		"GitOpsIsFirst":    {before: on("create", func(s *server) error { s.class = want.DeepCopy(); return nil }), writes: whole[:3]},
		"ReplacedMeanwhile": {before: on("delete Orphan", func(s *server) error {
			s.class = want.DeepCopy()
			return apierrors.NewConflict(schema.GroupResource{}, "public", errors.New("the UID differs"))
		})},
		"ResumeFails": {before: deny("resume"), writes: whole[:4], says: "kubectl annotate ipclass public crossplane.io/paused-"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			s := &server{class: want.DeepCopy(), owned: 1, before: deny("")}
			s.class.SetUID("old")
			s.class.SetDeletionTimestamp(new(metav1.Unix(1, 0)))
			s.class.SetFinalizers([]string{crossplane.Finalizer, ipam.FinalizerInUse, metav1.FinalizerDeleteDependents})
			s.class.Object["status"] = map[string]any{"ranges": []any{"203.0.113.0/24"}}
			if tc.change != nil {
				tc.change(s)
			}
			if tc.before != nil {
				s.before = tc.before
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			interrupt = cancel

			err := Admin{Client: s, Poll: time.Millisecond, StepTimeout: time.Second}.Recover(ctx, "public")
			if (err == nil) != (tc.says == "") || err != nil && !strings.Contains(err.Error(), tc.says) {
				t.Errorf("got %v, want %q", err, tc.says)
			}
			if diff := cmp.Diff(tc.writes, s.writes); diff != "" {
				t.Errorf("writes: -want, +got:\n%s", diff)
			}
			got := s.class
			if tc.lost {
				lost, _ := errors.AsType[LostError](err)
				got = lost.Manifest
			}
			if diff := cmp.Diff(want, got); diff != "" && (err == nil || tc.lost) {
				t.Errorf("class: -want, +got:\n%s", diff)
			}
		})
	}
}

func TestRecoverOnceTheCollectorRuns(t *testing.T) {
	s := &server{class: named("public"), before: deny("")}
	s.class.SetDeletionTimestamp(new(metav1.Unix(1, 0)))
	s.class.SetFinalizers([]string{ipam.FinalizerInUse, metav1.FinalizerOrphanDependents})
	s.class.SetUID("old")
	a := Admin{Client: s, Poll: time.Millisecond, StepTimeout: 10 * time.Millisecond}
	advice.Follow(t, fmt.Sprint(a.Recover(t.Context(), "public")), "No address is affected. Check that the garbage collector runs, and run this again", func() {
		s.class.SetFinalizers([]string{ipam.FinalizerInUse})
	})
	a.StepTimeout = time.Minute
	if err := a.Recover(t.Context(), "public"); err != nil || s.class.GetDeletionTimestamp() != nil {
		t.Errorf("got %v, and class %v", err, s.class)
	}
}

func TestAwait(t *testing.T) {
	scheme, err := cluster.Scheme()
	if err != nil {
		t.Fatal(err)
	}
	for reason, want := range map[ipam.Reason]error{
		ipam.ReasonConfigured: nil, ipam.ReasonConfiguring: cluster.ErrTimeout, ipam.ReasonWriteFailed: ErrNotInForce,
	} {
		a := Admin{Client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(f.Class(reason)).Build(), Poll: time.Millisecond}
		if err := a.Await(t.Context(), f.ClassName, time.Second, 0); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", reason, err, want)
		}
	}
}
