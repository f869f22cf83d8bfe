package importer

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	f "ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/fixture"
)

func TestNoSkipAdvisesWhatLosesAnAddress(t *testing.T) {
	const pin, single, remove = "and a pin", "SingleStack", "kubectl delete"
	external := func(addresses ...string) *corev1.Service {
		return f.With(f.Service("web"), func(s *corev1.Service) { s.Spec = corev1.ServiceSpec{ExternalIPs: addresses} })
	}
	listing := func(families ...corev1.IPFamily) func(*corev1.Service) {
		return func(s *corev1.Service) { s.Spec.IPFamilies = families }
	}
	elsewhere := func(phase ipam.AddressPhase, claim string) objects {
		return objects{contract(), f.Service("web", a7), f.With(f.Entry(a7, phase, claim), func(e *ipam.IPAddress) { e.Spec.ClassName = "other" })}
	}
	for name, tc := range map[string]struct {
		objects     objects
		says, never string
	}{
		"ExternalInAPool":        {objects{contract(), external(a7), f.Entry(a7, ipam.AddressUnclaimed, "")}, pin, "cannot"},
		"ExternalInNoPool":       {objects{contract(), external("198.51.100.1")}, "spec.externalIPs", pin},
		"ExternalInAClassesPool": {objects{contract(ownPool), external(a7)}, "spec.externalIPs", pin},
		"ExternalOfAClaim":       {objects{contract(), external(a7), f.Entry(a7, ipam.AddressConflict, "blog/web")}, "spec.externalIPs", pin},
		"ExternalOfAService":     {objects{contract(), external(a7), f.Service("www", a7)}, "spec.externalIPs", pin},
		"ExternalTwice":          {objects{contract(), external(a7, a8)}, "spec.externalIPs", pin},
		"ExternalOfOtherFamily":  {objects{contract(), f.With(external(a7), listing("IPv6"))}, "spec.externalIPs", pin},
		"NoSecondFamily":         {objects{contract(), f.With(f.Service("web", a7), listing("IPv4", "IPv6"))}, single, "starts with"},
		"NoFirstFamily":          {objects{contract(), f.With(f.Service("web", a7), listing("IPv6", "IPv4"))}, "give it one", single},
		"OtherClass":             {elsewhere(ipam.AddressAvailable, ""), remove, "claim"},
		"OtherClassSetAside":     {elsewhere(ipam.AddressAvailable, "blog/web"), "blog/web", remove},
		"OtherClassRetained":     {elsewhere(ipam.AddressReleased, "blog/web"), "blog/web", remove},
	} {
		t.Run(name, func(t *testing.T) {
			plan, err := NewPlan(f.State(tc.objects...), Scope{})
			if err != nil || len(plan.Skipped) == 0 {
				t.Fatalf("got %v, and plan %v", err, plan)
			}
			if got := plan.Skipped[0].Message; !strings.Contains(got, tc.says) || strings.Contains(got, tc.never) {
				t.Errorf("got %q, want %q and not %q", got, tc.says, tc.never)
			}
		})
	}
}
