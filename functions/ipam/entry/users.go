package entry

import (
	"slices"
	"time"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/functions/ipam/compose"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
)

// detachGrace is how long a Service that pins the address by hand may take to
// lose it after a detach.
const detachGrace = 10 * time.Second

// users sorts the Services that have an entry's address or its pin.
type users struct {
	// rightful have the address and name its claim.
	rightful []*binding.Service
	// arriving name its claim and carry the pin, and do not have it yet.
	arriving []*binding.Service
	// leaving were pinned by us and have yet to give the address up.
	leaving []*binding.Service
	// offenders have it with none of that behind them.
	offenders []*binding.Service
}

func (u *users) anyHas() bool { return len(u.rightful)+len(u.leaving)+len(u.offenders) > 0 }

func (j *judge) findUsers() users {
	var u users
	for _, ref := range observed(j.entry).Services {
		s := j.world.Service(ref.Namespace, ref.Name)
		if s == nil {
			continue
		}
		entitled := s.Entitled(j.entry)
		switch has := s.Has(j.entry); {
		case has && (entitled || j.entry.Spec.Unclaimed):
			u.rightful = append(u.rightful, s)
		case entitled && s.Pinned(j.entry.Name):
			u.arriving = append(u.arriving, s)
		case has && j.wasOurs(s):
			u.leaving = append(u.leaving, s)
		case has:
			u.offenders = append(u.offenders, s)
		}
	}
	return u
}

// wasOurs reports whether the Service got the address through the entry's claim.
func (j *judge) wasOurs(s *binding.Service) bool {
	if j.letGo() {
		return true
	}
	last := j.entry.Status.LastHolder
	// The UID covers a Service that was replaced whole, stamp and all.
	if last != nil && last.ServiceUID != "" && last.ServiceUID == s.UID {
		return true
	}
	neighbour := j.ref != nil && j.ref.Namespace == s.Namespace || last != nil && last.Namespace == s.Namespace
	return neighbour && (s.Pinned(j.entry.Name) || s.Leaving(j.entry.Name))
}

// clings reports whether a leaving Service asks for the address by hand, and so
// will not leave.
func (j *judge) clings(s *binding.Service) bool {
	if j.letGo() || s.Pinned(j.entry.Name) {
		return false
	}
	byHand := s.Holds(j.address) && !slices.Contains(binding.Ingress(s.Service), j.address)
	if j.driver != nil {
		asked := j.driver.Requested(s)
		byHand = byHand || slices.Contains(asked, j.address.String()) || slices.Contains(asked, j.entry.CloudHandle())
	}
	return byHand && j.until(detachGrace) == 0
}

// conflict also moves the entry to that phase. The binding stays as it is.
func (j *judge) conflict() compose.Condition {
	offenders := slices.Clone(j.users.offenders)
	for _, s := range j.users.leaving {
		if j.clings(s) {
			offenders = append(offenders, s)
		}
	}
	// Our cache may hold a Service from before it named the claim, so only the
	// provider's live read starts a conflict.
	confirmed := slices.Concat(observed(j.entry).Unentitled, j.entry.Status.Offenders)
	offenders = slices.DeleteFunc(offenders, func(s *binding.Service) bool { return !slices.Contains(confirmed, s.Identity()) })
	if len(offenders) == 0 || j.out.Status.Phase == ipam.AddressLost {
		return compose.Because(compose.Quiet, ipam.ReasonNoConflict, "").As(ipam.TypeConflict, false)
	}
	names := make([]string, len(offenders))
	for i, s := range offenders {
		names[i] = s.Namespace + "/" + s.Name
		j.out.Status.Offenders = append(j.out.Status.Offenders, s.Identity())
	}
	j.out.Status.Phase = ipam.AddressConflict
	return compose.Because(compose.Trouble, ipam.ReasonConflict,
		"Service %s has the address without its claim. Remove the Service's own pin or external IP, or delete it.", compose.List(names)).As(ipam.TypeConflict, true)
}
