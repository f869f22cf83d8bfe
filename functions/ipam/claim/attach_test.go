package claim

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	ct "ipam.cozystack.io/configuration-ipam/functions/ipam/compose/composetest"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
)

type attachCase struct {
	reason string
	// world comes before the table's own objects, and so can override them.
	world ct.World
	want  ipam.Reason
	pins  answers
	// on lists the Services that the status shows as having the address.
	on []string
}

func runAttachCases(t *testing.T, c *ipam.IPAddressClaim, common ct.World, cases map[string]attachCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			out := decide(t, c, append(tc.world, common...))
			var on []string
			if first := out.Status.AssociatedTo; first != nil {
				for _, s := range append([]ipam.ServiceReference{*first}, out.Status.SharedWith...) {
					on = append(on, s.Name)
				}
			}
			attached := ct.Condition(out.Effects, ipam.TypeAttached)
			ct.Equal(t, tc.reason, tc.want, attached.Reason)
			ct.Equal(t, tc.reason, tc.pins, answersOf(out))
			ct.Equal(t, tc.reason, tc.on, on)
			ct.Equal(t, "Attached means that a Service has the address.", len(tc.on) > 0, attached.True)
		})
	}
}

func ofType(kind corev1.ServiceType) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Spec.Type = kind }
}

func ofFamilies(families ...corev1.IPFamily) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Spec.IPFamilies = families }
}

func onPort(port int32, protocol corev1.Protocol) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Spec.Ports = []corev1.ServicePort{{Port: port, Protocol: protocol}} }
}

func young(s *corev1.Service) { ct.Aged(s, time.Second) }

