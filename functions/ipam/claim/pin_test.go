package claim

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	ct "ipam.cozystack.io/configuration-ipam/functions/ipam/compose/composetest"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
)

func TestWhatAPinWrites(t *testing.T) {
	type keys = map[string]string
	ours := binding.SharingKey(ct.Tenant, ct.Web)
	oldKey := binding.SharingKey(ct.Tenant, "old")
	withOldKey := func(pinned binding.Pinned, changes ...func(*corev1.Service)) ct.World {
		pinned.Annotations = []string{ct.ShareKey}
		svc := ct.Service("lb", ct.Naming, ct.Annotation(ct.ShareKey, oldKey), ct.Annotation(ipam.AnnotationPinned, pinned.String()))
		return ct.World{ct.Contract(ct.InSharedPool), ct.With(svc, changes...)}
	}
	for name, tc := range map[string]struct {
		reason string
		claim  *ipam.IPAddressClaim
		world  ct.World
		want   keys
	}{
		"Plain": {"An address that is not shared has no sharing key.", boundClaim(), ct.World{ct.Service("lb", ct.Naming)}, keys{ct.PinKey: ct.V4}},
		"Dual": {
			"Two entries make one pin.", boundClaim(ct.OfFamily(ipam.Dual), ct.WithBinding(binding.Bound, ct.EntryV4, ct.EntryV6)),
			ct.World{ct.Service("lb", ct.Naming, ofFamilies(corev1.IPv4Protocol, corev1.IPv6Protocol))},
			keys{ct.PinKey: ct.V4 + "," + ct.V6},
		},
		"ByHand":          {"We own no key that is in someone's repository.", boundClaim(), ct.World{ct.Service("lb", ct.Naming, ct.Annotation(ct.PinKey, ct.V4))}, nil},
		"Shared":          {"Sharers get the claim's key.", boundClaim(sharing), ct.World{ct.Service("lb", ct.Naming)}, keys{ct.PinKey: ct.V4, ct.ShareKey: ours}},
		"WithPlaceholder": {"So does a Service that shares with a placeholder.", boundClaim(), ct.World{ct.Contract(ct.InSharedPool), ct.Service("lb", ct.Naming)}, keys{ct.PinKey: ct.V4, ct.ShareKey: ours}},
		"Imported": {
			"A newcomer gets the key that the first sharer brought.", boundClaim(sharing),
			ct.World{ct.Service("dns", ct.Attached, ct.Annotation(ct.ShareKey, "dns")), ct.Service("lb", ct.Naming, onPort(53, corev1.ProtocolUDP))},
			keys{ct.PinKey: ct.V4, ct.ShareKey: "dns"},
		},
		"Moving": {
			"The placeholder does not have the last claim's key.", boundClaim(),
			withOldKey(binding.Pinned{Claims: []string{"old"}, Entries: []string{"ip-203-0-113-8"}}, ct.Having("203.0.113.8")),
			keys{ct.PinKey: ct.V4, ct.ShareKey: ours},
		},
		"MovingWhileParked": {
			"Nor if the Service was detached first.", boundClaim(),
			withOldKey(binding.Pinned{Leaving: []string{"ip-203-0-113-8"}}, ct.Having("203.0.113.8")),
			keys{ct.PinKey: ct.V4, ct.ShareKey: ours},
		},
		"MovingBack": {
			"The load balancer never saw the first move, so the placeholder has the key that it had.", boundClaim(),
			withOldKey(binding.Pinned{Claims: []string{"old"}, Entries: []string{"ip-203-0-113-8"}}, ct.Having(ct.V4)),
			keys{ct.PinKey: ct.V4, ct.ShareKey: ours},
		},
		"MovingWithAnImportedKey": {
			"Another sharer may still have that key by hand.", boundClaim(),
			withOldKey(binding.Pinned{Claims: []string{"old"}, Entries: []string{"ip-203-0-113-8"}}, ct.Annotation(ct.ShareKey, "dns")),
			keys{ct.PinKey: ct.V4, ct.ShareKey: "dns"},
		},
		"MovedEarlier": {
			"The placeholder follows a key that has been written for this claim.", boundClaim(),
			withOldKey(binding.Pinned{Claims: []string{ct.Web}, Entries: []string{ct.EntryV4}}),
			keys{ct.PinKey: ct.V4, ct.ShareKey: oldKey},
		},
		"Transferred": {
			"A new key would cost the Service the address that it has.", boundClaim(),
			withOldKey(binding.Pinned{Claims: []string{"old"}, Entries: []string{ct.EntryV4}}, ct.Having(ct.V4)),
			keys{ct.PinKey: ct.V4, ct.ShareKey: oldKey},
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := ct.Pin(ct.Web, "lb").Spec
			want.Entries, want.Shared = binding.Of(tc.claim).Entries, tc.claim.Spec.Shared
			want.Exclusive = !want.Shared
			want.Annotations, want.Labels = tc.want, keys{ipam.LabelClass: ct.Public}
			want.Families, want.PinRules = "SingleStack[IPv4]", inner.PinRules{Park: keys{ct.PinKey: "0.0.0.0"}, FixedFamilies: true, SingleStack: true}
			switch name {
			case "Dual":
				want.Families, want.SingleStack = "SingleStack[IPv4 IPv6]", false
			case "ByHand":
				want.Borrowed = []string{ct.PinKey}
			}
			ct.Equal(t, tc.reason, want, pinsOf(decide(t, tc.claim, append(tc.world, ct.Contract(), ct.Entry(ct.V4, ct.Held), ct.Entry(ct.V6, ct.Held))))["lb"])
		})
	}
}

