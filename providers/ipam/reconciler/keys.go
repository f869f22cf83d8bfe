package reconciler

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/view"
)

// pinRetry is about as long as the write of a rival's pin takes.
const pinRetry = 50 * time.Millisecond

// syncKeys makes our keys on the Service what its pin says. With no pin to go
// by, they stay unless they are known to be wrong.
func (r *Reconciler) syncKeys(ctx context.Context, s *binding.Service) error {
	lead := r.leadPin(s)
	if lead.Action == inner.ActionPin && !lead.Shared {
		// mayPin cannot see a rival whose pin is still being written.
		claim := view.Key(s.Namespace, lead.Claim)
		if _, busy := r.pinning.LoadOrStore(claim, true); busy {
			r.Wake(view.Work{Kind: view.ServiceWork, Key: view.KeyOf(s)}, pinRetry)
			return nil
		}
		defer r.pinning.Delete(claim)
	}
	switch {
	case lead.Action == inner.ActionPin && (!r.mayPin(s, &lead) || r.backingOff(s)):
		lead.Action = inner.ActionLeave
	case lead.Action == inner.ActionUnpin && s.KeepsOldPin() && (s.Spec.Type == corev1.ServiceTypeLoadBalancer || !slices.Contains(s.Pinned.Claims, lead.Claim)):
		// A request that is turned away costs no pin, except one that its own claim
		// takes from a Service that cannot use it.
		lead.Action = inner.ActionLeave
	}
	if lead.Action == inner.ActionUnpin && len(s.Pinned.Entries) > 0 {
		if stands, err := r.unpinStands(ctx, s); !stands {
			return err
		}
	}
	if lead.Action == inner.ActionLeave {
		outdated, err := r.outdated(ctx, s)
		if err != nil {
			return err
		}
		if outdated {
			lead.Action = inner.ActionUnpin
		}
	}

	next := r.rewrite(s, &lead)
	if maps.Equal(next.Annotations, s.Annotations) && maps.Equal(next.Labels, s.Labels) {
		return nil
	}
	written, err := patch(ctx, r, s.Service, func(s *corev1.Service) { s.Annotations, s.Labels = next.Annotations, next.Labels })
	if err == nil {
		r.recordKeys(binding.ReadService(written))
	}
	return err
}

// leadPin returns the answer of the first claim that the Service names, which is
// the one that is carried out.
func (r *Reconciler) leadPin(s *binding.Service) inner.PinSpec {
	if p := r.findLeadPin(s); p != nil {
		return p.Spec
	}
	return inner.PinSpec{Action: inner.ActionLeave}
}

func (r *Reconciler) findLeadPin(s *binding.Service) *inner.ServicePin {
	for _, p := range r.View.Pins(view.KeyOf(s)) {
		if r.current(p, s) && p.Spec.Claim == s.Claims[0] {
			return p
		}
	}
	return nil
}

// unpinStands reads the Service's lead pin past the view, which may show the Service as
// another replica has pinned it by a later answer.
func (r *Reconciler) unpinStands(ctx context.Context, s *binding.Service) (bool, error) {
	p := r.findLeadPin(s)
	if p == nil {
		return false, nil
	}
	live := &inner.ServicePin{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name}}
	err := r.read(ctx, live, p)
	return err == nil && live.Spec.Action == inner.ActionUnpin, ignoreGone(err)
}

// mayPin checks a pin against the ledger. A pin is derived from caches, and
// must not put an address on a Service that has no right to it now.
func (r *Reconciler) mayPin(s *binding.Service, pin *inner.PinSpec) bool {
	if pin.Families != "" && pin.Families != s.Families() {
		return false
	}
	// The pin leaves out what was written by hand, so it would remove what has since become ours.
	for _, key := range pin.Borrowed {
		if _, byHand := s.ByHand(key); !byHand {
			return false
		}
	}
	for _, name := range pin.Entries {
		e := r.View.Entry(name)
		if e == nil || !e.Spec.ClaimRef.Held() || !s.Names(e.Spec.ClaimRef.Namespace, e.Spec.ClaimRef.Name) {
			return false
		}
		c := r.View.Claim(view.Key(s.Namespace, e.Spec.ClaimRef.Name))
		if c == nil || c.DeletionTimestamp != nil || !c.Binding.Holds(c.IPAddressClaim, e) {
			return false
		}
		rival := func(o *binding.Service) bool { return o.UID != s.UID && o.PinnedTo(name) }
		if !pin.Shared && !s.PinnedTo(name) && slices.ContainsFunc(r.View.ServicesPinnedTo(name), rival) {
			return false
		}
	}
	return len(pin.Entries) > 0
}

