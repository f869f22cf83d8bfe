package iprange

import (
	"encoding/binary"
	"net/netip"
)

// Buggy reports whether an address ends in .0 or .255. Some devices take those for
// a network or a broadcast address, whatever the subnet's size, and drop their packets.
func Buggy(a netip.Addr) bool {
	return a.Is4() && (a.As4()[3] == 0 || a.As4()[3] == 255)
}

// CountBuggy counts the set's Buggy addresses.
func (s Set) CountBuggy() int64 {
	// below counts the Buggy addresses that are less than n.
	below := func(n int64) int64 { return (n+255)/256 + n/256 }
	var count int64
	for _, r := range s.Ranges() {
		if r.From().Is4() {
			count += below(int64(binary.BigEndian.Uint32(r.To().AsSlice()))+1) - below(int64(binary.BigEndian.Uint32(r.From().AsSlice())))
		}
	}
	return count
}
