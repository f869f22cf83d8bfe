package claim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/compose"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	"ipam.cozystack.io/configuration-ipam/internal/backend/catalog"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
)

// cloudAttachTimeout is how long a cloud may take to report a new load balancer's
// address as in use, or an old one's as free. Older cloud providers ignore the poll
// interval that we ask for, and look every ten minutes.
const cloudAttachTimeout = 15 * time.Minute

// try computes a Service's pin, given the Services that have won before it.
func (a *attacher) try(st *answer, winners []*binding.Service) {
	refusal := cmp.Or(a.fit().Misfit(st.Service), a.fit().Clash(st.Service, winners))
	if refusal != nil {
		a.refuse(st, refusal)
		return
	}
	addresses := grantOf(a.entriesFor(st.Service))
	if len(st.Claims) > 1 {
		// A claim stays the Service's while the others on the list catch up.
		st.won = true
		if a.obstacle(st.Service, append(winners, st.Service)) == nil || a.pinned(st.Service) {
			st.pin.Grant = &inner.Grant{ClassName: a.contract.Name, Addresses: addresses}
		}
		if addresses, refusal = a.joint(st.Service); refusal != nil {
			a.refuse(st, refusal)
			return
		}
	}

	request := backend.PinRequest{Service: st.Service, SharingKey: a.sharingKey(st.Service, winners)}
	var entries []string
	request.Addresses, entries = forDriver(addresses)
	annotations, refusal := a.driver.Pin(request)
	if refusal != nil {
		a.refuse(st, refusal)
		return
	}
	st.won = true
	st.pin.Action, st.pin.Entries, st.pin.Shared = inner.ActionPin, entries, a.shared()
	st.pin.Annotations, st.pin.Labels = annotations, map[string]string{ipam.LabelClass: a.contract.Name}
	st.pin.Families, st.pin.PinRules = st.Families(), a.pinRules(st.Service, annotations)
	a.prepareDualStack(st, request)
}

// forDriver returns granted addresses as a driver takes them, and their entries.
func forDriver(granted []inner.GrantedAddress) (addresses []backend.Address, entries []string) {
	for _, g := range granted {
		ip, _ := iprange.ParseAddr(g.Address)
		addresses, entries = append(addresses, backend.Address{IP: ip, Handle: g.Handle}), append(entries, g.Entry)
	}
	return addresses, entries
}

// pinRules returns what has to be known of a pin for as long as it is on the Service.
func (a *attacher) pinRules(s *binding.Service, ours map[string]string) inner.PinRules {
	out := inner.PinRules{FixedFamilies: a.fit().ExactFamilies(), SingleStack: a.fit().AddsFamily(s)}
	for key, value := range a.traits.Park {
		// A hand-written pin becomes ours if its author removes it.
		if _, byHand := s.ByHand(key); byHand || ours[key] != "" {
			out.Park = labels.Merge(out.Park, map[string]string{key: value})
		}
	}
	for _, b := range catalog.All() {
		for _, key := range slices.Concat(b.Keys.Pin, b.Keys.Share) {
			if _, byHand := s.ByHand(key); byHand && b.Provisioner() == a.contract.Spec.Provisioner && ours[key] == "" {
				out.Borrowed = append(out.Borrowed, key)
			}
		}
	}
	return out
}

// refuse takes the address from a Service that has it only if the Service could
// otherwise be given another claim's.
func (a *attacher) refuse(st *answer, r *backend.Refusal) {
	st.pin.Action = inner.ActionUnpin
	if a.hasAny(st.Service) {
		st.pin.Action, st.won = inner.ActionLeave, true
	}
	// Admission denies this edit. In an existing pool, placeholders guard the others' addresses.
	// Only a load balancer that needs parking is known to choose for a pinned Service.
	if st.PrefersDualStack() && a.fit().AddsFamily(st.Service) && len(a.traits.Park) > 0 && a.contract.Spec.Backing == inner.BackingPool {
		st.pin.Action = inner.ActionUnpin
	}
	if r.Reason == ipam.ReasonListIncomplete {
		// The other claims' grants may only be late. The provider removes a pin
		// whose entries are really gone.
		st.pin.Action = inner.ActionLeave
	}
	st.pin.Warning = &inner.Warning{Reason: r.Reason, Message: r.Message}
	st.cause = compose.Unmet(r.Reason, "Service %q cannot have the address: %s.", st.Name, cmp.Or(r.Summary, r.Message))
}