func TestAListOfClaims(t *testing.T) {
	const prefix = "service.beta.kubernetes.io/aws-load-balancer-"
	grants := func(claim string, changes ...func(*inner.PinSpec)) *inner.ServicePin {
		p := ct.Pin(claim, "lb")
		p.Spec.Grant = &inner.Grant{ClassName: ct.Public, Addresses: []inner.GrantedAddress{{Entry: "cloud-" + claim, Address: "192.0.2.1", Handle: "eipalloc-" + claim}}}
		ct.With(&p.Spec, changes...)
		return p
	}
	incomplete := leave(ipam.ReasonListIncomplete)

	for name, tc := range map[string]struct {
		reason, subnets string
		others          ct.World
		want            brief
		pin             string
	}{
		"Whole":      {"All are pinned, in the order written.", "x,y,z", ct.World{grants("a"), grants("c")}, pin, "eipalloc-c,eipalloc-1,eipalloc-a"},
		"Late":       {"Nothing is pinned until every claim has answered.", "x,y,z", ct.World{grants("c")}, incomplete, ""},
		"Refused":    {"An answer with no grant is no yes.", "x,y,z", ct.World{ct.Pin("a", "lb"), grants("c")}, incomplete, ""},
		"OldService": {"A grant is for one Service.", "x,y,z", ct.World{grants("a", func(p *inner.PinSpec) { p.ServiceUID = "earlier" }), grants("c")}, incomplete, ""},
		"OtherClass": {"The claims are of one class.", "x,y,z", ct.World{grants("a", func(p *inner.PinSpec) { p.Grant.ClassName = "other" }), grants("c")}, incomplete, ""},
		"TooFew":     {"Each subnet needs an address.", "w,x,y,z", ct.World{grants("a"), grants("c")}, incomplete, ""},
	} {
		t.Run(name, func(t *testing.T) {
			lb := ct.Service("lb", ct.Annotation(ipam.AnnotationClaim, "c,web,a"), ct.Annotation(prefix+"subnets", tc.subnets))
			out := decide(t, boundClaim(ct.WithBinding(binding.Bound, ct.CloudName)), append(tc.others, lb, ct.Contract(ct.OnAWS), ct.Entry(ct.V4, ct.Held, ct.AtCloud)))
			got := pinsOf(out)["lb"]
			ct.Equal(t, tc.reason, answers{"lb": tc.want}, answersOf(out))
			ct.Equal(t, tc.reason, tc.pin, got.Annotations[prefix+"eip-allocations"])
			ct.Equal(t, "The claim gives its share meanwhile, or the list would never be whole.",
				&inner.Grant{ClassName: ct.Public, Addresses: []inner.GrantedAddress{{Entry: ct.CloudName, Address: ct.V4, Handle: ct.Handle}}}, got.Grant)
		})
	}
}
