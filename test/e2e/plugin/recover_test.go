//go:build e2e

package plugin

import (
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/crossplane"
	"ipam.cozystack.io/configuration-ipam/internal/tools"
	"ipam.cozystack.io/configuration-ipam/test/advice"
	"ipam.cozystack.io/configuration-ipam/test/controlplane"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

func deleteInUse(s *scenario.Scenario, class *ipam.IPAddressClass) {
	s.Admin.Delete(class)
	s.AwaitReason(class, ipam.TypeConfigured, ipam.ReasonClassDeleting)
	// The provider says so at once. A pass of Crossplane's may still be under way, and would put back a deleted pool.
	s.Eventually(func() error {
		return scenario.Diff("Crossplane holds the class", false, slices.Contains(class.Finalizers, crossplane.Finalizer))
	}, class)
}

func awaitAdopted(s *scenario.Scenario, class *ipam.IPAddressClass, pool *unstructured.Unstructured) {
	s.Eventually(func() error {
		return scenario.Diff("the class owns its pool", true, metav1.IsControlledBy(pool, class))
	}, class, pool)
}

// A pass that outlasts the old class would give the pool an owner that is gone.
// The test is not parallel, since it freezes the function.
func TestRecoverDuringASlowPass(t *testing.T) {
	t.Run("Running", func(t *testing.T) { recoverDuringASlowPass(t, "", "") })
	// A pause does not stop a pass that has begun. The class comes back paused, so it is not waited for.
	t.Run("Paused", func(t *testing.T) { recoverDuringASlowPass(t, "true", " --timeout 0") })
}

func recoverDuringASlowPass(t *testing.T, paused, flags string) {
	t.Helper()
	s := scenario.New(t)
	class := s.Class(s.Range(1, 9))
	s.Configure(class)
	svc := s.Attach(s.Service("lb", "web"), s.Bind(s.Claim("web"), s.IP(1)))
	pool, services := s.Rendered("IPAddressPool"), scenario.Record(s, svc)
	s.Admin.Get(pool)
	uid := pool.GetUID()

	time.AfterFunc(6*time.Second, scenario.Freeze(t, controlplane.Function))
	s.Admin.Annotate(class, "note", "starts a pass")
	time.Sleep(2 * time.Second)
	s.Admin.Annotate(class, crossplane.AnnotationPaused, paused)
	s.Admin.Delete(class)
	shell{t: t, actor: s.Admin}.run("recover "+s.Name+flags, done, "is back")

	after := s.Class()
	s.Admin.Annotate(after, crossplane.AnnotationPaused, "")
	awaitAdopted(s, after, pool)
	scenario.Equal(t, "the pool's UID", uid, pool.GetUID())
	services.Never("the Service lost its address", func(v *corev1.Service) bool { return scenario.HasIngress(v, s.IP(1)) != nil })
}

func TestRecoverAfterThePoolIsGone(t *testing.T) {
	t.Parallel()
	s := scenario.New(t)
	admin, tenant := shell{t: t, actor: s.Admin}, shell{t: t, actor: s.Actor}
	class := s.Class(s.Range(1, 9))
	class.Labels, class.Annotations = map[string]string{"team": "net"}, map[string]string{"note": "kept"}
	s.Configure(class)
	web := s.Bind(s.Claim("web"), s.IP(1))
	svc, idle := s.Attach(s.Service("lb", "web"), web), s.Bind(s.Claim("idle"), s.IP(2))
	services := scenario.Record(s, svc)
	admin.run("recover "+s.Name, problem, "not being deleted")

	deleteInUse(s, class)
	before, pool := class.DeepCopy(), s.Rendered("IPAddressPool")
	s.Admin.Delete(pool)
	s.AwaitGone(pool)
	late := s.Claim("late")
	s.Create(late)
	s.AwaitClaim(late, ipam.ClaimPending, ipam.ReasonClassDeleting)
	transfer := "transfer --yes " + s.IP(2) + " " + s.Namespace + "/next"
	refusal := admin.run(transfer, problem).stderr
	tenant.run("recover "+s.Name, failed, "forbidden")

	s.Follow(refusal, "binds no claims now: see kubectl ipam why class/", func() {
		admin.run(advice.Command(t, refusal, "see kubectl ipam"), problem, "kubectl ipam recover "+s.Name)
		admin.run("recover "+s.Name, done, "is back")
	})
	after := s.Class()
	s.Admin.Get(after)
	scenario.Equal(t, "spec", before.Spec, after.Spec)
	scenario.Equal(t, "labels", before.Labels, after.Labels)
	scenario.Equal(t, "annotations", before.Annotations, after.Annotations)
	awaitAdopted(s, after, s.Rendered("IPAddressPool"))
	s.AwaitBound(web, s.IP(1))
	s.AwaitBound(idle, s.IP(2))
	s.AwaitBound(late, s.IP(3))
	s.AwaitAttached(svc, web)
	s.Attach(s.Service("second", "late"), late)
	admin.run(transfer, done)
	services.Never("the Service had another address", func(v *corev1.Service) bool {
		return len(scenario.IngressOf(v)) > 0 && scenario.HasIngress(v, s.IP(1)) != nil
	})
}

func TestRecoverKeepsThePool(t *testing.T) {
	t.Parallel()
	s := scenario.New(t)
	recoverUnnoticed(t, s, s.Configure(s.Class(s.Range(1, 9))), s.Rendered("IPAddressPool"))
}

// Such a pool is rendered from the class's status, which a new class lacks.
func TestRecoverKeepsThePoolOfADeclaredBackend(t *testing.T) {
	t.Parallel()
	s := scenario.New(t)
	binary, err := tools.Path(t.Context(), tools.PatchAndTransform)
	scenario.Must(t, err)
	scenario.Must(t, scenario.ControlPlane().InstallFunction(t.Context(), string(tools.PatchAndTransform), binary))
	root, err := tools.Root()
	scenario.Must(t, err)
	s.Admin.Kubectl("apply", "--filename", filepath.Join(root, "examples", "custom-backend", "composition.yaml"))

	declared := scenario.Object(ipam.APIVersion, ipam.ClassKind, "", s.Name)
	declared.Object["spec"] = map[string]any{
		"parameters": map[string]any{"addresses": []any{s.Range(1, 9)}},
		"crossplane": map[string]any{"compositionRef": map[string]any{"name": "ipaddressclass-acme"}},
	}
	s.Admin.Create(declared)
	class := s.Class()
	s.AwaitReason(class, ipam.TypeConfigured, ipam.ReasonConfigured)
	recoverUnnoticed(t, s, class, scenario.Object("metallb.io/v1beta1", "IPAddressPool", controlplane.MetalLBNamespace, "acme-"+s.Name))
}

// recoverUnnoticed deletes and recovers a class, twice, under an attached Service.
func recoverUnnoticed(t *testing.T, s *scenario.Scenario, class *ipam.IPAddressClass, pool *unstructured.Unstructured) {
	t.Helper()
	web := s.Bind(s.Claim("web"), s.IP(1))
	svc := s.Attach(s.Service("lb", "web"), web)
	s.Admin.Get(pool)
	services, claims, pools, first := scenario.Record(s, svc), scenario.Record(s, web), scenario.Record(s, pool), pool.DeepCopy()

	for i, name := range []string{"second", "third"} {
		deleteInUse(s, class)
		shell{t: t, actor: s.Admin}.run("recover "+s.Name, done, "is back")
		awaitAdopted(s, class, pool)
		s.Bind(s.Claim(name), s.IP(2+i))
	}
	s.Consistently(func() error { return scenario.HasIngress(svc, s.IP(1)) }, svc)
	services.Never("the Service lacked its address", func(v *corev1.Service) bool { return scenario.HasIngress(v, s.IP(1)) != nil })
	claims.Never("the claim was not Bound", func(c *ipam.IPAddressClaim) bool { return c.Status.Phase != ipam.ClaimBound })
	pools.Never("the pool was replaced or changed", func(p *unstructured.Unstructured) bool {
		return p.GetUID() != first.GetUID() || p.GetGeneration() != first.GetGeneration()
	})
}