// outdated reports whether our keys are known to be wrong. A claim or an entry
// that is merely missing does not make them so, and neither does a request for
// another claim that has not been met.
func (r *Reconciler) outdated(ctx context.Context, s *binding.Service) (bool, error) {
	switch {
	case len(s.Pinned.Entries) == 0:
		return s.Pinned.Parked(), nil
	case !s.AsksForClaim() || s.KeepsOldPin() && r.swapping(s):
		return true, nil
	}
	for _, name := range s.Pinned.Claims {
		if c := r.View.Claim(view.Key(s.Namespace, name)); c != nil && c.DeletionTimestamp != nil && meta.FinalizerExists(c, ipam.FinalizerRelease) {
			live, err := r.liveClaim(ctx, c)
			if live != nil || err != nil {
				return live != nil, err
			}
		}
	}
	foreign := func(e *ipam.IPAddress) bool {
		if e == nil {
			return false
		}
		ref := e.Spec.ClaimRef
		return ref == nil || ref.Released() || ref.Namespace != s.Namespace || !slices.Contains(s.Pinned.Claims, ref.Name)
	}
	for _, name := range s.Pinned.Entries {
		if foreign(r.View.Entry(name)) {
			if e, err := r.liveEntry(ctx, name); e == nil || foreign(e) {
				return err == nil, err
			}
		}
	}
	return false, nil
}

// swapping reports whether the Service is in a ring of Services that each wait
// for the next one's address. One of them has to let go first.
func (r *Reconciler) swapping(s *binding.Service) bool {
	seen := map[string]bool{}
	for queue := []*binding.Service{s}; len(queue) > 0; queue = queue[1:] {
		waiter := queue[0]
		if seen[waiter.Name] || !r.leadPin(waiter).Waiting {
			continue
		}
		seen[waiter.Name] = true
		for _, c := range r.claimsOf(waiter) {
			for _, o := range r.servicesOf(c) {
				if !waiter.Names(c.Namespace, c.Name) || o.Names(c.Namespace, c.Name) {
					continue
				}
				if o.UID == s.UID {
					return true
				}
				queue = append(queue, o)
			}
		}
	}
	return false
}

// rewrite returns the Service's annotations and labels after the pin's action.
func (r *Reconciler) rewrite(s *binding.Service, pin *inner.PinSpec) *corev1.Service {
	next := &corev1.Service{}
	next.Annotations, next.Labels = maps.Clone(s.Annotations), maps.Clone(s.Labels)

	if gate, gated := s.Annotations[ipam.AnnotationGate]; gated && (pin.Action == inner.ActionPin || !s.AsksForClaim()) {
		if s.Annotations[gate] == ipam.GateValue {
			meta.RemoveAnnotations(next, gate)
		}
		meta.RemoveAnnotations(next, ipam.AnnotationGate)
	}

	pinned := s.Pinned
	switch {
	case pin.Action == inner.ActionLeave:
	case pin.Action == inner.ActionUnpin && r.mustPark(s):
		meta.AddAnnotations(next, pinned.Parking())
		pinned.Claims, pinned.Entries, pinned.DualStackPin = nil, nil, ""
	default:
		meta.RemoveAnnotations(next, pinned.Annotations...)
		meta.RemoveLabels(next, pinned.Labels...)
		pinned = binding.Pinned{}
	}
	if pin.Action == inner.ActionPin {
		meta.AddAnnotations(next, maps.Clone(pin.Annotations))
		meta.AddLabels(next, maps.Clone(pin.Labels))
		pinned = binding.Pinned{
			Claims: pin.Claims, Entries: pin.Entries, Blocked: pin.Blocked, PinRules: pin.PinRules,
			Annotations: slices.Sorted(maps.Keys(pin.Annotations)), Labels: slices.Sorted(maps.Keys(pin.Labels)),
		}
	}
	pinned.Leaving = slices.DeleteFunc(r.stillHas(s), func(name string) bool { return slices.Contains(pinned.Entries, name) })

	// The pinned annotation now lists the keys that admission restored as ours.
	meta.RemoveAnnotations(next, ipam.AnnotationRestored)
	if pinned.Empty() {
		meta.RemoveAnnotations(next, ipam.AnnotationPinned)
	} else {
		meta.AddAnnotations(next, map[string]string{ipam.AnnotationPinned: pinned.String()})
	}
	return next
}

// stillHas returns the pinned annotation's entries whose addresses the Service has.
func (r *Reconciler) stillHas(s *binding.Service) []string {
	return slices.DeleteFunc(slices.Concat(s.Pinned.Entries, s.Pinned.Leaving), func(name string) bool {
		e := r.View.Entry(name)
		return e == nil || e.Spec.Unclaimed || !s.Has(e)
	})
}

// mustPark reports whether the load balancer has yet to take a reserved address
// from a Service that is being unpinned. With no pin it would choose another, and
// one that has just started may choose before it has read who has which.
func (r *Reconciler) mustPark(s *binding.Service) bool {
	return len(s.Pinned.Parking()) > 0 && slices.ContainsFunc(r.stillHas(s), func(name string) bool {
		e := r.View.Entry(name)
		return e != nil && !binding.LettingGo(e) && slices.Contains(binding.Ingress(s.Service), binding.AddressOf(e))
	})
}
