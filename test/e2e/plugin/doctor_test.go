//go:build e2e

package plugin

import (
	"fmt"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/controlplane"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

// It is not parallel, since it breaks the installation for a moment.
func TestDoctor(t *testing.T) {
	s := scenario.New(t)
	s.Configure(s.Class(s.Range(1, 9)))
	admin := shell{t: t, actor: s.Admin}
	// finds waits until exactly these checks are other than ok. Crossplane runs
	// as a plain process here, so there is no Deployment to tell its version.
	finds := func(sh shell, want map[string]string) {
		t.Helper()
		want["crossplane"] = "skipped"
		s.Eventually(func() error {
			r, got := sh.try("doctor -o json"), map[string]string{}
			for _, f := range items[struct{ Check, Status string }](t, r) {
				if f.Status != "ok" {
					got[f.Check] = f.Status
				}
			}
			if err := scenario.Diff("findings", want, got); err != nil {
				return fmt.Errorf("%w\n%s", err, r.stdout)
			}
			return nil
		})
	}
	finds(admin, map[string]string{})
	admin.run("doctor", done, "Kubernetes is 1.", "metallb is unknown")
	finds(shell{t: t, actor: s.Actor}, map[string]string{
		"packages": "skipped", "provider": "skipped", "rbac": "skipped", "policy": "skipped",
		"classes": "skipped", "backends": "skipped", "pools": "skipped", "ledger": "skipped", "services": "skipped",
	})

	s.Admin.Kubectl("delete", "mutatingadmissionpolicybinding", "ipam-keep")
	admin.run("doctor", done, "ipam-keep is not installed or not bound", "kubectl apply -k package/install/keep")
	scenario.Must(t, scenario.ControlPlane().InstallMutating(t.Context()))

	// As behind a registry mirror, the provider's account is not the one that has its rights.
	const controller = ipam.Group + "/controller"
	settings := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ipam.SystemNamespace}}
	s.Admin.Get(settings)
	account := settings.Annotations[controller]
	s.Admin.Annotate(settings, controller, account+"-other")
	admin.run("doctor", problem, "The provider runs as "+account+",", "docs/install.md")
	s.Admin.Annotate(settings, controller, account)

	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "ipam-services"}}
	s.Admin.Edit(binding, func() { binding.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Warn} })
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "ipam:provider"}}
	var rules []rbacv1.PolicyRule
	s.Admin.Edit(role, func() {
		rules = slices.Clone(role.Rules)
		role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, "services") })
	})
	pool := scenario.Object("metallb.io/v1beta1", "IPAddressPool", controlplane.MetalLBNamespace, s.Name)
	pool.Object["spec"] = map[string]any{"addresses": []any{s.Range(9, 20)}}
	foreign := s.Class(s.Range(30, 39))
	foreign.Name, foreign.Spec.Provisioner = s.Name+"-foreign", "cilium."+ipam.Group
	s.Admin.Create(pool, foreign)

	s.Eventually(func() error {
		return scenario.Diff("the foreign class is judged", true, len(foreign.Status.Conditions) > 0)
	}, foreign)
	admin.run("doctor", problem, "Not enforced", "ipam-services", "patch services", "overlap at "+s.IP(9), "needs CiliumLoadBalancerIPPool")

	s.Admin.Edit(binding, func() { binding.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Deny} })
	s.Admin.Edit(role, func() { role.Rules = rules })
	s.Admin.Delete(pool)
	s.Admin.Delete(foreign)
	finds(admin, map[string]string{})
}
