package doctor

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// keepPolicy puts our keys back on a Service whose owner drops them.
const keepPolicy = "ipam-keep"

// keepFolders has the manifests for each version of the API, newest first.
var keepFolders = []struct{ version, path string }{{"v1", "package/install/keep/v1"}, {"v1beta1", "package/install/keep"}}

// keep has a finding only if the cluster serves mutating policies.
func (d Doctor) keep(ctx context.Context) ([]Finding, error) {
	for _, folder := range keepFolders {
		version := schema.GroupVersion{Group: admissionv1.GroupName, Version: folder.version}
		missing, err := d.unserved([]schema.GroupVersionKind{version.WithKind("MutatingAdmissionPolicy")})
		if err != nil {
			return nil, err
		}
		if len(missing) > 0 {
			continue
		}
		switch bound, err := d.keepIsBound(ctx, version); {
		case apierrors.IsForbidden(err):
			// The validating policies' findings still count.
			return forAdmins("look for mutating policy " + keepPolicy), nil
		case err != nil:
			return nil, err
		case bound:
			return found(Pass, "Mutating policy %s is bound.", keepPolicy), nil
		}
		return found(Warn, "Mutating policy %s is not installed or not bound, so an owner that replaces its Service's annotations is denied or loses the address. "+
			"Run %s, or: kubectl apply -k %s", keepPolicy, helmUpgrade, folder.path), nil
	}
	return nil, nil
}

func (d Doctor) keepIsBound(ctx context.Context, version schema.GroupVersion) (bool, error) {
	installed, err := listAs[admissionv1.MutatingAdmissionPolicy](ctx, d.Client, version.WithKind("MutatingAdmissionPolicy"))
	if err != nil {
		return false, err
	}
	bindings, err := listAs[admissionv1.MutatingAdmissionPolicyBinding](ctx, d.Client, version.WithKind("MutatingAdmissionPolicyBinding"))
	return slices.ContainsFunc(installed, func(p admissionv1.MutatingAdmissionPolicy) bool { return p.Name == keepPolicy }) &&
		slices.ContainsFunc(bindings, func(b admissionv1.MutatingAdmissionPolicyBinding) bool { return b.Spec.PolicyName == keepPolicy }), err
}
