package claim

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/compose"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	"ipam.cozystack.io/configuration-ipam/internal/backend/catalog"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/internal/gateway"
	"ipam.cozystack.io/configuration-ipam/internal/rules"
)

// An attachment is a claim's answer to its Services.
type attachment struct {
	pins     []backend.Object
	attached []ipam.ServiceReference
	cause    *compose.Cause
}

// An attacher answers the Services that name one claim.
type attacher struct {
	claim   *ipam.IPAddressClaim
	entries []*ipam.IPAddress
	// services name the claim, or still have its pin or its address.
	services []*binding.Service
	contract *inner.ClassContract
	driver   backend.Driver
	traits   backend.Traits
	world    compose.World
	now      time.Time
}

// An answer is what a claim says to one Service.
type answer struct {
	*binding.Service

	pin inner.PinSpec
	// won is set for a Service that has the right to the address.
	won bool
	// cause is nil if the Service has won and has the address.
	cause *compose.Cause
}

// attach is false if too little is known to change anything.
func attach(claim *ipam.IPAddressClaim, h bindState, w compose.World, now time.Time) (attachment, bool) {
	a := &attacher{claim: claim, entries: h.entries, world: w, now: now}
	for _, name := range observed(claim).Services {
		if s := w.Service(claim.Namespace, name); s != nil {
			a.services = append(a.services, s)
		}
	}
	if h.unsure {
		return attachment{}, false
	}
	if len(a.services) > 0 && len(h.entries) > 0 && !a.loadDriver(h.className) {
		return attachment{}, false
	}

	switch {
	case h.phase == ipam.ClaimBound:
		return a.summarise(a.answerAll(a.candidates())), true
	case len(h.entries) > 0:
		// A Service that has the address already needs its sharing key now, or
		// the placeholder cannot join it and the claim never binds.
		all := a.answerAll(slices.DeleteFunc(a.candidates(), func(s *binding.Service) bool { return !a.hasAny(s) }))
		return attachment{pins: a.objects(all), cause: notBound()}, true
	default:
		return attachment{pins: a.objects(a.answerUnbound(h)), cause: notBound()}, true
	}
}

func (a *attacher) loadDriver(class string) bool {
	if a.contract = a.world.Contract(class); a.contract == nil {
		return false
	}
	var err error
	if a.driver, err = catalog.Driver(class, &a.contract.Spec); err != nil {
		return false
	}
	a.traits = a.driver.Traits()
	return true
}

func notBound() *compose.Cause {
	return compose.Because(compose.Quiet, ipam.ReasonNotBound, "The claim has no address to attach. Its Bound condition says why.")
}

// answerUnbound tells the Services of a stuck or Lost claim why they get nothing.
func (a *attacher) answerUnbound(h bindState) []answer {
	if h.cause.Tone != compose.Trouble {
		return nil
	}
	var all []answer
	for _, s := range a.candidates() {
		st := a.newAnswer(s)
		if h.phase == ipam.ClaimLost {
			st.pin.Action = inner.ActionUnpin
		}
		st.warn(compose.Because(compose.Trouble, ipam.ReasonNotBound, "Claim %q is %s: %s", a.claim.Name, h.phase, h.cause.Message))
		all = append(all, st)
	}
	return all
}

// candidates returns the Services that name the claim, best right first. One
// that has the address always comes first, so no winner changes silently. A pin
// counts for less than being a LoadBalancer, since charts annotate all of their Services.
func (a *attacher) candidates() []*binding.Service {
	out := slices.DeleteFunc(slices.Clone(a.services), func(s *binding.Service) bool { return !s.Names(a.claim.Namespace, a.claim.Name) })
	if len(out) <= 1 {
		return out
	}
	rank := map[*binding.Service]int{}
	for _, s := range out {
		last := a.lastPin(s)
		for _, merit := range []bool{
			a.hasAny(s), s.Spec.Type == corev1.ServiceTypeLoadBalancer, a.pinned(s), last.Action == inner.ActionPin || last.Grant != nil,
		} {
			rank[s] *= 2
			if merit {
				rank[s]++
			}
		}
	}
	slices.SortFunc(out, func(x, y *binding.Service) int {
		return cmp.Or(rank[y]-rank[x], rules.InLine(x, y))
	})
	return out
}

func (a *attacher) answerAll(candidates []*binding.Service) []answer {
	all := make([]answer, 0, len(candidates))
	var winners []*binding.Service
	// queued is set once the next Service in line has its answer.
	var queued bool
	for _, s := range candidates {
		st := a.newAnswer(s)
		switch {
		case len(winners) == 0 || a.shared():
			a.try(&st, winners)
			st.pin.Exclusive = st.won && !a.shared()
		case queued && rules.OnlyWaits(s, winners[0], a.entries):
			// The provider tells it to wait, by the winner's pin.
			continue
		default:
			queued = queued || rules.OnlyWaits(s, winners[0], a.entries)
			st.pin.Action = inner.ActionUnpin
			st.warn(compose.Unmet(ipam.ReasonClaimInUse, "%s", rules.ClaimInUse(a.claim.Name, s, winners[0])))
		}
		if st.won {
			winners = append(winners, s)
		}
		all = append(all, st)
	}
	for i := range all {
		if all[i].won && all[i].cause == nil {
			a.follow(&all[i], winners)
		}
		all[i].nameGateway()
	}
	return all
}

