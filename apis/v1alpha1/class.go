package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A ReclaimPolicy says what happens to an address when its claim is deleted.
// +kubebuilder:validation:Enum=Retain;Delete
type ReclaimPolicy string

// Reclaim policies.
const (
	ReclaimRetain ReclaimPolicy = "Retain"
	ReclaimDelete ReclaimPolicy = "Delete"
)

// A Capability is something that a provisioner can do.
// +kubebuilder:validation:Enum=Allocate;Adopt;Pin;Share;MultiAddress
type Capability string

// Capabilities.
const (
	CanAllocate     Capability = "Allocate"
	CanAdopt        Capability = "Adopt"
	CanPin          Capability = "Pin"
	CanShare        Capability = "Share"
	CanMultiAddress Capability = "MultiAddress"
)

// An IPAddressClass is one source of addresses: a range on a load balancer, or
// a cloud account.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ipclass;ipclasses,categories=ipam
// +kubebuilder:printcolumn:name="PROVISIONER",type=string,JSONPath=`.status.provisioner`
// +kubebuilder:printcolumn:name="TOTAL",type=integer,JSONPath=`.status.capacity.total`
// +kubebuilder:printcolumn:name="FREE",type=integer,JSONPath=`.status.capacity.free`
// +kubebuilder:printcolumn:name="BOUND",type=integer,JSONPath=`.status.capacity.bound`
// +kubebuilder:printcolumn:name="ATTACHED",type=integer,JSONPath=`.status.capacity.attached`
// +kubebuilder:printcolumn:name="FREE-IPV4",type=integer,JSONPath=`.status.capacity.ipv4.free`
// +kubebuilder:printcolumn:name="FREE-IPV6",type=integer,JSONPath=`.status.capacity.ipv6.free`
// +kubebuilder:printcolumn:name="RELEASED",type=integer,JSONPath=`.status.capacity.released`,priority=1
// +kubebuilder:printcolumn:name="UNCLAIMED",type=integer,JSONPath=`.status.capacity.unclaimed`,priority=1
// +kubebuilder:printcolumn:name="RECLAIM",type=string,JSONPath=`.spec.reclaimPolicy`,priority=1
// +kubebuilder:printcolumn:name="REASON",type=string,JSONPath=`.status.conditions[?(@.type=="Configured")].reason`,priority=1
type IPAddressClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec ClassSpec `json:"spec"`
	// +optional
	Status ClassStatus `json:"status,omitzero"`
}

// ClassSpec says where a class's addresses come from and who may have them.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.provisioner) || (has(self.provisioner) && self.provisioner == oldSelf.provisioner)",message="spec.provisioner is immutable: create another class for the other provisioner"
type ClassSpec struct {
	// The backend, as <backend>.ipam.cozystack.io. Immutable. A Composition
	// that fixes the provisioner overrides it.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)+$')",message="must be a domain name, such as metallb.ipam.cozystack.io"
	Provisioner string `json:"provisioner,omitempty"`

	// The policy that new entries start with. Retain keeps the address of a
	// deleted claim out of use; Delete returns it.
	// +kubebuilder:default=Retain
	ReclaimPolicy ReclaimPolicy `json:"reclaimPolicy,omitempty"`

	// Settings of the provisioner. Those beyond the listed ones depend on it.
	// +kubebuilder:pruning:PreserveUnknownFields
	Parameters *runtime.RawExtension `json:"parameters,omitempty"`

	// Selects the namespaces that may claim. It never revokes a bound address.
	AllowedNamespaces *metav1.LabelSelector `json:"allowedNamespaces,omitempty"`

	// The most entries that one namespace may hold, Released ones included.
	// +kubebuilder:validation:Minimum=0
	MaxPerNamespace *int32 `json:"maxPerNamespace,omitempty"`

	// How long an entry stays Released before it is deleted (Delete; default 0)
	// or made Available (Retain; default never). For example 90s or 72h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+)$') && duration(self) >= duration('0s')",message="must be a duration in h, m or s, such as 90s or 72h"
	ReleaseDelay *metav1.Duration `json:"releaseDelay,omitempty"`

	// Stops new bindings, other than pre-bound ones. What is bound stays.
	Cordoned bool `json:"cordoned,omitempty"`

	// Lets a claim choose any free address, through its requestedAddresses. A tenant
	// can then tell which addresses are free, though not who has the others.
	AllowRequestedAddresses bool `json:"allowRequestedAddresses,omitempty"`

	// Denies deleting the class until this is cleared.
	DeletionProtection bool `json:"deletionProtection,omitempty"`
}

