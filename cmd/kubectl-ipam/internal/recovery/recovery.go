// Package recovery brings back a class that was deleted while it had entries.
//
// Kubernetes cannot take a deletion back. So the class lets go of what it
// composed, goes, and is created again, to adopt the same objects.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/cluster"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/verbs"
	"ipam.cozystack.io/configuration-ipam/internal/crossplane"
)

// A LostError means that the class may be gone, and has not been created again.
type LostError struct {
	error

	// Manifest is the class to create.
	Manifest *unstructured.Unstructured
}

// An Admin recovers classes.
type Admin struct {
	Client client.Client

	Poll time.Duration
	// StepTimeout bounds each step. It must cover a pass of Crossplane's, which ends after two minutes.
	StepTimeout time.Duration
}

// Recover replaces a class that is being deleted with one that is not.
func (a Admin) Recover(ctx context.Context, name string) error {
	old, err := a.get(ctx, name)
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("class %q does not exist, so there is nothing to recover it from: apply its manifest again", name)
	case err != nil:
		return err
	case old.GetDeletionTimestamp() == nil:
		return fmt.Errorf("%w: class %s is not being deleted. If it has a problem, run: kubectl ipam why class/%[2]s", verbs.ErrRefused, name)
	}
	if err := a.rehearse(ctx, old); err != nil {
		return fmt.Errorf("nothing was changed, since a dry run failed: %w", err)
	}
	if old, err = a.afterLastPass(ctx, old); err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	if err := a.orphan(ctx, old); err != nil {
		return fmt.Errorf("cannot separate class %s from its objects: %w. No address is affected. Check that the garbage collector runs, and run this again", name, err)
	}

	// From here on, stopping would leave no class.
	ctx = context.WithoutCancel(ctx)
	if err := a.replace(ctx, old); err != nil {
		return LostError{
			Manifest: manifest(old),
			error: fmt.Errorf("cannot create class %s again: %w. Its pool and its addresses stay. "+
				"If the class is gone, create it from the manifest above; if not, run this again", name, err),
		}
	}
	if err := a.resume(ctx, old); err != nil {
		return fmt.Errorf("class %s is back, but paused: %w. Run: kubectl annotate ipclass %[1]s %[3]s-", name, err, crossplane.AnnotationPaused)
	}
	return nil
}

func (a Admin) get(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	class := named(name)
	return class, a.Client.Get(ctx, client.ObjectKey{Name: name}, class)
}

// rehearse puts every write before RBAC and admission.
func (a Admin) rehearse(ctx context.Context, old *unstructured.Unstructured) error {
	return cmp.Or(
		// The API server looks at the name last.
		client.IgnoreAlreadyExists(a.Client.Create(ctx, pausedManifest(old), client.DryRunAll)),
		a.deleteOrphaning(ctx, old, client.DryRunAll),
		a.dropFinalizers(ctx, old, client.DryRunAll),
		a.restoreRanges(ctx, old, client.DryRunAll),
	)
}

func (a Admin) deleteOrphaning(ctx context.Context, old *unstructured.Unstructured, opts ...client.DeleteOption) error {
	return a.Client.Delete(ctx, named(old.GetName()),
		append(opts, client.PropagationPolicy(metav1.DeletePropagationOrphan), client.Preconditions{UID: new(old.GetUID())})...)
}

func (a Admin) dropFinalizers(ctx context.Context, old *unstructured.Unstructured, opts ...client.PatchOption) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, old.GetUID())
	return a.Client.Patch(ctx, named(old.GetName()), client.RawPatch(types.MergePatchType, patch), opts...)
}

func (a Admin) restoreRanges(ctx context.Context, old *unstructured.Unstructured, opts ...client.SubResourceApplyOption) error {
	ranges, found, _ := unstructured.NestedSlice(old.Object, "status", "ranges")
	if !found {
		return nil
	}
	class := named(old.GetName())
	class.Object["status"] = map[string]any{"ranges": ranges}
	// A field written under another name would outlast Crossplane's removal of it.
	return a.Client.Status().Apply(ctx, client.ApplyConfigurationFromUnstructured(class),
		append(opts, client.FieldOwner(crossplane.FieldManager), client.ForceOwnership)...)
}

