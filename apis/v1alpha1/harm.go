package v1alpha1

// A Harm is why an address must not be given to a claim.
// +kubebuilder:validation:Enum=NodeAddress;ServiceRange;PodRange;SpecialPurpose;SubnetAnycast;BuggyIP
type Harm string

// Harms.
const (
	// HarmNode is an address of a node.
	HarmNode Harm = "NodeAddress"
	// HarmServiceRange is an address from which Services get their cluster IPs.
	HarmServiceRange Harm = "ServiceRange"
	// HarmPodRange is an address from which a node's pods get theirs.
	HarmPodRange Harm = "PodRange"
	// HarmSpecial is a loopback, link-local, multicast or similar address.
	HarmSpecial Harm = "SpecialPurpose"
	// HarmAnycast is the first address of an IPv6 CIDR, which its routers answer.
	HarmAnycast Harm = "SubnetAnycast"
	// HarmBuggy ends in .0 or .255, in a class that has avoidBuggyIPs.
	HarmBuggy Harm = "BuggyIP"
)

// Skipped are addresses in a class's ranges that it does not hand out, for one reason.
type Skipped struct {
	// NodeAddress, ServiceRange, PodRange, SpecialPurpose, SubnetAnycast or BuggyIP.
	Reason Harm `json:"reason"`
	// How many there are. An address counts under the first reason that applies.
	Count int64 `json:"count"`
	// The addresses, as CIDRs and ranges. Absent for BuggyIP, since a wide range has too many.
	Addresses []string `json:"addresses,omitempty"`
}
