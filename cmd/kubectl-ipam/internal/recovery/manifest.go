package recovery

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/state"
	"ipam.cozystack.io/configuration-ipam/internal/crossplane"
)

// named is unstructured, because our type lacks spec.crossplane.
func named(name string) *unstructured.Unstructured {
	class := &unstructured.Unstructured{}
	class.SetGroupVersionKind(ipam.GroupVersion.WithKind(ipam.ClassKind))
	class.SetName(name)
	return class
}

// manifest returns the class as it was before its deletion. It has no owner,
// whose absence could get it deleted again.
func manifest(old *unstructured.Unstructured) *unstructured.Unstructured {
	class := named(old.GetName())
	class.Object["spec"] = old.DeepCopy().Object["spec"]
	class.SetLabels(old.GetLabels())
	class.SetAnnotations(old.GetAnnotations())
	// A Crossplane that is down has not removed its finalizer, and adds it again itself.
	// The API server warns whoever writes it, since its name has no path.
	class.SetFinalizers(slices.DeleteFunc(old.GetFinalizers(), func(f string) bool {
		return f == metav1.FinalizerOrphanDependents || f == metav1.FinalizerDeleteDependents || f == crossplane.Finalizer
	}))
	return class
}

func pausedManifest(old *unstructured.Unstructured) *unstructured.Unstructured {
	class := manifest(old)
	meta := metav1.ObjectMeta{Annotations: class.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&meta, crossplane.AnnotationPaused, "true")
	class.SetAnnotations(meta.Annotations)
	return class
}

func paused(class *unstructured.Unstructured) bool {
	return class.GetAnnotations()[crossplane.AnnotationPaused] == "true"
}

// stopped reports whether Crossplane has seen the pause, which does not end a pass that has begun.
func stopped(class *unstructured.Unstructured) bool {
	var typed ipam.IPAddressClass
	return paused(class) && runtime.DefaultUnstructuredConverter.FromUnstructured(class.Object, &typed) == nil &&
		state.Condition(typed.Status.Conditions, crossplane.TypeSynced).Reason == crossplane.ReasonPaused
}

func orphaning(class *unstructured.Unstructured) bool {
	return slices.Contains(class.GetFinalizers(), metav1.FinalizerOrphanDependents)
}

// composed names the objects that a class has composed.
func composed(class *unstructured.Unstructured) []*unstructured.Unstructured {
	refs, _, _ := unstructured.NestedSlice(class.Object, "spec", "crossplane", "resourceRefs")
	var objects []*unstructured.Unstructured
	for _, item := range refs {
		ref, _ := item.(map[string]any)
		o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": ref["apiVersion"], "kind": ref["kind"], "metadata": ref}}
		if o.GetName() != "" {
			objects = append(objects, o)
		}
	}
	return objects
}
