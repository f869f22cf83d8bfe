package allocate

import (
	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
	"ipam.cozystack.io/configuration-ipam/internal/rules"
	"ipam.cozystack.io/configuration-ipam/providers/ipam/view"
)

// Offer is Proposal.
//
// Deprecated: Use Proposal.
type Offer = Proposal

// Spare reports whether any claim may be given the entry.
//
// Deprecated: Plan applies this rule.
func Spare(v *view.View, e *ipam.IPAddress, allocatable iprange.Set) bool {
	return rules.Spare(v, e, rules.SupplyOf(&inner.ContractSpec{Allocatable: allocatable.Strings()}, v.InCluster()))
}

// OriginOf says what an entry is while no claim holds it.
//
// Deprecated: Read the Origin of a Pick.
func OriginOf(e *ipam.IPAddress) ipam.Origin { return rules.OriginOf(e) }

// DuplicateOf names the entry with a better right to the same address.
//
// Deprecated: Read the entry's status.observed.duplicateOf.
func DuplicateOf(v *view.View, e *ipam.IPAddress) string { return rules.DuplicateOf(v, e) }
