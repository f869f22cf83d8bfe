package iprange

import (
	"math/bits"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestListLessExclusions(t *testing.T) {
	type result struct {
		Usable []string
		Count  int64
	}
	for name, tc := range map[string]struct {
		reason             string
		addresses, exclude []string
		want               result
	}{
		"Nothing": {reason: "An empty list is an empty set."},
		"Order": {
			reason: "The result is sorted, IPv4 first, however it was written.", addresses: []string{"2001:DB8::1", "192.0.2.9", "192.0.2.1"},
			want: result{[]string{"192.0.2.1/32", "192.0.2.9/32", "2001:db8::1/128"}, 3},
		},
		"Overlap": {
			reason: "An address that is listed twice counts once.", addresses: []string{"192.0.2.1-192.0.2.9", "192.0.2.5-192.0.2.20", "192.0.2.21"},
			want: result{[]string{"192.0.2.1-192.0.2.21"}, 21},
		},
		"AdjacentCIDRs": {
			reason: "Each CIDR keeps back its own ends.", addresses: []string{"192.0.2.0/30", "192.0.2.4/30"},
			want: result{[]string{"192.0.2.1-192.0.2.2", "192.0.2.5-192.0.2.6"}, 4},
		},
		"EndListedAlone": {
			reason: "An end that is also listed alone is handed out.", addresses: []string{"192.0.2.0/30", "192.0.2.0"},
			want: result{[]string{"192.0.2.0-192.0.2.2"}, 3},
		},
		"ExcludedCIDR": {
			reason: "An excluded CIDR goes whole, ends included.", addresses: []string{"192.0.2.0/24"}, exclude: []string{"192.0.2.16/28"},
			want: result{[]string{"192.0.2.1-192.0.2.15", "192.0.2.32-192.0.2.254"}, 238},
		},
		"ExcludedElsewhere": {
			reason: "An exclusion outside the ranges does nothing.", addresses: []string{"192.0.2.4/31"}, exclude: []string{"198.51.100.0/24", "::/0"},
			want: result{[]string{"192.0.2.4/31"}, 2},
		},
		"AllExcluded": {reason: "Exclusions may leave nothing.", addresses: []string{"192.0.2.0/24"}, exclude: []string{"192.0.0.0/16"}},
		"LargestExact": {
			reason: "A count is exact up to the limit.", addresses: []string{"2001:db8::/75"}, exclude: []string{"2001:db8::/127"},
			want: result{[]string{"2001:db8::2-2001:db8::1f:ffff:ffff:ffff"}, MaxCount - 1},
		},
		"JustSaturated": {reason: "2^53 is past the limit.", addresses: []string{"2001:db8::/75", "2001:db8::"}, want: result{[]string{"2001:db8::/75"}, MaxCount}},
		"Slash65":       {reason: "2^63 does not turn negative.", addresses: []string{"2001:db8::/65", "2001:db8::"}, want: result{[]string{"2001:db8::/65"}, MaxCount}},
		"Slash64":       {reason: "2^64 does not turn into zero.", addresses: []string{"2001:db8::/64", "2001:db8::"}, want: result{[]string{"2001:db8::/64"}, MaxCount}},
	} {
		t.Run(name, func(t *testing.T) {
			set := usableOf(t, tc.addresses, tc.exclude)
			if diff := cmp.Diff(tc.want, result{set.Strings(), set.Count()}); diff != "" || set.Empty() != (tc.want.Count == 0) {
				t.Errorf("%s\nEmpty is %t; -want, +got:\n%s", tc.reason, set.Empty(), diff)
			}
		})
	}
}

func usableOf(tb testing.TB, addresses, exclude []string) Set {
	tb.Helper()
	_, usable, err := ParseList("addresses", addresses)
	if err != nil {
		tb.Fatal(err)
	}
	excluded, _, err := ParseList("exclude", exclude)
	if err != nil {
		tb.Fatal(err)
	}
	return usable.Minus(excluded)
}

func TestAddCountsSaturates(t *testing.T) {
	got := []int64{AddCounts(2, 3), AddCounts(MaxCount-1, 1), AddCounts(MaxCount, 1), AddCounts(MaxCount, MaxCount)}
	if diff := cmp.Diff([]int64{5, MaxCount, MaxCount, MaxCount}, got); diff != "" {
		t.Errorf("-want, +got:\n%s", diff)
	}
}

func TestOfSkipsWhatItCannotRead(t *testing.T) {
	if diff := cmp.Diff([]string{"192.0.2.0/24"}, Of("", "192.0.2.0/24", "invalid IP").Strings()); diff != "" {
		t.Errorf("-want, +got:\n%s", diff)
	}
}

// The six addresses are neighbours in order, across the border of the families.
func TestSetsAgreeWithBitMasks(t *testing.T) {
	universe := []string{"255.255.255.253", "255.255.255.254", "255.255.255.255", "::", "::1", "::2"}
	setOf := func(mask uint) Set {
		var items []string
		for i, a := range universe {
			if mask>>i&1 == 1 {
				items = append(items, a)
			}
		}
		return Of(items...)
	}
	check := func(op string, x, y, want uint, s Set) {
		var got uint
		for i, a := range universe {
			if Of(s.Strings()...).Contains(netip.MustParseAddr(a)) {
				got |= 1 << i
			}
		}
		if got != want || s.Count() != int64(bits.OnesCount(want)) {
			t.Fatalf("%06b %s %06b is %06b with count %d, want %06b", x, op, y, got, s.Count(), want)
		}
	}
	for x := range uint(1) << len(universe) {
		for y := range uint(1) << len(universe) {
			a, b := setOf(x), setOf(y)
			check("union", x, y, x|y, a.Union(b))
			check("minus", x, y, x&^y, a.Minus(b))
			check("intersect", x, y, x&y, a.Intersect(b))
		}
	}
}

// BenchmarkRange does what a class's pass does with its ranges. The second
// range is 2^88 times the size of the first.
func BenchmarkRange(b *testing.B) {
	for _, bc := range []struct{ name, addresses, exclude string }{
		{"IPv4Slash24", "203.0.113.0/24", "203.0.113.7"},
		{"IPv6Slash32", "2001:db8::/32", "2001:db8::7"},
	} {
		b.Run(bc.name, func(b *testing.B) {
			b.ReportAllocs()
			excluded := netip.MustParseAddr(bc.exclude)
			for b.Loop() {
				set := Of(usableOf(b, []string{bc.addresses}, []string{bc.exclude}).Strings()...)
				if set.Count() == 0 || set.Contains(excluded) {
					b.Fatalf("wrong set %v", set.Strings())
				}
			}
		})
	}
}
