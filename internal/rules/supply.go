package rules

import (
	"net/netip"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
)

// A Supply is what a class's ranges hand out: the contract's allocatable addresses,
// less the harmful ones.
type Supply struct {
	Harms Harms
	// Span also has the addresses that avoidBuggyIPs skips. Taking those out would
	// cut a wide range into too many.
	Span iprange.Set
}

// SupplyOf returns a class's supply.
func SupplyOf(c *inner.ContractSpec, inCluster HarmSets) Supply {
	s := Supply{Harms: HarmsOf(c, inCluster), Span: iprange.Of(c.Allocatable...)}
	for _, set := range s.Harms.sets {
		s.Span = s.Span.Minus(set)
	}
	return s
}

// Within returns the part of the supply that lies in a set.
func (s Supply) Within(set iprange.Set) Supply {
	s.Span = s.Span.Intersect(set)
	return s
}

// Contains reports whether the ranges hand an address out.
func (s Supply) Contains(a netip.Addr) bool {
	return s.Span.Contains(a) && (!s.Harms.avoidBuggy || !iprange.Buggy(a))
}

// Count returns the number of addresses, up to iprange.MaxCount.
func (s Supply) Count() int64 {
	if all := s.Span.Count(); all < iprange.MaxCount {
		return all - s.buggy()
	}
	return iprange.MaxCount
}

func (s Supply) buggy() int64 {
	if !s.Harms.avoidBuggy {
		return 0
	}
	return s.Span.CountBuggy()
}

// Skipped returns what the supply leaves out of a class's ranges because it is harmful.
func (s Supply) Skipped(c *inner.ContractSpec) []ipam.Skipped {
	skipped := s.Harms.sets.List(iprange.Of(c.Ranges...))
	if n := s.buggy(); n > 0 {
		skipped = append(skipped, ipam.Skipped{Reason: ipam.HarmBuggy, Count: n})
	}
	return skipped
}