func TestWhoWins(t *testing.T) {
	inUse, pinned := unpin(ipam.ReasonClaimInUse), ct.Pinned(ct.EntryV4)
	offended := ct.Entry(ct.V4, ct.Held, func(e *ipam.IPAddress) {
		e.Status.Offenders = []ipam.ServiceIdentity{{Namespace: "tenant-b", Name: "thief"}}
	})
	remembered := ct.Entry(ct.V4, ct.Held, func(e *ipam.IPAddress) {
		e.Status.Observed = &ipam.AddressObservation{Services: []ipam.ServiceReference{{Namespace: "tenant-b", Name: "lb"}}}
	})
	runAttachCases(t, boundClaim(), ct.World{ct.Contract(), ct.Entry(ct.V4, ct.Held)}, map[string]attachCase{
		"Idle":      {"An idle claim has no pin.", nil, ipam.ReasonIdle, nil, nil},
		"Attaching": {"A pin is not success.", ct.World{ct.Service("lb", ct.Naming, pinned)}, ipam.ReasonAttaching, answers{"lb": pin}, nil},
		"Attached":  {"The load balancer has obeyed.", ct.World{ct.Service("lb", ct.Attached)}, ipam.ReasonAttached, answers{"lb": pin}, []string{"lb"}},
		"Stripped":  {"A stripped pin comes back.", ct.World{ct.Service("lb", ct.Naming, ct.Having(ct.V4))}, ipam.ReasonAttached, answers{"lb": pin}, []string{"lb"}},
		"Moving":    {"A Service with another address is moved.", ct.World{ct.Service("lb", ct.Naming, ct.Having("192.0.2.1"))}, ipam.ReasonAttaching, answers{"lb": pin}, nil},
		"Detaching": {"The claim is not idle until the address is withdrawn.", ct.World{ct.Service("lb", ct.Leaving(ct.EntryV4), ct.Having(ct.V4))}, ipam.ReasonDetaching, nil, nil},

		"Incumbent":     {"Having the address beats age.", ct.World{ct.Service("a", ct.Naming), ct.Service("b", ct.Attached, young)}, ipam.ReasonAttached, answers{"a": inUse, "b": pin}, []string{"b"}},
		"Pinned":        {"So does having the pin.", ct.World{ct.Service("a", ct.Naming), ct.Service("b", ct.Naming, pinned, young)}, ipam.ReasonAttaching, answers{"a": inUse, "b": pin}, nil},
		"Promised":      {"So does a pin that is on its way.", ct.World{ct.Service("a", ct.Naming), ct.Service("b", ct.Naming, young), earlier("b")}, ipam.ReasonAttaching, answers{"a": inUse, "b": pin}, nil},
		"Oldest":        {"Among newcomers, age counts.", ct.World{ct.Service("a", ct.Naming, young), ct.Service("b", ct.Naming)}, ipam.ReasonAttaching, answers{"a": inUse, "b": pin}, nil},
		"Queue":         {"Only the next in line gets an answer.", ct.World{ct.Service("a", ct.Naming), ct.Service("b", ct.Naming), ct.Service("c", ct.Naming)}, ipam.ReasonAttaching, answers{"a": pin, "b": inUse}, nil},
		"Tie":           {"Then the name.", ct.World{ct.Service("b", ct.Naming), ct.Service("a", ct.Naming)}, ipam.ReasonAttaching, answers{"a": pin, "b": inUse}, nil},
		"BalancerFirst": {"A Service that can use the address beats age.", ct.World{ct.Service("a", ct.Naming, ofType(corev1.ServiceTypeClusterIP)), ct.Service("b", ct.Naming, young)}, ipam.ReasonAttaching, answers{"a": inUse, "b": pin}, nil},
		"BalancerLater": {
			"It also beats a pin on a Service that cannot.",
			ct.World{ct.Service("a", ct.Naming, pinned, ofType(corev1.ServiceTypeClusterIP)), ct.Service("b", ct.Naming, young)},
			ipam.ReasonDetaching,
			answers{"a": inUse, "b": leave("")},
			nil,
		},
		"IdleInConflict": {"An idle claim says that its address is in use.", ct.World{offended}, ipam.ReasonAddressInUse, nil, nil},
		"Recreated": {
			"A promise to an earlier Service of the name counts for nothing.",
			ct.World{ct.Service("a", ct.Naming), ct.Service("b", ct.Naming, young), earlier("b", func(p *inner.PinSpec) { p.ServiceUID = "earlier" })},
			ipam.ReasonAttaching,
			answers{"a": pin, "b": inUse},
			nil,
		},
		"MisfitFirst": {
			"A Service that cannot use the claim blocks nobody.",
			ct.World{ct.Service("a", ct.Naming, ofFamilies(corev1.IPv6Protocol)), ct.Service("b", ct.Naming, young)},
			ipam.ReasonAttaching,
			answers{"a": unpin(ipam.ReasonFamilyMismatch), "b": pin},
			nil,
		},

		"CutoverHeld":   {"The next Service is pinned only once the last has let go.", ct.World{ct.Service("old", ct.Leaving(ct.EntryV4), ct.Having(ct.V4)), ct.Service("new", ct.Naming)}, ipam.ReasonDetaching, answers{"new": leave("")}, nil},
		"CutoverPinned": {"That goes for the pin too.", ct.World{ct.Service("old", pinned), ct.Service("new", ct.Naming)}, ipam.ReasonDetaching, answers{"new": leave("")}, nil},
		"CutoverDone":   {"It then takes over with no further edit.", ct.World{ct.Service("old"), ct.Service("new", ct.Naming)}, ipam.ReasonAttaching, answers{"new": pin}, nil},
		"Offender":      {"A pin that would be refused is held back.", ct.World{offended, ct.Service("lb", ct.Naming)}, ipam.ReasonAddressInUse, answers{"lb": leave(ipam.ReasonAddressInUse)}, nil},
		"OffenderLate": {
			"One that is written already is marked, so that clearing the mark makes the load balancer try again.",
			ct.World{offended, ct.Service("lb", ct.Naming, pinned)},
			ipam.ReasonAddressInUse,
			answers{"lb": {inner.ActionPin, ipam.ReasonAddressInUse, true}},
			nil,
		},
		"OffenderBeside": {"An offender does not disturb an attached Service.", ct.World{offended, ct.Service("lb", ct.Attached)}, ipam.ReasonAttached, answers{"lb": pin}, []string{"lb"}},
		"Stranger":       {"A user that the entry has yet to judge is waited for, with no event.", ct.World{remembered, ct.Service("lb", ct.Naming)}, ipam.ReasonDetaching, answers{"lb": leave("")}, nil},
	})
}