func grantOf(entries []*ipam.IPAddress) []inner.GrantedAddress {
	out := make([]inner.GrantedAddress, len(entries))
	for i, e := range entries {
		out[i] = inner.GrantedAddress{Entry: e.Name, Address: binding.AddressOf(e).String(), Handle: e.CloudHandle()}
	}
	return out
}

// joint gathers the addresses of all the claims that a Service names. Each
// claim computes the same pin from them, and so can say what is wrong with it.
func (a *attacher) joint(s *binding.Service) (addresses []inner.GrantedAddress, refusal *backend.Refusal) {
	for _, name := range s.Claims {
		if name == a.claim.Name {
			addresses = append(addresses, grantOf(a.entriesFor(s))...)
			continue
		}
		switch p := a.world.Pin(s.Namespace, inner.PinName(name, s.Name)); {
		case p == nil || p.Spec.Grant == nil || p.Spec.ServiceUID != s.UID:
			refusal = cmp.Or(refusal, backend.Refuse(ipam.ReasonListIncomplete, "claim %q, which the Service also names, is missing, not bound or on another Service: create it, or see its conditions", name))
		case p.Spec.Grant.ClassName != a.contract.Name:
			refusal = cmp.Or(refusal, backend.Refuse(ipam.ReasonListIncomplete, "the claims that the Service names are of different classes: name claims of one class"))
		default:
			addresses = append(addresses, p.Spec.Grant.Addresses...)
		}
	}
	return addresses, refusal
}

// sharingKey keeps the key that the first winner has, since changing it would
// cost one of the sharers the address.
func (a *attacher) sharingKey(s *binding.Service, winners []*binding.Service) string {
	first := s
	if len(winners) > 0 {
		first = winners[0]
	}
	have := a.traits.TermsOf(first.Service).Key
	if a.isLastClaimsKey(first, have) {
		have = ""
	}
	if a.shared() || a.contract.Spec.Backing == inner.BackingPlaceholder {
		return cmp.Or(have, binding.SharingKey(a.claim.Namespace, a.claim.Name))
	}
	if slices.ContainsFunc(a.services, func(o *binding.Service) bool { return o != s && a.hasAny(o) }) && a.hasAny(s) {
		return have
	}
	return ""
}

// isLastClaimsKey reports whether a Service's sharing key is the one that we made for a claim that it is
// leaving. With that key, a load balancer that starts could let it take the address from the placeholder.
func (a *attacher) isLastClaimsKey(s *binding.Service, key string) bool {
	if _, byHand := backend.FirstByHand(s, a.traits.SharingAnnotation); byHand != "" || !strings.HasPrefix(key, binding.SharingKey(s.Namespace, "")) {
		return false
	}
	if s.Pinned.Parked() {
		return !a.hasAny(s)
	}
	stillNamed := func(claim string) bool { return s.Names(s.Namespace, claim) }
	return !a.pinned(s) && !slices.ContainsFunc(s.Pinned.Claims, stillNamed)
}

// follow says how far a winner has come, and holds its pin back while another
// Service has the address.
func (a *attacher) follow(st *answer, winners []*binding.Service) {
	if a.hasAll(st.Service) {
		return
	}
	if obstacle := a.obstacle(st.Service, winners); obstacle != nil {
		if st.cause = obstacle; obstacle.Tone == compose.Trouble {
			st.warn(obstacle)
		}
		// A load balancer that refuses a pin may never try it again.
		if st.pin.Blocked = a.pinned(st.Service); !st.pin.Blocked {
			st.holdBack()
			st.pin.Waiting = true
		}
		return
	}
	switch {
	case st.Spec.Type != corev1.ServiceTypeLoadBalancer:
		a.instruct(st, ipam.ReasonNotLoadBalancer, fmt.Sprintf("Service %q is of type %s, and only a LoadBalancer gets the address.", st.Name, cmp.Or(st.Spec.Type, corev1.ServiceTypeClusterIP)), "")
	case a.tooLate(st.Service):
		a.instruct(st, ipam.ReasonRecreateRequired, fmt.Sprintf("Service %q has a load balancer that was made without the address, and cannot take it.", st.Name), a.traits.AttachRemedy)
		if a.traits.HostnameOnly && !a.pinned(st.Service) {
			// The pin could not give it the address, and could move it or stop its updates.
			st.holdBack()
		}
	case a.overwritten(st.Service) != nil:
		st.warn(a.overwritten(st.Service))
	default:
		st.cause = a.attaching(st.Service)
	}
}