// nameGateway adds the Service's Gateway, if it has one, to what the claim and the Service are told.
func (st *answer) nameGateway() {
	if c := st.cause; c != nil {
		st.cause = &compose.Cause{Reason: c.Reason, Tone: c.Tone, Message: gateway.Explain(st.Service.Service, c.Reason, c.Message)}
	}
	if w := st.pin.Warning; w != nil {
		w.Message = gateway.Explain(st.Service.Service, w.Reason, w.Message)
	}
}

func (a *attacher) summarise(all []answer) attachment {
	out := attachment{pins: a.objects(all)}
	var names []string
	for _, st := range all {
		if st.won && a.hasAll(st.Service) {
			out.attached, names = append(out.attached, st.Reference()), append(names, gateway.Title(st.Service.Service))
		}
	}
	winner := slices.IndexFunc(all, func(st answer) bool { return st.won })
	leaver := slices.IndexFunc(a.services, func(s *binding.Service) bool { return a.hasAny(s) || a.pinned(s) })
	switch {
	case len(names) > 0 && a.contract.Spec.Suspended:
		out.cause = compose.Because(compose.Trouble, ipam.ReasonAttached, "The address is on Service %s, but %s. %s", rules.List(names), rules.MessageNoTraffic, suspended(a.contract.Name).Message)
	case len(names) > 0 && a.inConflict():
		out.cause = compose.Because(compose.Trouble, ipam.ReasonAttached, "The address is on Service %s. %s", rules.List(names), conflictMessage)
	case len(names) > 0:
		out.cause = compose.Because(compose.News, ipam.ReasonAttached, "The address is on Service %s.", rules.List(names))
	case len(all) > 0:
		out.cause = all[max(0, winner)].cause
	case leaver >= 0:
		out.cause = a.detaching(a.services[leaver])
		out.cause.Message = gateway.Explain(a.services[leaver].Service, out.cause.Reason, out.cause.Message)
	case a.inConflict():
		out.cause = compose.Unmet(ipam.ReasonAddressInUse, conflictMessage)
	case a.claim.Status.Phase != ipam.ClaimBound:
		out.cause = idle(compose.Quiet)
	default:
		out.cause = idle(compose.News)
	}
	return out
}

const conflictMessage = rules.MessageConflict + " Ask an administrator, who can see which, to take it from that Service."

func (a *attacher) inConflict() bool {
	return slices.ContainsFunc(a.entries, func(e *ipam.IPAddress) bool { return len(e.Status.Offenders) > 0 })
}

func idle(tone compose.Tone) *compose.Cause {
	return compose.Because(tone, ipam.ReasonIdle, "No Service uses the address. To attach one, annotate it with %s and the claim's name.", ipam.AnnotationClaim)
}

func (a *attacher) detaching(s *binding.Service) *compose.Cause {
	if refused := refusedWrite(a.claim, s.Name); refused != nil {
		return refused
	}
	if a.traits.DetachRemedy != "" && a.hasAny(s) {
		return compose.Unmet(ipam.ReasonDetachUnsupported, "Service %q keeps the address without its claim. %s", s.Name, a.traits.DetachRemedy)
	}
	if s.KeepsPinOf(a.claim.Name) {
		return compose.Unmet(ipam.ReasonDetaching,
			"Service %q keeps the address until what it names now can be attached; its events say more. To detach it at once, remove its %s.", s.Name, rules.ToRemove(s))
	}
	return compose.Unmet(ipam.ReasonDetaching, "Service %q is giving up the address.%s", s.Name, rules.Stuck(s))
}

func (a *attacher) newAnswer(s *binding.Service) answer {
	return answer{Service: s, pin: inner.PinSpec{
		Claim: a.claim.Name, ClaimUID: a.claim.UID, Service: s.Name, ServiceUID: s.UID, Claims: s.Claims, Action: inner.ActionLeave,
	}}
}

// warn gives the claim and the Service the same cause.
func (st *answer) warn(c *compose.Cause) {
	st.cause, st.pin.Warning = c, &inner.Warning{Reason: c.Reason, Message: c.Message}
}

func pinKey(service string) string { return "pin-" + service }

// lastPin returns the claim's previous answer to this very Service.
func (a *attacher) lastPin(s *binding.Service) inner.PinSpec {
	if p := compose.SpecOf[inner.PinSpec](a.world.Composed(pinKey(s.Name))); p != nil && p.ServiceUID == s.UID {
		return *p
	}
	return inner.PinSpec{}
}

func (a *attacher) objects(all []answer) []backend.Object {
	out := make([]backend.Object, 0, len(all))
	for _, st := range all {
		out = append(out, backend.Object{
			Key: pinKey(st.Name), APIVersion: inner.APIVersion, Kind: inner.PinKind,
			Metadata: backend.Metadata{Name: inner.PinName(a.claim.Name, st.Name), Namespace: a.claim.Namespace},
			Spec:     st.pin,
		})
	}
	return out
}

func (a *attacher) fit() rules.Fit {
	return rules.Fit{Claim: a.claim, Contract: a.contract, Traits: a.traits}
}

func (a *attacher) shared() bool { return a.claim.Spec.Shared && a.contract.Spec.Can(ipam.CanShare) }

func (a *attacher) hasAny(s *binding.Service) bool { return slices.ContainsFunc(a.entries, s.Has) }

func (a *attacher) hasAll(s *binding.Service) bool {
	return !slices.ContainsFunc(a.entriesFor(s), func(e *ipam.IPAddress) bool { return !s.Has(e) })
}

func (a *attacher) pinned(s *binding.Service) bool {
	return slices.ContainsFunc(a.entries, func(e *ipam.IPAddress) bool { return s.PinnedTo(e.Name) })
}
