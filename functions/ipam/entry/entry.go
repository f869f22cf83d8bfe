// Package entry judges one IPAddress: its phase, who has it, what backs it, and
// what the provider may do with it.
package entry

import (
	"fmt"
	"net/netip"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/compose"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	"ipam.cozystack.io/configuration-ipam/internal/backend/catalog"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
)

// A judge builds the outcome for one entry.
type judge struct {
	entry   *ipam.IPAddress
	ref     *ipam.ClaimReference
	address netip.Addr
	// contract and driver are nil if the class is missing or not in force.
	contract *inner.ContractSpec
	driver   backend.Driver
	users    users
	world    compose.World
	now      time.Time

	out compose.Outcome[ipam.AddressStatus]
}

// A footing is the state of whatever makes the address ours. The zero value is sound.
type footing struct {
	// trouble is set unless the address is ready for use.
	trouble *compose.Cause
	// lost is set if the address is no longer ours.
	lost bool
	// takeable is set if a claim may take the entry in spite of the trouble.
	takeable bool
	// lingering is set while a released address has yet to be given back.
	lingering *compose.Cause
}

// Decide returns what the entry should be and have.
func Decide(e *ipam.IPAddress, w compose.World, now time.Time) compose.Outcome[ipam.AddressStatus] {
	j := &judge{entry: e, ref: e.Spec.ClaimRef, address: binding.AddressOf(e), world: w, now: now}
	if c := w.Contract(e.Spec.ClassName); c != nil {
		if driver, err := catalog.Driver(c.Name, &c.Spec); err == nil {
			j.contract, j.driver = &c.Spec, driver
		}
	}
	j.users = j.findUsers()
	j.recordHistory()

	var cause *compose.Cause
	switch {
	case e.Spec.Unclaimed:
		cause = j.unclaimed()
	case j.ref.Released():
		cause = j.released()
	case j.ref.Held():
		cause = j.held()
	default:
		cause = j.unbound()
	}
	bound := j.out.Status.Phase == ipam.AddressBound
	j.out.Conditions = []compose.Condition{cause.As(ipam.TypeBound, bound), j.conflict(), j.inRange()}
	j.out.Healthy = j.out.Status.Phase != ipam.AddressPending && j.out.Status.Phase != ipam.AddressLost && j.out.Status.Phase != ipam.AddressConflict
	return j.out
}

// footing also composes whatever backs the address. With release set, that is
// given back.
func (j *judge) footing(release bool) footing {
	if trouble := j.unservable(); trouble != nil {
		j.out.KeepRest, j.out.Status.Cloud = true, j.entry.Status.Cloud
		// Not seeing the class is no news of the address.
		f := footing{trouble: trouble, lost: j.contract == nil && j.entry.Status.Phase == ipam.AddressLost}
		// Without its class we cannot give a cloud address back.
		if j.contract == nil && (j.entry.CloudHandle() != "" || !j.address.IsValid()) {
			f.lingering = trouble
		}
		return f
	}
	if cloud, ok := j.driver.(backend.Cloud); ok {
		return j.cloud(cloud, release)
	}
	if holder, ok := j.driver.(backend.Holder); ok && j.contract.Backing == inner.BackingHolder {
		return j.holder(holder)
	}
	if j.contract.Backing == inner.BackingPool && !compose.Confirmed(j.contract).Contains(j.address) {
		return footing{trouble: compose.Because(compose.Passing, ipam.ReasonNotServed,
			"The pool of class %q does not cover the address yet. If this lasts, another class or pool has it: write the entry there.", j.entry.Spec.ClassName)}
	}
	return footing{}
}