func TestOnlyASoleWinnerIsExclusive(t *testing.T) {
	for name, tc := range map[string]struct {
		claim   *ipam.IPAddressClaim
		service *corev1.Service
		want    bool
	}{
		"Winner": {boundClaim(), ct.Service("lb", ct.Naming), true},
		"Sharer": {boundClaim(sharing), ct.Service("lb", ct.Naming), false},
		"Misfit": {boundClaim(), ct.Service("lb", ct.Naming, ofFamilies(corev1.IPv6Protocol)), false},
	} {
		t.Run(name, func(t *testing.T) {
			out := decide(t, tc.claim, ct.World{ct.Contract(), ct.Entry(ct.V4, ct.Held), tc.service})
			ct.Equal(t, "The provider hides other Services from the function behind an Exclusive pin.", tc.want, pinsOf(out)["lb"].Exclusive)
		})
	}
}

func TestServicesThatDoNotFit(t *testing.T) {
	refusal := func(reason string, why ipam.Reason, w ...any) attachCase {
		return attachCase{reason, w, why, answers{"lb": unpin(why)}, nil}
	}
	bothFamilies := ofFamilies(corev1.IPv6Protocol, corev1.IPv4Protocol)
	prefersDual := func(s *corev1.Service) { s.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack) }
	classy := ct.Contract(func(c *inner.ClassContract) { c.Spec.Parameters = ct.Raw("loadBalancerClass: metallb.io/ours") })

	runAttachCases(t, boundClaim(), ct.World{ct.Contract(), ct.Entry(ct.V4, ct.Held)}, map[string]attachCase{
		"ClusterIP":    {"It is pinned ahead of a change of type.", ct.World{ct.Service("lb", ct.Naming, ofType(corev1.ServiceTypeClusterIP))}, ipam.ReasonNotLoadBalancer, answers{"lb": pinWith(ipam.ReasonNotLoadBalancer)}, nil},
		"ExternalName": refusal("It has no address at all.", ipam.ReasonNotLoadBalancer, ct.Service("lb", ct.Naming, ofType(corev1.ServiceTypeExternalName))),
		"OtherFamily":  refusal("The pin would be broken.", ipam.ReasonFamilyMismatch, ct.Service("lb", ct.Naming, ofFamilies(corev1.IPv6Protocol))),
		"MoreFamilies": refusal("A pool refuses half of a pin.", ipam.ReasonFamilyMismatch, ct.Service("lb", ct.Naming, bothFamilies)),
		"PrefersDual":  refusal("The pool would add an address that is not the claim's.", ipam.ReasonFamilyMismatch, ct.Service("lb", ct.Naming, prefersDual)),
		"OtherClass":   refusal("Another load balancer serves it.", ipam.ReasonClassMismatch, classy, ct.Service("lb", ct.Naming)),
		"RightClass": {
			"Ours serves it.", ct.World{classy, ct.Service("lb", ct.Naming, func(s *corev1.Service) { s.Spec.LoadBalancerClass = new("metallb.io/ours") })}, ipam.ReasonAttaching, answers{"lb": pin}, nil,
		},
		"OwnPin": refusal("A hand-written pin is never overwritten.", ipam.ReasonPinConflict, ct.Service("lb", ct.Naming, ct.Annotation(ct.PinKey, "192.0.2.1"))),
		"List":   refusal("The class gives a Service one address.", ipam.ReasonListUnsupported, ct.Service("lb", ct.Annotation(ipam.AnnotationClaim, "web,more"))),
		"EditedLive": {
			"A refusal never takes the address away, or gives it to the next in line.",
			ct.World{ct.Service("lb", ct.Attached, ct.Annotation(ipam.AnnotationClaim, "web,more")), ct.Service("next", ct.Naming)},
			ipam.ReasonAttached,
			answers{"lb": leave(ipam.ReasonListUnsupported), "next": unpin(ipam.ReasonClaimInUse)},
			[]string{"lb"},
		},
		"PrefersDualLive": {
			"Left as it is, the Service would be given someone else's address of the other family.",
			ct.World{ct.Service("lb", ct.Attached, prefersDual)},
			ipam.ReasonAttached,
			answers{"lb": unpin(ipam.ReasonFamilyMismatch)},
			[]string{"lb"},
		},
		"PrefersDualInOneFamily": {
			"A pool of one family has nothing to add.",
			ct.World{ct.Contract(func(c *inner.ClassContract) { c.Spec.Families = []ipam.Family{ipam.IPv4} }), ct.Service("lb", ct.Naming, prefersDual)},
			ipam.ReasonAttaching,
			answers{"lb": pin},
			nil,
		},
		"PrefersDualOnCilium": {
			"It gives what the pin asks for, and no more.",
			ct.World{ct.Contract(func(c *inner.ClassContract) { c.Spec.Provisioner = "cilium." + ipam.Group }), ct.Service("lb", ct.Naming, prefersDual, bothFamilies)},
			ipam.ReasonAttaching,
			answers{"lb": pin},
			nil,
		},
	})

	dual := boundClaim(ct.OfFamily(ipam.Dual), ct.WithBinding(binding.Bound, ct.EntryV4, ct.EntryV6))
	runAttachCases(t, dual, ct.World{ct.Contract(), ct.Entry(ct.V4, ct.Held), ct.Entry(ct.V6, ct.Held)}, map[string]attachCase{
		"DualOnSingle": refusal("Half of a Dual claim is not attached.", ipam.ReasonFamilyMismatch, ct.Service("lb", ct.Naming)),
		"DualHalfway":  {"One address of two is not success.", ct.World{ct.Service("lb", ct.Naming, bothFamilies, ct.Having(ct.V4))}, ipam.ReasonAttaching, answers{"lb": pin}, nil},
		"Dual":         {"The order of the families is free.", ct.World{ct.Service("lb", ct.Naming, bothFamilies, ct.Having(ct.V6, ct.V4))}, ipam.ReasonAttached, answers{"lb": pin}, []string{"lb"}},
	})
}

