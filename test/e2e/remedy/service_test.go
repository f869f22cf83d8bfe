//go:build e2e

package remedy

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
	"ipam.cozystack.io/configuration-ipam/test/standin"
)

func TestServices(t *testing.T) { ofServices.run(t) }

func (u user) ofFamily(family ipam.Family) *ipam.IPAddressClaim {
	claim := u.claim("web")
	claim.Spec.Family = family
	return u.Bind(claim)
}

func (u user) setFamilies(svc *corev1.Service, policy corev1.IPFamilyPolicy, families ...corev1.IPFamily) {
	u.Edit(svc, func() {
		if svc.Spec.IPFamilyPolicy = &policy; families != nil {
			svc.Spec.IPFamilies = families
		}
	})
}

// sharing returns a shared claim that one Service has, and a second Service that is not stored yet.
func (u user) sharing() (*ipam.IPAddressClaim, *corev1.Service) {
	claim := u.claim("web")
	claim.Spec.Shared = true
	u.Attach(u.Service("first", "web"), u.Bind(claim))
	return claim, u.Service("second", "web")
}

// onCloud returns a bound claim, and a Service for it that is not stored yet.
func (u user) onCloud(p *standin.Provider, parameters map[string]any) (*ipam.IPAddressClaim, *corev1.Service) {
	u.Configure(p.Class(u.Name, parameters))
	return u.Bind(u.Claim("web")), p.Serve(u.Service("lb", "web"))
}

func internalOn(p *standin.Provider, key, value string) func(user) {
	return func(u user) {
		claim, svc := u.onCloud(p, nil)
		svc.Annotations[key] = value
		u.Follow(u.warned(svc, ipam.ReasonServiceUnsuitable), fmt.Sprintf("annotation %s is %q, but the claim's address is public: remove it", key, value), func() { u.Annotate(svc, key, "") })
		u.AwaitReason(claim, ipam.TypeAttached, ipam.ReasonAttached)
	}
}

func keptOnGKE(words string, do func(user, *corev1.Service)) func(user) {
	return func(u user) {
		claim, svc := u.onCloud(standin.GCP, nil)
		u.Annotate(u.Attach(svc, claim), ipam.AnnotationClaim, "")
		u.Follow(u.AwaitReason(claim, ipam.TypeAttached, ipam.ReasonDetachUnsupported).Message, words, func() { do(u, svc) })
		u.AwaitReason(claim, ipam.TypeAttached, ipam.ReasonIdle)
	}
}

// squat has a Service get a claim's address through spec.externalIPs.
func (u user) squat(claim *ipam.IPAddressClaim) *corev1.Service {
	svc := u.Service("squatter", "")
	svc.Spec.Type, svc.Spec.ExternalIPs = corev1.ServiceTypeClusterIP, scenario.AddressesOf(claim)
	u.Smuggle(svc)
	u.AwaitEntry(scenario.EntryOf(claim), ipam.AddressConflict)
	return svc
}