// unservable says why the class cannot serve an entry of this shape.
func (j *judge) unservable() *compose.Cause {
	spec := &j.entry.Spec
	because := func(reason ipam.Reason, rest string) *compose.Cause {
		return compose.Because(compose.Trouble, reason, "Class %q %s", spec.ClassName, rest)
	}
	if j.contract == nil {
		return because(ipam.ReasonClassNotFound, "does not exist or is not in force. Create it, or see its Configured condition.")
	}
	adopted, cloud := spec.Source.ProviderRef != nil, j.contract.Backing == inner.BackingCloud
	switch {
	case adopted && !j.contract.Can(ipam.CanAdopt):
		return because(ipam.ReasonAdoptUnsupported, "cannot adopt. Write the entry with spec.address and no spec.source.providerRef.")
	case observed(j.entry).DuplicateOf != "" && (adopted || j.ref == nil || j.ref.PreBound()):
		return compose.Because(compose.Trouble, ipam.ReasonDuplicate, "IPAddress %q is the same address. Delete this entry.", observed(j.entry).DuplicateOf)
	case adopted:
		return nil
	case !cloud && (!j.address.IsValid() || spec.Handle != ""):
		return because(ipam.ReasonInvalidSource, "is not a cloud's. Write the entry with spec.address and no spec.handle.")
	case cloud && spec.Handle == "" && (j.address.IsValid() || !j.contract.Can(ipam.CanAllocate)):
		return because(ipam.ReasonInvalidSource, "cannot allocate this address. Write the entry with spec.source.providerRef to adopt it.")
	default:
		return nil
	}
}

func (j *judge) unclaimed() *compose.Cause {
	j.out.Status.Phase = ipam.AddressUnclaimed
	vacated := j.entry.Status.Observed != nil && len(j.entry.Status.Observed.Services) == 0
	if vacated || j.contract == nil || !iprange.Of(j.contract.Served...).Contains(j.address) {
		j.rule(ipam.ActionDelete)
	} else {
		j.rule(ipam.ActionOffer)
	}
	return compose.Because(compose.Quiet, ipam.ReasonUnclaimed, "A Service got the address straight from the load balancer. The entry goes when the Service gives it up.")
}

func (j *judge) unbound() *compose.Cause {
	f := j.footing(false)
	if f.trouble == nil || f.takeable {
		j.rule(ipam.ActionOffer)
	}
	switch {
	case f.lost:
		j.out.Status.Phase = ipam.AddressLost
		return f.trouble
	case f.trouble != nil && (!f.takeable || len(j.users.offenders) == 0 && !j.ref.PreBound()):
		j.out.Status.Phase = ipam.AddressPending
		return f.trouble
	case j.ref.PreBound():
		j.out.Status.Phase = ipam.AddressAvailable
		return compose.Because(compose.Quiet, ipam.ReasonPreBound, "Only claim %s can take the address.", j.out.Status.Claim)
	default:
		j.out.Status.Phase = ipam.AddressAvailable
		return compose.Because(compose.Quiet, ipam.ReasonAvailable, "Any claim of the class can take the address.")
	}
}

func (j *judge) held() *compose.Cause {
	f := j.footing(false)
	was := j.entry.Status.Phase
	confirming := j.contract != nil && j.contract.Backing != inner.BackingPool || j.contract == nil && was == ipam.AddressPending
	wasBound := (was == ipam.AddressBound || was == ipam.AddressConflict) && j.entry.Status.BoundSince != nil
	j.out.Status.Phase = ipam.AddressBound
	switch {
	case f.lost:
		if j.contract != nil && j.unconfirmed() {
			j.rule(ipam.ActionAbandon)
		}
		j.out.Status.Phase = ipam.AddressLost
		return f.trouble
	case f.trouble != nil && f.takeable && len(j.users.offenders) > 0 && j.unconfirmed():
		// A plain Service won the race for the address. That is no conflict.
		j.rule(ipam.ActionAbandon)
		j.out.Status.Phase, j.users.offenders = ipam.AddressPending, nil
		return f.trouble
	case f.trouble != nil:
		if !wasBound && (confirming && f.trouble.Reason != ipam.ReasonLetGo || !j.address.IsValid()) {
			j.out.Status.Phase = ipam.AddressPending
		}
		return f.trouble
	}
	if confirming {
		j.rule(ipam.ActionConfirm)
	}
	switch {
	case j.letGo():
		return letGone()
	case observed(j.entry).ClaimMissing:
		return compose.Because(compose.Trouble, ipam.ReasonClaimMissing,
			"Claim %s is missing, and the address is kept for it. Restore the claim, or annotate this entry with %s=true and clear spec.claimRef.", j.out.Status.Claim, ipam.AnnotationForce)
	default:
		return compose.Because(compose.Quiet, ipam.ReasonBound, "Claim %s holds the address.", j.out.Status.Claim)
	}
}

