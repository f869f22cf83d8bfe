package iprange

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var parseCases = map[string]struct {
	reason, text string
	// usable is the same as all unless given.
	all, usable string
	err         error
}{
	"CIDR":            {reason: "An IPv4 CIDR keeps back its first and last address.", text: "203.0.113.0/24", all: "203.0.113.0-203.0.113.255", usable: "203.0.113.1-203.0.113.254"},
	"Slash30":         {reason: "A /30 is the smallest CIDR to keep any back.", text: "192.0.2.4/30", all: "192.0.2.4-192.0.2.7", usable: "192.0.2.5-192.0.2.6"},
	"Slash31":         {reason: "A /31 has no network or broadcast address.", text: "192.0.2.4/31", all: "192.0.2.4-192.0.2.5"},
	"Slash32":         {reason: "A /32 is its one address.", text: "192.0.2.4/32", all: "192.0.2.4-192.0.2.4"},
	"Slash0":          {reason: "Nothing wraps at the ends of the family.", text: "0.0.0.0/0", all: "0.0.0.0-255.255.255.255", usable: "0.0.0.1-255.255.255.254"},
	"IPv6CIDR":        {reason: "IPv6 has an anycast address, and none for broadcast.", text: "2001:db8::/126", all: "2001:db8::-2001:db8::3", usable: "2001:db8::1-2001:db8::3"},
	"Range":           {reason: "A range is taken at its word, .0 and .255 included.", text: "192.0.2.0-192.0.2.255", all: "192.0.2.0-192.0.2.255"},
	"RangeOfOne":      {reason: "The ends may be equal.", text: "192.0.2.9-192.0.2.9", all: "192.0.2.9-192.0.2.9"},
	"Single":          {reason: "An address is a range of one.", text: "192.0.2.0", all: "192.0.2.0-192.0.2.0"},
	"SpacesAtDash":    {reason: "People put spaces around a dash.", text: "192.0.2.9 - 192.0.2.50", all: "192.0.2.9-192.0.2.50"},
	"SpacesAround":    {reason: "A YAML block leaves white space at the ends.", text: "\t192.0.2.4/31 \n", all: "192.0.2.4-192.0.2.5"},
	"UpperCase":       {reason: "Case means nothing in IPv6.", text: "2001:DB8::A-2001:DB8::F", all: "2001:db8::a-2001:db8::f"},
	"Uncompressed":    {reason: "Zeros mean nothing in IPv6.", text: "2001:0db8:0000:0000:0000:0000:0000:0000/127", all: "2001:db8::-2001:db8::1"},
	"HostBits":        {reason: "It may mean one address or 254.", text: "192.0.2.5/24", err: ErrHostBits},
	"HostBitsIPv6":    {reason: "It may mean one address or a network.", text: "2001:db8::1/64", err: ErrHostBits},
	"Backwards":       {reason: "A backwards range is not silently empty.", text: "192.0.2.50-192.0.2.9", err: ErrOrder},
	"MixedFamilies":   {reason: "A range has one family.", text: "192.0.2.1-2001:db8::1", err: ErrFamilies},
	"Empty":           {reason: "Nothing is no address.", text: " ", err: ErrSyntax},
	"LeadingZero":     {reason: "Some programs read 010 as eight.", text: "192.0.2.010", err: ErrSyntax},
	"ShortEnd":        {reason: "The last address is written in full.", text: "192.0.2.9-50", err: ErrSyntax},
	"OpenEnd":         {reason: "A range has two ends.", text: "192.0.2.9-", err: ErrSyntax},
	"ThreeEnds":       {reason: "A range has only two.", text: "192.0.2.1-192.0.2.2-192.0.2.3", err: ErrSyntax},
	"EnDash":          {reason: "A dash pasted from a document is not taken for one.", text: "192.0.2.9–192.0.2.50", err: ErrSyntax},
	"CommaList":       {reason: "An item is one block.", text: "192.0.2.1,192.0.2.2", err: ErrSyntax},
	"Netmask":         {reason: "A prefix is a length.", text: "192.0.2.0/255.255.255.0", err: ErrSyntax},
	"PrefixTooLong":   {reason: "IPv4 has 32 bits.", text: "192.0.2.0/33", err: ErrSyntax},
	"Zone":            {reason: "A zone would give an address two names.", text: "fe80::1%eth0", err: ErrSyntax},
	"MappedAddress":   {reason: "So would the IPv6 spelling of an IPv4 address.", text: "::ffff:192.0.2.1", err: ErrSyntax},
	"MappedCIDR":      {reason: "The same holds for a CIDR.", text: "::ffff:192.0.2.0/120", err: ErrSyntax},
	"MappedRangeLast": {reason: "The same holds for either end of a range.", text: "::1-::ffff:192.0.2.1", err: ErrSyntax},
}