func TestSharing(t *testing.T) {
	tcp, udp := ct.Service("a", ct.Attached), onPort(80, corev1.ProtocolUDP)
	local := func(s *corev1.Service) { s.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal }
	second := func(reason string, want brief, w ...any) attachCase {
		return attachCase{reason, append(w, tcp), ipam.ReasonAttached, answers{"a": pin, "b": want}, []string{"a"}}
	}
	runAttachCases(t, boundClaim(sharing), ct.World{ct.Contract(), ct.Entry(ct.V4, ct.Held)}, map[string]attachCase{
		"Both":        {"Sharers are all shown.", ct.World{tcp, ct.Service("b", ct.Attached, udp)}, ipam.ReasonAttached, answers{"a": pin, "b": pin}, []string{"a", "b"}},
		"Joining":     second("A sharer is no obstacle.", pin, ct.Service("b", ct.Naming, onPort(443, ""))),
		"SamePort":    second("No protocol means TCP.", unpin(ipam.ReasonPortConflict), ct.Service("b", ct.Naming, onPort(80, corev1.ProtocolTCP))),
		"OtherPolicy": second("Sharers agree on the traffic policy.", unpin(ipam.ReasonServiceUnsuitable), ct.Service("b", ct.Naming, udp, local)),
		"CannotShare": second("The class has lost the capability.", unpin(ipam.ReasonClaimInUse), ct.Service("b", ct.Naming, udp), ct.Contract(ct.Offering(ipam.CanPin))),
	})
}

func TestClaimsWithNothingToAttach(t *testing.T) {
	none := func(reason string, pins answers, w ...any) attachCase {
		return attachCase{reason, w, ipam.ReasonNotBound, pins, nil}
	}
	runAttachCases(t, ct.Claim(), nil, map[string]attachCase{
		"Allocating": none("A short wait needs no event.", nil, ct.Contract(), ct.Service("lb", ct.Naming)),
		"Stuck":      none("A stuck claim tells its Service, whose restored pin stays.", answers{"lb": leave(ipam.ReasonNotBound)}, ct.Service("lb", ct.Naming)),
	})
	runAttachCases(t, ct.Claim(ct.WithBinding(binding.Taking, ct.EntryV4)), ct.World{ct.Contract(ct.InSharedPool), ct.Entry(ct.V4, ct.Held)}, map[string]attachCase{
		"Taking":    none("An address that may be put back is not pinned.", nil, ct.Service("lb", ct.Naming)),
		"Importing": none("A Service that has it already gets the key that lets the placeholder in.", answers{"lb": pin}, ct.Service("lb", ct.Naming, ct.Having(ct.V4))),
	})
	runAttachCases(t, boundClaim(missing), ct.World{ct.Contract()}, map[string]attachCase{
		"Lost": none("A Lost claim is unpinned.", answers{"lb": unpin(ipam.ReasonNotBound)}, ct.Service("lb", ct.Attached)),
	})
}