// unconfirmed reports whether the claim has yet to show the address.
func (j *judge) unconfirmed() bool {
	claim := j.world.Claim(j.ref.Namespace, j.ref.Name)
	if claim == nil {
		return false
	}
	note := binding.NoteOf(claim)
	return note.Token == j.ref.Token && note.State != binding.Bound
}

func (j *judge) rule(action ipam.Action) {
	if j.out.Status.Verdict == nil {
		j.out.Status.Verdict = &ipam.Verdict{Action: action, Generation: j.entry.Generation}
	}
}

func (j *judge) letGo() bool { return j.entry.Annotations[ipam.AnnotationLetGo] == "true" }

func letGone() *compose.Cause {
	return compose.Because(compose.News, ipam.ReasonLetGo, "Nothing of ours keeps the address at the load balancer. Remove annotation %s to have it kept again.", ipam.AnnotationLetGo)
}

func (j *judge) inRange() compose.Condition {
	ranged := j.contract != nil && (j.contract.Backing == inner.BackingPool || j.contract.Backing == inner.BackingHolder)
	if ranged && j.address.IsValid() && !iprange.Of(j.contract.Ranges...).Contains(j.address) {
		return compose.Because(compose.News, ipam.ReasonOutOfRange,
			"The address lies outside the ranges of class %q. It is kept for as long as this entry exists.", j.entry.Spec.ClassName).As(ipam.TypeInRange, false)
	}
	return compose.Because(compose.Quiet, ipam.ReasonInRange, "").As(ipam.TypeInRange, true)
}

// recordHistory carries forward what billing needs.
func (j *judge) recordHistory() {
	s, before := &j.out.Status, &j.entry.Status
	s.LastHolder = before.LastHolder
	if j.ref != nil {
		s.Claim = fmt.Sprintf("%s/%s", j.ref.Namespace, j.ref.Name)
	}
	if len(j.users.rightful) > 0 {
		s.AssociatedTo = new(j.users.rightful[0].Reference())
	}
	if j.ref.Released() {
		s.ReleasedSince = j.ref.ReleasedAt
	}
	if j.ref == nil || j.ref.PreBound() || j.ref.Abandoned {
		return
	}

	if s.LastHolder == nil || !j.ref.Names(s.LastHolder.Namespace, s.LastHolder.Name) {
		s.LastHolder = &ipam.LastHolder{Namespace: j.ref.Namespace, Name: j.ref.Name}
	}
	if !j.ref.Held() {
		return
	}
	if s.BoundSince = j.ref.BoundAt; s.BoundSince == nil {
		s.BoundSince = &j.entry.CreationTimestamp
	}
	switch {
	case len(j.users.rightful) > 0:
		user := j.users.rightful[0]
		s.LastHolder = &ipam.LastHolder{Namespace: j.ref.Namespace, Name: j.ref.Name, Service: user.Name, ServiceUID: user.UID}
	case before.IdleSince != nil && !before.IdleSince.Before(s.BoundSince):
		s.IdleSince = before.IdleSince
	case before.AssociatedTo != nil:
		s.IdleSince = new(metav1.NewTime(j.now).Rfc3339Copy())
	case s.BoundSince.Before(&j.entry.CreationTimestamp):
		// A restored entry cannot know how long it has been idle.
		s.IdleSince = &j.entry.CreationTimestamp
	default:
		s.IdleSince = s.BoundSince
	}
}

// until returns how long it is until the address has been without a rightful
// user for d, and asks for another pass then.
func (j *judge) until(d time.Duration) time.Duration {
	since := j.out.Status.IdleSince
	if j.ref.Released() {
		since = j.ref.ReleasedAt
	}
	if since == nil || !since.Add(d).After(j.now) {
		return 0
	}
	left := since.Add(d).Sub(j.now)
	j.out.RecheckIn(left)
	return left
}

func observed(e *ipam.IPAddress) ipam.AddressObservation {
	if e.Status.Observed == nil {
		return ipam.AddressObservation{}
	}
	return *e.Status.Observed
}
