package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	"ipam.cozystack.io/configuration-ipam/internal/backend/catalog"
	"ipam.cozystack.io/configuration-ipam/internal/backend/declared"
)

// composed returns what each class composes beside its contracts. Crossplane records
// a reference before it writes, so an object that it cannot write is listed too.
func (d Doctor) composed(ctx context.Context) (map[string][]corev1.ObjectReference, error) {
	classes, err := listAs[struct {
		metav1.ObjectMeta `json:"metadata"`

		Spec struct {
			Crossplane struct {
				ResourceRefs []corev1.ObjectReference `json:"resourceRefs"`
			} `json:"crossplane"`
		} `json:"spec"`
	}](ctx, d.Client, ipam.GroupVersion.WithKind(ipam.ClassKind))
	byClass := map[string][]corev1.ObjectReference{}
	for _, c := range classes {
		byClass[c.Name] = slices.DeleteFunc(c.Spec.Crossplane.ResourceRefs, func(r corev1.ObjectReference) bool { return r.GroupVersionKind().Group == inner.Group })
	}
	return byClass, err
}

// grant says how to give Crossplane rights that no install of ours does. The role
// is applied, since the class may have composed fewer kinds when it was first made.
func grant(class string, rights []right) string {
	resources := make([]string, len(rights))
	for i, r := range rights {
		resources[i] = schema.GroupResource{Group: r.group, Resource: r.resource}.String()
	}
	return fmt.Sprintf("Run this, and %s: kubectl create clusterrole ipam:crossplane:class:%s --verb=get,list,watch,create,update,patch,delete --resource=%s --dry-run=client -o yaml"+
		" | kubectl label --local -f - rbac.crossplane.io/aggregate-to-crossplane=true -o yaml | kubectl apply -f -", awaitRetry, class, strings.Join(resources, ","))
}

// judgeGuards finds the keys of declared backends that any tenant may write. It has
// one finding for all classes, since the command replaces the whole setting.
func judgeGuards(uses []use, setting string) []Finding {
	listed := backend.SplitList(setting)
	guarded := slices.Clone(listed)
	for _, b := range catalog.All() {
		guarded = slices.Concat(guarded, b.Keys.Pin, b.Keys.Pool, b.Keys.Share)
	}
	var open, classes []string
	for _, u := range uses {
		if u.Spec.Declared == nil {
			continue
		}
		keys := declared.Keys(*u.Spec.Declared)
		if more := slices.DeleteFunc(slices.Concat(keys.Pin, keys.Share), func(key string) bool { return slices.Contains(guarded, key) }); len(more) > 0 {
			open, classes = append(open, more...), append(classes, u.Name)
		}
	}
	if len(open) == 0 {
		return nil
	}
	open = slices.Compact(slices.Sorted(slices.Values(open)))
	return found(Fail, "Any tenant can write %s, and so take an address of class %s. Run: kubectl annotate --overwrite namespace %s '%s=%s'",
		brief(open), brief(classes), ipam.SystemNamespace, ipam.AnnotationGuarded, strings.Join(append(listed, open...), ","))
}