func TestLoadBalancersThatCannotObey(t *testing.T) {
	idle, busy := ct.Entry(ct.V4, ct.Held, ct.AtCloud), ct.Entry(ct.V4, ct.Held, ct.AtCloud, ct.InUseAtCloud)
	onCloud, pinned := ct.WithBinding(binding.Bound, ct.CloudName), ct.Pinned(ct.CloudName)
	recreate := answers{"lb": pinWith(ipam.ReasonRecreateRequired)}
	warned := earlier("lb", func(p *inner.PinSpec) { p.Warning = &inner.Warning{Reason: ipam.ReasonRecreateRequired} })
	public := func(s *corev1.Service) {
		s.Annotations["service.beta.kubernetes.io/aws-load-balancer-scheme"] = "internet-facing"
	}
	leftAgo := func(d time.Duration) *ipam.IPAddress {
		return ct.With(busy.DeepCopy(), func(e *ipam.IPAddress) {
			e.Status.IdleSince, e.Status.LastHolder = ct.Ago(d), &ipam.LastHolder{Service: "old"}
		})
	}

	runAttachCases(t, boundClaim(onCloud), ct.World{ct.Contract(ct.OnAWS), idle}, map[string]attachCase{
		"New":        {"A Service with no load balancer is pinned in time.", ct.World{ct.Service("lb", ct.Naming)}, ipam.ReasonAttaching, answers{"lb": pin}, nil},
		"Building":   {"The cloud gets time to report the association.", ct.World{ct.Service("lb", ct.Naming, pinned, ct.Hostname)}, ipam.ReasonAttaching, answers{"lb": pin}, nil},
		"Associated": {"Only the cloud's word is success.", ct.World{busy, ct.Service("lb", ct.Naming, pinned, ct.Hostname)}, ipam.ReasonAttached, answers{"lb": pin}, []string{"lb"}},
		"Live":       {"A live load balancer ignores a new pin.", ct.World{ct.Service("lb", ct.Naming, ct.Hostname, public)}, ipam.ReasonRecreateRequired, answers{"lb": leave(ipam.ReasonRecreateRequired)}, nil},
		"Internal":   {"The controller replaces a load balancer whose scheme changes.", ct.World{ct.Service("lb", ct.Naming, ct.Hostname)}, ipam.ReasonAttaching, answers{"lb": pin}, nil},
		"LivePinned": {"Writing the pin does not change that.", ct.World{ct.Service("lb", ct.Naming, pinned, ct.Hostname), warned}, ipam.ReasonRecreateRequired, recreate, nil},
		"UsedElsewhere": {
			"Another use of the address must not be taken for this Service's.",
			ct.World{busy, ct.Service("lb", ct.Naming, ct.Hostname)},
			ipam.ReasonAddressInUse,
			answers{"lb": leave(ipam.ReasonAddressInUse)},
			nil,
		},
		"JustLeft": {
			"The cloud takes a while to remove the last Service's load balancer.",
			ct.World{leftAgo(time.Minute), ct.Service("lb", ct.Naming)},
			ipam.ReasonDetaching,
			answers{"lb": leave("")},
			nil,
		},
		"LeftLongAgo": {
			"After that, something else has it.",
			ct.World{leftAgo(time.Hour), ct.Service("lb", ct.Naming)},
			ipam.ReasonAddressInUse,
			answers{"lb": leave(ipam.ReasonAddressInUse)},
			nil,
		},
		"Keeps": {"A detach that did not happen is not shown as one.", ct.World{busy, ct.Service("lb", ct.Leaving(ct.CloudName), ct.Hostname)}, ipam.ReasonDetachUnsupported, nil, nil},
	})

	overdue := boundClaim(onCloud, func(c *ipam.IPAddressClaim) {
		c.Status.Conditions = append(c.Status.Conditions, metav1.Condition{Type: ipam.TypeAttached, Reason: string(ipam.ReasonAttaching), LastTransitionTime: *ct.Ago(cloudAttachTimeout + time.Second)})
	})
	runAttachCases(t, overdue, ct.World{ct.Contract(ct.OnAWS), idle}, map[string]attachCase{
		"Overdue": {"The wait for the cloud ends.", ct.World{ct.Service("lb", ct.Naming, pinned, ct.Hostname)}, ipam.ReasonRecreateRequired, recreate, nil},
	})
}
