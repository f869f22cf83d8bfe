// Package iprange reads, writes and counts sets of addresses. Work grows with
// the number of ranges, never with the number of addresses.
package iprange

import (
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"strings"

	"go4.org/netipx"
)

// MaxCount is where counts saturate: the largest integer that survives the
// float64 of a function's response.
const MaxCount = 1<<53 - 1

// Errors that Parse wraps.
var (
	ErrSyntax   = errors.New("write one CIDR (203.0.113.0/24), one range with a plain dash (203.0.113.10-203.0.113.20) or one address, with no leading zeros")
	ErrHostBits = errors.New("it has host bits set")
	ErrOrder    = errors.New("its first address is above its last: swap them")
	ErrFamilies = errors.New("it mixes IPv4 and IPv6: write one range for each")
)

// A Block is one item of an address list.
type Block struct {
	// Range is all that the item spans.
	Range netipx.IPRange
	// Usable leaves out the network and broadcast address of an IPv4 CIDR, and the
	// subnet-router anycast address of an IPv6 one.
	Usable netipx.IPRange
}

// Parse reads a CIDR, a first-last range or a single address.
func Parse(text string) (Block, error) {
	b, err := parse(strings.TrimSpace(text))
	if err != nil {
		return Block{}, fmt.Errorf("cannot read %q: %w", text, err)
	}
	return b, nil
}

func parse(text string) (Block, error) {
	if strings.Contains(text, "/") {
		return parseCIDR(text)
	}
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	from, okFrom := ParseAddr(first)
	to, okTo := ParseAddr(last)
	switch {
	case !okFrom || !okTo:
		return Block{}, ErrSyntax
	case from.Is4() != to.Is4():
		return Block{}, ErrFamilies
	case to.Less(from):
		return Block{}, ErrOrder
	}
	r := netipx.IPRangeFrom(from, to)
	return Block{Range: r, Usable: r}, nil
}

func parseCIDR(text string) (Block, error) {
	p, err := netip.ParsePrefix(text)
	if err != nil || p.Addr().Is4In6() {
		return Block{}, ErrSyntax
	}
	// 10.0.0.5/24 may mean one address or 254, and guessing wrong hands out
	// addresses that are someone else's.
	if p != p.Masked() {
		return Block{}, fmt.Errorf("%w: write %s for the whole block, or %s for the one address", ErrHostBits, p.Masked(), p.Addr())
	}
	r := netipx.RangeOfPrefix(p)
	switch {
	case p.Addr().BitLen()-p.Bits() <= 1:
		// A point-to-point link reserves neither of its addresses (RFC 3021, RFC 6164).
		return Block{Range: r, Usable: r}, nil
	case p.Addr().Is4():
		return Block{Range: r, Usable: netipx.IPRangeFrom(r.From().Next(), r.To().Prev())}, nil
	default:
		return Block{Range: r, Usable: netipx.IPRangeFrom(r.From().Next(), r.To())}, nil
	}
}

// ParseAddr reads one address. It refuses zones and IPv4-mapped IPv6, which
// would give one address two names.
func ParseAddr(text string) (netip.Addr, bool) {
	a, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil || a.Zone() != "" || a.Is4In6() {
		return netip.Addr{}, false
	}
	return a, true
}

// ParseList reads a list, and returns all that it spans and the usable part.
// An error names the field and the index.
func ParseList[S ~string](field string, items []S) (all, usable Set, err error) {
	var allB, usableB netipx.IPSetBuilder
	for i, item := range items {
		b, err := Parse(string(item))
		if err != nil {
			return Set{}, Set{}, fmt.Errorf("%s[%d]: %w", field, i, err)
		}
		allB.AddRange(b.Range)
		usableB.AddRange(b.Usable)
	}
	return Build(&allB), Build(&usableB), nil
}

// A Set is an immutable set of addresses. The zero value is empty.
type Set struct {
	set netipx.IPSet
}

// Build returns the builder's set.
func Build(b *netipx.IPSetBuilder) Set {
	// A builder only fails on an invalid range, which it skips.
	s, _ := b.IPSet()
	return Set{set: *s}
}

// Of reads what Strings wrote. It skips anything else.
func Of(items ...string) Set {
	var b netipx.IPSetBuilder
	for _, item := range items {
		if block, err := parse(item); err == nil {
			b.AddRange(block.Range)
		}
	}
	return Build(&b)
}

func (s Set) with(op func(*netipx.IPSetBuilder, *netipx.IPSet), o Set) Set {
	var b netipx.IPSetBuilder
	b.AddSet(&s.set)
	op(&b, &o.set)
	return Build(&b)
}

// Union returns the addresses in either set.
func (s Set) Union(o Set) Set { return s.with((*netipx.IPSetBuilder).AddSet, o) }

// Minus returns the addresses of s that are not in o.
func (s Set) Minus(o Set) Set { return s.with((*netipx.IPSetBuilder).RemoveSet, o) }

// Intersect returns the addresses in both sets.
func (s Set) Intersect(o Set) Set { return s.Minus(s.Minus(o)) }

// Contains reports whether a is in the set.
func (s Set) Contains(a netip.Addr) bool { return s.set.Contains(a) }

// Ranges returns the sorted, minimal ranges of the set, IPv4 first.
func (s Set) Ranges() []netipx.IPRange { return s.set.Ranges() }

// Empty reports whether the set has no address.
func (s Set) Empty() bool { return s.set.Equal(&netipx.IPSet{}) }

// Brief is Strings for people: a single address has no prefix length.
func (s Set) Brief() []string {
	out := s.Strings()
	for i, r := range s.Ranges() {
		if r.From() == r.To() {
			out[i] = r.From().String()
		}
	}
	return out
}

// Strings writes each range as a CIDR if it is one, and else as first-last.
func (s Set) Strings() []string {
	var out []string
	for _, r := range s.Ranges() {
		if p, ok := r.Prefix(); ok {
			out = append(out, p.String())
		} else {
			out = append(out, r.String())
		}
	}
	return out
}

// Count returns the number of addresses, up to MaxCount.
func (s Set) Count() int64 {
	var total, from, to big.Int
	for _, r := range s.Ranges() {
		total.Add(&total, to.SetBytes(r.To().AsSlice()))
		total.Sub(&total, from.SetBytes(r.From().AsSlice()))
		total.Add(&total, big.NewInt(1))
	}
	if !total.IsInt64() {
		return MaxCount
	}
	return min(total.Int64(), MaxCount)
}

// AddCounts adds two counts, up to MaxCount.
func AddCounts(a, b int64) int64 { return min(a+b, MaxCount) }