var ofServices = cases{
	"InvalidClaimReference": func(u user) {
		claim, svc := u.bound("web"), u.Service("lb", u.Namespace+"/web")
		u.Smuggle(svc)
		u.Follow(u.AwaitEvent(svc, ipam.ReasonInvalidReference), "write the claim's name alone", func() { u.Annotate(svc, ipam.AnnotationClaim, "web") })
		u.AwaitAttached(svc, claim)
	},
	"ClaimNotFound": func(u user) {
		svc, claim := u.Service("lb", "web"), u.claim("web")
		u.Follow(u.warned(svc, ipam.ReasonClaimNotFound), `"web" does not exist in this namespace. Create it`, func() { u.Create(claim) })
		u.AwaitAttached(svc, claim)
	},
	"ClassNotFound": func(u user) {
		svc := u.Service("lb", "")
		svc.Annotations[ipam.AnnotationClass] = "misspelt"
		u.Follow(u.warned(svc, ipam.ReasonClassNotFound), "Correct annotation "+ipam.AnnotationClass, func() { u.Annotate(svc, ipam.AnnotationClass, common) })
		u.AwaitAttached(svc, u.Claim("lb"))
	},
	"ClaimOfOtherClass": func(u user) {
		u.class(nil, u.Range(1, 9))
		claim, svc := u.bound("lb"), u.Service("lb", "")
		svc.Annotations[ipam.AnnotationClass] = u.Name
		u.Follow(u.warned(svc, ipam.ReasonClaimOfOtherClass), "delete the claim to give its address up for one of the other class", func() { u.Delete(claim) })
		u.AwaitIngress(svc, u.IP(1))
	},
	"ClaimInUse": func(u user) {
		claim, first := u.attached()
		second := u.Service("second", "web")
		u.Follow(u.warned(second, ipam.ReasonClaimInUse), `delete Service "lb" or remove its annotation `+ipam.AnnotationClaim, func() { u.Annotate(first, ipam.AnnotationClaim, "") })
		u.AwaitAttached(second, claim)
	},
	"PinKept": func(u user) {
		claim, svc := u.attached()
		u.Annotate(svc, ipam.AnnotationClaim, "misspelt")
		u.Follow(u.AwaitEvent(svc, ipam.ReasonPinKept), "To give that address up, remove the annotation", func() { u.Annotate(svc, ipam.AnnotationClaim, "") })
		u.AwaitReason(claim, ipam.TypeAttached, ipam.ReasonIdle)
	},
	"NotLoadBalancer/ClusterIP": func(u user) {
		claim, svc := u.bound("web"), u.Service("lb", "web")
		svc.Spec.Type = corev1.ServiceTypeClusterIP
		u.Follow(u.warned(svc, ipam.ReasonNotLoadBalancer), "To attach it, set spec.type to LoadBalancer.", func() { u.Edit(svc, func() { svc.Spec.Type = corev1.ServiceTypeLoadBalancer }) })
		u.AwaitAttached(svc, claim)
	},
	"NotLoadBalancer/WithAClass": func(u user) {
		claim, svc := u.onCloud(standin.GCP, nil)
		svc.Spec.Type, svc.Spec.LoadBalancerClass = corev1.ServiceTypeClusterIP, nil
		u.Create(svc)
		// The event may come after the condition.
		u.AwaitEvent(svc, ipam.ReasonNotLoadBalancer)
		steps, err := u.try(u.Actor, u.commandIn(u.AwaitReason(claim, ipam.TypeAttached, ipam.ReasonNotLoadBalancer).Message, "For the steps, run:"))
		scenario.Must(u.t, err)
		u.Follow(steps, "set spec.type to LoadBalancer and, in the same edit, spec.loadBalancerClass to networking.gke.io/l4-regional-external", func() {
			u.Edit(svc, func() {
				svc.Spec.Type, svc.Spec.LoadBalancerClass = corev1.ServiceTypeLoadBalancer, new("networking.gke.io/l4-regional-external")
			})
		})
		u.AwaitAttached(svc, claim)
	},
	"NotLoadBalancer/ExternalName": func(u user) {
		claim, svc := u.bound("web"), u.Service("lb", "web")
		svc.Spec.Type, svc.Spec.ExternalName = corev1.ServiceTypeExternalName, "example.org"
		u.Follow(u.warned(svc, ipam.ReasonNotLoadBalancer), "or LoadBalancer, and remove spec.externalName", func() {
			u.Edit(svc, func() { svc.Spec.Type, svc.Spec.ExternalName = corev1.ServiceTypeLoadBalancer, "" })
		})
		u.AwaitAttached(svc, claim)
	},
	"FamilyMismatch/Other": func(u user) {
		claim, svc := u.ofFamily(ipam.IPv6), u.Service("lb", "web")
		u.Follow(u.warned(svc, ipam.ReasonFamilyMismatch), "create the Service again with spec.ipFamilyPolicy SingleStack and spec.ipFamilies [IPv6]", func() {
			svc = u.again(svc, func(s *corev1.Service) {
				s.Spec.IPFamilyPolicy, s.Spec.IPFamilies = new(corev1.IPFamilyPolicySingleStack), []corev1.IPFamily{corev1.IPv6Protocol}
			})
		})
		u.AwaitAttached(svc, claim)
	},
	"FamilyMismatch/Fewer": func(u user) {
		claim, svc := u.ofFamily(ipam.Dual), u.Service("lb", "web")
		u.Follow(u.warned(svc, ipam.ReasonFamilyMismatch), "set spec.ipFamilyPolicy to RequireDualStack", func() { u.setFamilies(svc, corev1.IPFamilyPolicyRequireDualStack) })
		u.AwaitAttached(svc, claim)
	},
	"FamilyMismatch/More": func(u user) {
		claim, svc := u.ofFamily(ipam.IPv4), u.Service("lb", "web")
		svc.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack)
		u.Follow(u.warned(svc, ipam.ReasonFamilyMismatch), "set spec.ipFamilyPolicy to SingleStack and spec.ipFamilies to [IPv4]", func() {
			u.setFamilies(svc, corev1.IPFamilyPolicySingleStack, corev1.IPv4Protocol)
		})
		u.AwaitAttached(svc, claim)
	},
	"LoadBalancerClassMismatch": func(u user) {
		claim, _ := u.onCloud(standin.Azure, nil)
		svc := u.Service("lb", "web")
		u.Follow(u.warned(svc, ipam.ReasonClassMismatch), `spec.loadBalancerClass "example.com/azure": create the Service again with that`, func() {
			svc = u.again(svc, func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("example.com/azure") })
		})
		u.AwaitAttached(svc, claim)
	},
	"PinConflict": func(u user) {
		claim, svc := u.bound("web"), u.Service("lb", "web")
		svc.Annotations[scenario.MetalLBPin] = u.IP(1)
		u.Smuggle(svc)
		u.Follow(u.AwaitEvent(svc, ipam.ReasonPinConflict), fmt.Sprintf("annotation %s is %q, which contradicts the claim: remove it", scenario.MetalLBPin, u.IP(1)), func() {
			u.Annotate(svc, scenario.MetalLBPin, "")
		})
		u.AwaitAttached(svc, claim)
	},
	"PortConflict": func(u user) {
		claim, svc := u.sharing()
		u.Follow(u.warned(svc, ipam.ReasonPortConflict), "use another port", func() { u.Edit(svc, func() { svc.Spec.Ports[0].Port = 81 }) })
		u.AwaitIngress(svc, claim.Status.Address)
	},
	"ServiceUnsuitable/Sharing": func(u user) {
		claim, svc := u.sharing()
		svc.Spec.Ports[0].Port, svc.Spec.ExternalTrafficPolicy = 81, corev1.ServiceExternalTrafficPolicyLocal
		u.Follow(u.warned(svc, ipam.ReasonServiceUnsuitable), "give it the same spec.externalTrafficPolicy", func() {
			u.Edit(svc, func() { svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster })
		})
		u.AwaitIngress(svc, claim.Status.Address)
	},
	"ServiceUnsuitable/AWS":   internalOn(standin.AWS, "service.beta.kubernetes.io/aws-load-balancer-scheme", "internal"),
	"ServiceUnsuitable/GCP":   internalOn(standin.GCP, "networking.gke.io/load-balancer-type", "Internal"),
	"ServiceUnsuitable/Azure": internalOn(standin.Azure, "service.beta.kubernetes.io/azure-load-balancer-internal", "true"),
	"MultiAddressUnsupported": func(u user) {
		claim, svc := u.bound("web"), u.Service("lb", "web,more")
		u.Follow(u.warned(svc, ipam.ReasonListUnsupported), "name one claim", func() { u.Annotate(svc, ipam.AnnotationClaim, "web") })
		u.AwaitAttached(svc, claim)
	},
	"ClaimListIncomplete": func(u user) {
		claim, svc := u.onCloud(standin.AWS, map[string]any{"subnets": []string{"a", "b"}})
		u.Follow(u.warned(svc, ipam.ReasonListIncomplete), "2 needed, 1 named: list that many in annotation "+ipam.AnnotationClaim, func() { u.Annotate(svc, ipam.AnnotationClaim, "web,more") })
		u.Eventually(func() error {
			return scenario.Diff("it says what to do", true, strings.Contains(scenario.Condition(claim, ipam.TypeAttached).Message, `"more", which the Service also names, is missing, not bound or on another Service: create it`))
		}, claim)
		u.Create(u.Claim("more"))
		u.AwaitReason(claim, ipam.TypeAttached, ipam.ReasonAttached)
	},
	"DetachUnsupported/Delete": keptOnGKE("Delete the Service,", func(u user, svc *corev1.Service) { u.Delete(svc) }),
	"DetachUnsupported/ClusterIP": keptOnGKE("change its type to ClusterIP,", func(u user, svc *corev1.Service) {
		u.Edit(svc, func() { svc.Spec.Type = corev1.ServiceTypeClusterIP })
	}),
	"DetachUnsupported/Another": keptOnGKE("name another claim on it", func(u user, svc *corev1.Service) {
		u.Annotate(svc, ipam.AnnotationClaim, u.Bind(u.Claim("other")).Name)
	}),
	"AddressConflict": func(u user) {
		claim := u.bound("web")
		svc := u.squat(claim)
		u.Follow(u.AwaitEvent(svc, ipam.ReasonConflict), "if it has the address in spec.externalIPs, remove it there", func() { u.Edit(svc, func() { svc.Spec.ExternalIPs = nil }) })
		u.AwaitEntry(scenario.EntryOf(claim), ipam.AddressBound)
	},
	"AddressInUse": func(u user) {
		claim, svc := u.bound("web"), u.Service("lb", "web")
		squatter := u.squat(claim)
		u.Follow(u.warned(svc, ipam.ReasonAddressInUse), "Ask an administrator, who can see what has it, to free it", func() {
			u.Follow(u.refused(u.Admin, "why "+claim.Status.Address), "Delete that Service", func() { u.Delete(squatter) })
		})
		u.AwaitAttached(svc, claim)
	},
}
