package rules

import (
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
)

func contractOver(t *testing.T, avoidBuggy bool, ranges ...string) *inner.ContractSpec {
	t.Helper()
	all, usable, err := iprange.ParseList("", ranges)
	if err != nil {
		t.Fatal(err)
	}
	return &inner.ContractSpec{Capabilities: []ipam.Capability{ipam.CanAllocate}, Ranges: all.Strings(), Allocatable: usable.Strings(), AvoidBuggyIPs: avoidBuggy}
}

var inCluster = HarmSets{ipam.HarmNode: iprange.Of("192.0.2.1", "10.244.0.1"), ipam.HarmServiceRange: iprange.Of("10.96.0.0/16"), ipam.HarmPodRange: iprange.Of("10.244.0.0/24")}

func TestWhatIsSkipped(t *testing.T) {
	skipped := func(harm ipam.Harm, count int64, addresses ...string) ipam.Skipped {
		return ipam.Skipped{Reason: harm, Count: count, Addresses: addresses}
	}
	type list = []ipam.Skipped
	for name, tc := range map[string]struct {
		ranges     []string
		avoidBuggy bool
		supply     int64
		want       list
	}{
		"Node":             {ranges: []string{"192.0.2.0/28"}, supply: 13, want: list{skipped(ipam.HarmNode, 1, "192.0.2.1")}},
		"Services":         {ranges: []string{"10.96.0.0/24"}, want: list{skipped(ipam.HarmServiceRange, 256, "10.96.0.0/24")}},
		"NodeAmongPods":    {ranges: []string{"10.244.0.1-10.244.0.3"}, want: list{skipped(ipam.HarmNode, 1, "10.244.0.1"), skipped(ipam.HarmPodRange, 2, "10.244.0.2/31")}},
		"Anycast":          {ranges: []string{"2001:db8:2::/120"}, supply: 255, want: list{skipped(ipam.HarmAnycast, 1, "2001:db8:2::")}},
		"AnycastOnPurpose": {ranges: []string{"2001:db8:2::-2001:db8:2::ff", "2001:db8:3::"}, supply: 257},
		"Buggy":            {ranges: []string{"198.51.100.0/23"}, avoidBuggy: true, supply: 508, want: list{skipped(ipam.HarmBuggy, 2)}},
		"BuggyAndWide":     {ranges: []string{"16.0.0.0/4"}, avoidBuggy: true, supply: 254 << 20, want: list{skipped(ipam.HarmBuggy, 2<<20-2)}},
		"Usable":           {ranges: []string{"172.16.0.1", "192.168.0.1", "100.64.0.1", "198.18.0.1", "203.0.113.1", "240.0.0.1", "fd00::1"}, supply: 7},
		"Special": {
			ranges: []string{"0.0.0.0", "127.0.0.1", "169.254.169.254", "224.0.0.1", "255.255.255.255", "::", "fe80::1", "ff02::1"},
			want:   list{skipped(ipam.HarmSpecial, 8, "0.0.0.0", "127.0.0.1", "169.254.169.254", "224.0.0.1", "255.255.255.255", "::", "fe80::1", "ff02::1")},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := contractOver(t, tc.avoidBuggy, tc.ranges...)
			supply := SupplyOf(c, inCluster)
			if diff := cmp.Diff([]any{tc.supply, tc.want}, []any{supply.Count(), supply.Skipped(c)}); diff != "" {
				t.Errorf("-want, +got:\n%s", diff)
			}
		})
	}
}

func TestTheCountIsOfWhatIsHandedOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		first := netip.AddrFrom4([4]byte{10, 243, byte(252 + random.IntN(4)), byte(random.IntN(256))})
		addresses := []netip.Addr{first}
		for range random.IntN(1500) {
			addresses = append(addresses, addresses[len(addresses)-1].Next())
		}
		supply := SupplyOf(contractOver(t, random.IntN(2) == 0, first.String()+"-"+addresses[len(addresses)-1].String()), inCluster)
		var want int64
		for _, a := range addresses {
			if supply.Contains(a) == (supply.Harms.Of(a) != "") {
				t.Fatalf("%s is handed out: %t, and its harm is %q", a, supply.Contains(a), supply.Harms.Of(a))
			}
			if supply.Contains(a) {
				want++
			}
		}
		if got := supply.Count(); got != want {
			t.Fatalf("%d addresses from %s count as %d, want %d", len(addresses), first, got, want)
		}
	}
}