func TestParse(t *testing.T) {
	for name, tc := range parseCases {
		t.Run(name, func(t *testing.T) {
			b, err := Parse(tc.text)
			if !errors.Is(err, tc.err) {
				t.Fatalf("%s\ngot error %v, want %v", tc.reason, err, tc.err)
			}
			if err != nil {
				return
			}
			if tc.usable == "" {
				tc.usable = tc.all
			}
			if diff := cmp.Diff([]string{tc.all, tc.usable}, []string{b.Range.String(), b.Usable.String()}); diff != "" {
				t.Errorf("%s\n-want, +got:\n%s", tc.reason, diff)
			}
		})
	}
}

func TestAnErrorSaysWhereAndWhatToWrite(t *testing.T) {
	all, usable, err := ParseList("addresses", []string{"192.0.2.0/24", "198.51.100.5/24"})
	if !errors.Is(err, ErrHostBits) || !all.Empty() || !usable.Empty() {
		t.Fatalf("got %v, %v and error %v, want nothing of a list with a bad item", all.Strings(), usable.Strings(), err)
	}
	for _, word := range []string{"addresses[1]", "198.51.100.5/24", "198.51.100.0/24"} {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("error %q does not mention %s", err, word)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tc := range parseCases {
		f.Add(tc.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, err := Parse(text)
		for _, retyped := range []string{" " + text + "\n", strings.ReplaceAll(text, "-", " - "), strings.ToUpper(text)} {
			if again, errAgain := Parse(retyped); again != b || (err == nil) != (errAgain == nil) {
				t.Fatalf("%q gives %v, %v, but %q gives %v, %v", text, b, err, retyped, again, errAgain)
			}
		}
		if err == nil {
			checkBlock(t, text, b)
			return
		}
		if !errors.Is(err, ErrSyntax) && !errors.Is(err, ErrHostBits) && !errors.Is(err, ErrOrder) && !errors.Is(err, ErrFamilies) {
			t.Fatalf("error %v names no cause", err)
		}
	})
}

func checkBlock(t *testing.T, text string, b Block) {
	t.Helper()
	all, usable, err := ParseList("", []string{text})
	if err != nil || usable.Empty() || !usable.Minus(all).Empty() {
		t.Fatalf("the usable part %v is no part of %v: %v", b.Usable, b.Range, err)
	}
	var keptBack int64
	if p, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil && p.Addr().Is4() && p.Bits() < 31 {
		keptBack = 2
	} else if err == nil && p.Addr().Is6() && p.Bits() < 127 {
		keptBack = 1
	}
	if got := all.Minus(usable).Count(); got != keptBack {
		t.Errorf("%d addresses are kept back, want %d", got, keptBack)
	}
	if first, ok := ParseAddr(b.Usable.From().String()); !ok || first != b.Usable.From() {
		t.Errorf("the first address to hand out, %v, cannot be read back", b.Usable.From())
	}
	if all.Contains(b.Range.From().Prev()) || all.Contains(b.Range.To().Next()) {
		t.Errorf("the set reaches beyond %v", b.Range)
	}
	for _, s := range []Set{all, usable} {
		if back := Of(s.Strings()...); !back.set.Equal(&s.set) {
			t.Errorf("%v is read back as %v", s.Strings(), back.Strings())
		}
	}
}