// holdBack keeps a winner's pin from being written.
func (st *answer) holdBack() {
	st.pin.Action, st.pin.Entries, st.pin.Annotations, st.pin.Labels, st.pin.PinRules = inner.ActionLeave, nil, nil, nil, inner.PinRules{}
}

// instruct tells a tenant how a Service becomes a LoadBalancer that has its pin from the
// start, after a first step if there is one. Steps that name the backend stay off the claim.
func (a *attacher) instruct(st *answer, reason ipam.Reason, problem, first string) {
	// The API server drops the class when the type changes, and takes one only with that change.
	class := cmp.Or(a.traits.LoadBalancerClass, ptr.Deref(st.Spec.LoadBalancerClass, ""), a.traits.UsualClass)
	steps := "set spec.type to LoadBalancer"
	if class != "" {
		steps += " and, in the same edit, spec.loadBalancerClass to " + class
	}
	if first == "" {
		st.warn(compose.Unmet(reason, "%s To attach it, %s.", problem, steps))
	} else {
		st.warn(compose.Unmet(reason, "%s %s Once it has the label %s, %s.", problem, first, ipam.LabelClass, steps))
	}
	if class != "" || first != "" {
		st.cause = compose.Unmet(reason, "%s For the steps, run: kubectl events --for service/%s -n %s", problem, st.Name, st.Namespace)
	}
}

// obstacle says who, other than the winners, has the address or its pin.
func (a *attacher) obstacle(s *binding.Service, winners []*binding.Service) *compose.Cause {
	for _, o := range a.services {
		if !slices.Contains(winners, o) && (a.hasAny(o) || a.pinned(o)) {
			return a.detaching(o)
		}
	}
	inUse := compose.Unmet(ipam.ReasonAddressInUse,
		"Something else still has the address. Service %q gets it once it is free. Ask an administrator, who can see what has it, to free it.", s.Name)
	leaving := compose.Unmet(ipam.ReasonDetaching, "Another Service is giving up the address. Service %q gets it then.", s.Name)
	for _, e := range a.entriesFor(s) {
		if len(e.Status.Offenders) > 0 {
			return inUse
		}
		if e.Status.Observed != nil && slices.ContainsFunc(e.Status.Observed.Services, a.unknownUser) {
			// Usually a Service that has just gone, which the entry has yet to forget.
			return leaving
		}
		// Were it pinned now, we would take this use of the address for its own.
		if a.traits.HostnameOnly && e.InUseAtCloud() && !a.pinned(s) && !slices.Contains(a.driver.Requested(s), e.CloudHandle()) {
			if a.justLeft(e) {
				return leaving
			}
			return inUse
		}
	}
	return nil
}

// justLeft reports whether the cloud may still be removing the load balancer of the
// entry's last Service.
func (a *attacher) justLeft(e *ipam.IPAddress) bool {
	last, since := e.Status.LastHolder, e.Status.IdleSince
	return last != nil && last.Service != "" && since != nil && a.now.Sub(since.Time) < cloudAttachTimeout
}

func (a *attacher) unknownUser(ref ipam.ServiceReference) bool {
	return !slices.ContainsFunc(a.services, func(s *binding.Service) bool { return s.Namespace == ref.Namespace && s.Name == ref.Name })
}

// tooLate reports whether the Service got its load balancer before our pin, on
// a backend that reads the pin only once.
func (a *attacher) tooLate(s *binding.Service) bool {
	last := a.lastPin(s).Warning
	replacer, replaces := a.driver.(backend.Replacer)
	switch {
	case a.traits.AttachRemedy == "", !s.Balanced():
		// The backend follows a new pin, or has yet to read any.
		return false
	case !a.traits.HostnameOnly:
		// The Service's status shows an address, and it is not the claim's.
		return true
	case !a.pinned(s):
		// Unless the Service has a pin of its own, the load balancer was made with none.
		return len(a.driver.Requested(s)) == 0 && (!replaces || !replacer.MayReplace(s))
	case last != nil && last.Reason == ipam.ReasonRecreateRequired:
		// The wait below has ended before.
		return true
	default:
		// It may have been made with the pin. Only the cloud can tell, and it takes a while.
		return compose.Age(a.claim.Status.Conditions, ipam.TypeAttached, ipam.ReasonAttaching, a.now) > cloudAttachTimeout
	}
}