// awaitOld waits until done holds for the old class, or that class is gone.
func (a Admin) awaitOld(ctx context.Context, old *unstructured.Unstructured, done func(context.Context, *unstructured.Unstructured) (bool, error)) error {
	return cluster.Await(ctx, a.Poll, a.StepTimeout, func(ctx context.Context) (bool, error) {
		live, err := a.get(ctx, old.GetName())
		if err != nil || live.GetUID() != old.GetUID() {
			return client.IgnoreNotFound(err) == nil, client.IgnoreNotFound(err)
		}
		return done(ctx, live)
	})
}

// afterLastPass returns the class once Crossplane has finished with it, which shows in its finalizer.
// A pass that outlasted the class would give the pool an owner that is gone, and so get it deleted.
func (a Admin) afterLastPass(ctx context.Context, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	err := a.awaitOld(ctx, old, func(_ context.Context, live *unstructured.Unstructured) (bool, error) {
		old = live
		return stopped(old) || !slices.Contains(old.GetFinalizers(), crossplane.Finalizer), nil
	})
	if errors.Is(err, cluster.ErrTimeout) {
		// Crossplane is down: no pass lasts that long.
		err = nil
	}
	return old, err
}

// orphan returns once the class can go without taking anything with it.
func (a Admin) orphan(ctx context.Context, old *unstructured.Unstructured) error {
	if err := a.deleteOrphaning(ctx, old); apierrors.IsConflict(err) {
		// The UID differs: someone else has replaced the class meanwhile.
		return nil
	} else if err != nil {
		return client.IgnoreNotFound(err)
	}
	return a.awaitOld(ctx, old, func(ctx context.Context, live *unstructured.Unstructured) (bool, error) {
		if orphaning(live) {
			return false, nil
		}
		// The garbage collector passes over a kind that it has yet to discover,
		// and would delete such an object later.
		owns, err := a.ownsAny(ctx, live)
		if owns {
			return false, a.deleteOrphaning(ctx, old)
		}
		return err == nil, err
	})
}

func (a Admin) ownsAny(ctx context.Context, class *unstructured.Unstructured) (bool, error) {
	for _, o := range composed(class) {
		switch err := a.Client.Get(ctx, client.ObjectKeyFromObject(o), o); {
		case apierrors.IsNotFound(err), cluster.NotInstalled(err):
		case err != nil:
			return false, err
		case metav1.IsControlledBy(o, class):
			return true, nil
		}
	}
	return false, nil
}

// replace ends once a class of that name is not being deleted. GitOps may be
// the one to create it.
func (a Admin) replace(ctx context.Context, old *unstructured.Unstructured) error {
	return cluster.Await(ctx, a.Poll, a.StepTimeout, func(ctx context.Context) (bool, error) {
		live, err := a.get(ctx, old.GetName())
		if err == nil && live.GetUID() == old.GetUID() {
			err = a.dropFinalizers(ctx, old)
		} else if err == nil {
			return true, nil
		}
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
		err = a.Client.Create(ctx, pausedManifest(old))
		return err == nil, client.IgnoreAlreadyExists(err)
	})
}

// resume gives the class its status.ranges before Crossplane runs on it. A
// declared backend renders its pool from them, and would empty it otherwise.
func (a Admin) resume(ctx context.Context, old *unstructured.Unstructured) error {
	return cluster.Await(ctx, a.Poll, a.StepTimeout, func(ctx context.Context) (bool, error) {
		live, err := a.get(ctx, old.GetName())
		if err != nil || !paused(live) {
			return err == nil, err
		}
		if err := a.restoreRanges(ctx, old); err != nil || paused(old) {
			return err == nil, err
		}
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, crossplane.AnnotationPaused)
		err = a.Client.Patch(ctx, live, client.RawPatch(types.MergePatchType, patch))
		return err == nil, err
	})
}
