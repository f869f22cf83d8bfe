package claim

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
)

// misfit says why a Service could not use the claim even if it were alone.
func (a *attacher) misfit(s *binding.Service) *backend.Refusal {
	want := a.traits.LoadBalancerClass
	switch {
	case len(s.Claims) > 1 && !a.contract.Spec.Can(ipam.CanMultiAddress):
		return refused(ipam.ReasonListUnsupported, "annotation %s lists several claims, and class %q gives a Service one: name one claim", ipam.AnnotationClaim, a.contract.Name)
	case s.Spec.Type == corev1.ServiceTypeExternalName:
		return refused(ipam.ReasonNotLoadBalancer, "spec.type is ExternalName: make it LoadBalancer")
	case want != "" && s.Spec.Type == corev1.ServiceTypeLoadBalancer && (s.Spec.LoadBalancerClass == nil || *s.Spec.LoadBalancerClass != want):
		r := refused(ipam.ReasonClassMismatch, "class %q serves only spec.loadBalancerClass %q: create the Service again with that", a.contract.Name, want)
		r.Summary = "its spec.loadBalancerClass is not the one that the class serves; its events name the right one"
		return r
	default:
		return a.familyMisfit(s)
	}
}

func (a *attacher) familyMisfit(s *binding.Service) *backend.Refusal {
	have, want := s.Spec.IPFamilies, a.claim.Spec.Family.Singles()
	if len(have) == 0 {
		return nil
	}
	lacks := slices.ContainsFunc(want, func(f ipam.Family) bool { return !slices.Contains(have, corev1.IPFamily(f)) })
	switch exact := a.exactFamilies(); {
	case !lacks && exact && s.PrefersDualStack() && len(have) > len(want):
		return refused(ipam.ReasonFamilyMismatch,
			"spec.ipFamilyPolicy PreferDualStack gives it both families, and this load balancer then serves no pin for one: set spec.ipFamilyPolicy to SingleStack and spec.ipFamilies to %v, or name a claim of family Dual", want)
	case lacks || exact && len(have) != len(want):
		return refused(ipam.ReasonFamilyMismatch,
			"spec.ipFamilies is %v and claim %q is %v: set spec.ipFamilies and spec.ipFamilyPolicy to match, or name another claim", have, a.claim.Name, want)
	case s.PrefersDualStack() && a.addsFamily():
		return refused(ipam.ReasonFamilyMismatch,
			"with spec.ipFamilyPolicy PreferDualStack the load balancer may add an address that is someone else's: set it to SingleStack")
	}
	return nil
}

// exactFamilies reports whether a pin has to have all of its Service's families.
// A cloud gives the other family an address of its own.
func (a *attacher) exactFamilies() bool {
	return a.contract.Spec.Backing != inner.BackingCloud && !a.traits.PinsAnyFamily
}

// addsFamily reports whether the load balancer would add an address to the claim's
// under PreferDualStack.
func (a *attacher) addsFamily() bool {
	return a.exactFamilies() && a.claim.Spec.Family != ipam.Dual && len(a.contract.Spec.Families) > 1
}

// clash says why a Service cannot share the address with those that have won it.
func (a *attacher) clash(s *binding.Service, winners []*binding.Service) *backend.Refusal {
	terms := a.traits.TermsOf(s.Service)
	for _, w := range winners {
		for _, p := range s.Spec.Ports {
			if slices.ContainsFunc(w.Spec.Ports, func(q corev1.ServicePort) bool { return p.Port == q.Port && protocol(p) == protocol(q) }) {
				return refused(ipam.ReasonPortConflict, "Service %q already has port %d/%s on the address: use another port", w.Name, p.Port, protocol(p))
			}
		}
		if theirs := a.traits.TermsOf(w.Service); terms.Policy != theirs.Policy || !maps.Equal(terms.Selector, theirs.Selector) {
			return refused(ipam.ReasonServiceUnsuitable,
				"to share with Service %q it needs the same spec.externalTrafficPolicy, and under Local the same spec.selector", w.Name)
		}
	}
	return nil
}

func protocol(p corev1.ServicePort) corev1.Protocol { return cmp.Or(p.Protocol, corev1.ProtocolTCP) }