// RangeParameters are the parameters that every range-based provisioner shares.
// The generator merges their schema into spec.parameters.
// +kubebuilder:validation:XValidation:rule="!has(self.addresses) || !has(self.existingPool)",message="set addresses or existingPool, not both: an existing pool brings its own ranges"
type RangeParameters struct {
	// CIDRs, first-last ranges or single addresses, of either family. An IPv4
	// CIDR wider than /31 does not hand out its first and last address, nor an
	// IPv6 one wider than /127 its first.
	// +kubebuilder:validation:MaxItems=1024
	Addresses []AddressRange `json:"addresses,omitempty"`

	// Addresses that are never handed out, in the same forms.
	// +kubebuilder:validation:MaxItems=1024
	Exclude []AddressRange `json:"exclude,omitempty"`

	// Skips the IPv4 addresses that end in .0 or .255, which some devices drop.
	AvoidBuggyIPs bool `json:"avoidBuggyIPs,omitempty"`

	// The name of a pool that you already run. Addresses are reserved inside
	// it, and it is never edited.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ExistingPool string `json:"existingPool,omitempty"`
}

// An AddressRange is a CIDR, a first-last range or a single address.
// +kubebuilder:validation:MaxLength=100
// +kubebuilder:validation:XValidation:rule="self.contains('/') ? isCIDR(self.trim()) : self.contains('-') ? (isIP(self.substring(0, self.indexOf('-')).trim()) && isIP(self.substring(self.indexOf('-') + 1).trim())) : isIP(self.trim())",message="must be one CIDR (203.0.113.0/24), one range with a plain dash (203.0.113.10-203.0.113.20) or one address, with no leading zeros"
// +kubebuilder:validation:XValidation:rule="!isCIDR(self.trim()) || cidr(self.trim()) == cidr(self.trim()).masked()",message="the CIDR has host bits set: write the network address for the whole block, or drop the prefix length for the one address"
type AddressRange string

// ClassStatus is what a class offers and how full it is.
type ClassStatus struct {
	// The provisioner in force.
	Provisioner string `json:"provisioner,omitempty"`
	// What the provisioner can do. Anything else is refused.
	Capabilities []Capability `json:"capabilities,omitempty"`
	// How full the class is, at most a few seconds old.
	Capacity *Capacity `json:"capacity,omitempty"`
	// What the load balancer's pool has to cover, as CIDRs and ranges: the
	// class's ranges, and every entry that lies outside them.
	Ranges []string `json:"ranges,omitempty"`
	// Addresses in the ranges that would do harm, and so are not handed out or counted.
	Skipped []Skipped `json:"skipped,omitempty"`
	// Internal: what the provider sees.
	Observed *ClassObservation `json:"observed,omitempty"`

	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Capacity counts a class's addresses. Counts stop at 2^53-1.
type Capacity struct {
	// Addresses that the ranges hand out, plus entries beyond those.
	Total int64 `json:"total"`

	Counts   `json:",inline"`
	ByFamily `json:",inline"`
}

// ByFamily counts each IP family apart, since a wide IPv6 range hides a full IPv4 one.
type ByFamily struct {
	// The same counts for IPv4 alone. Absent if the class has no such address.
	IPv4 *FamilyCapacity `json:"ipv4,omitempty"`
	// The same counts for IPv6 alone. Absent if the class has no such address.
	IPv6 *FamilyCapacity `json:"ipv6,omitempty"`
}

// FamilyCapacity counts a class's addresses of one IP family.
type FamilyCapacity struct {
	// Addresses that the ranges hand out, plus entries beyond those.
	Total int64 `json:"total"`

	Counts `json:",inline"`
}

// Counts is a census of one class's ledger.
type Counts struct {
	// Addresses that a new claim could get without a call to a cloud.
	// +optional
	Free int64 `json:"free"`
	// Entries that a claim holds.
	// +optional
	Bound int64 `json:"bound"`
	// Bound entries that a Service has.
	// +optional
	Attached int64 `json:"attached"`
	// Entries whose claim was deleted.
	// +optional
	Released int64 `json:"released"`
	// Addresses that a Service got straight from the load balancer.
	// +optional
	Unclaimed int64 `json:"unclaimed"`
}

// A ClassObservation is the provider's census.
type ClassObservation struct {
	Counts   `json:",inline"`
	ByFamily `json:",inline"`

	// The revision of the ranges that the census was taken under.
	Revision string `json:"revision,omitempty"`
	// Addresses of the class's entries that lie outside those ranges.
	Outside []string `json:"outside,omitempty"`
	// Entries that the allocatable set does not count.
	Extra int64 `json:"extra,omitempty"`
	// Services that have one address of the class and prefer dual stack.
	PreferDualStack int64 `json:"preferDualStack,omitempty"`
	// The part of the ranges that nodes, pods and cluster IPs use.
	InCluster []Skipped `json:"inCluster,omitempty"`
	// Harmful addresses that claims hold.
	Harmful []Skipped `json:"harmful,omitempty"`
}

// IPAddressClassList is a list of classes.
// +kubebuilder:object:root=true
type IPAddressClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []IPAddressClass `json:"items"`
}
