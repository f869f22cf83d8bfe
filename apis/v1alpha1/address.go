package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// An AddressPhase is where an entry stands in its life.
// +kubebuilder:validation:Enum=Pending;Available;Bound;Released;Conflict;Lost;Unclaimed
type AddressPhase string

// Phases of an entry.
const (
	AddressPending   AddressPhase = "Pending"
	AddressAvailable AddressPhase = "Available"
	AddressBound     AddressPhase = "Bound"
	AddressReleased  AddressPhase = "Released"
	AddressConflict  AddressPhase = "Conflict"
	AddressLost      AddressPhase = "Lost"
	AddressUnclaimed AddressPhase = "Unclaimed"
)

// An IPAddress is one entry of the ledger. Its name follows from its address,
// so no address can have two.
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ipaddr;ipaddrs,categories=ipam
// +kubebuilder:printcolumn:name="ADDRESS",type=string,JSONPath=`.spec.address`
// +kubebuilder:printcolumn:name="CLASS",type=string,JSONPath=`.spec.className`
// +kubebuilder:printcolumn:name="PHASE",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="CLAIM",type=string,JSONPath=`.status.claim`
// +kubebuilder:printcolumn:name="ATTACHED-TO",type=string,JSONPath=`.status.associatedTo.name`
// +kubebuilder:printcolumn:name="RECLAIM",type=string,JSONPath=`.spec.reclaimPolicy`,priority=1
// +kubebuilder:printcolumn:name="IDLE",type=date,JSONPath=`.status.idleSince`,priority=1
// +kubebuilder:printcolumn:name="REASON",type=string,JSONPath=`.status.conditions[?(@.type=="Bound")].reason`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^ip-[-0-9a-f]+$') ? has(self.spec.address) && (!isIP(self.spec.address) || [self.metadata.name.substring(3, self.metadata.name.size() - (self.metadata.name.endsWith('--0') ? 1 : 0)).replace('-', self.spec.address.contains(':') ? ':' : '.')].all(text, isIP(text) && ip.isCanonical(text) && ip(text) == ip(self.spec.address))) : !has(self.spec.address) || !isIP(self.spec.address) || has(self.spec.handle) || has(self.spec.source.providerRef)",message="metadata.name must be ip- and spec.address in its shortest lower-case form, with a dash for each dot or colon and a 0 after a final dash: ip-203-0-113-7, ip-2001-db8--7, ip-2001-db8--0"
type IPAddress struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec AddressSpec `json:"spec"`
	// +optional
	Status AddressStatus `json:"status,omitzero"`
}

// AddressSpec is the durable record of an address.
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.address) || (has(self.address) && self.address == oldSelf.address)",message="spec.address is immutable: write another IPAddress for the other address"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.handle) || (has(self.handle) && self.handle == oldSelf.handle)",message="spec.handle is immutable: it names the address at the cloud"
// +kubebuilder:validation:XValidation:rule="!(self.?unclaimed.orValue(false) && has(self.claimRef))",message="an unclaimed entry has no claimRef: remove spec.unclaimed to bind it"
// +kubebuilder:validation:XValidation:rule="self.className == oldSelf.className || has(oldSelf.reclassTo) && self.className == oldSelf.reclassTo",message="spec.className is immutable: to move the address to another class, run kubectl ipam reclass"
type AddressSpec struct {
	// The class that serves the address. It changes only through reclassTo.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	ClassName string `json:"className"`

	// The class to which the provider is to move the entry. Set by kubectl ipam reclass.
	// +kubebuilder:validation:MaxLength=63
	ReclassTo string `json:"reclassTo,omitempty"`

	// The address. Set once; a cloud entry gets it when the cloud answers.
	// +kubebuilder:validation:MaxLength=45
	// +kubebuilder:validation:XValidation:rule="isIP(self)",message="must be one IPv4 or IPv6 address, with no prefix length, spaces or leading zeros"
	Address string `json:"address,omitempty"`

	// The cloud's name for the address. Set once, by the provider.
	// +kubebuilder:validation:MaxLength=512
	Handle string `json:"handle,omitempty"`

	// What happens to the address when its claim is deleted.
	// +kubebuilder:default=Retain
	ReclaimPolicy ReclaimPolicy `json:"reclaimPolicy,omitempty"`

	// The claim that holds the address. Write namespace and name to pre-bind it.
	// Clear it to make a Released entry Available.
	ClaimRef *ClaimReference `json:"claimRef,omitempty"`

	// Where the address comes from. Immutable.
	// +kubebuilder:default={fromClass:{}}
	// +optional
	Source AddressSource `json:"source,omitzero"`

	// Marks an address that a Service got straight from the load balancer.
	Unclaimed bool `json:"unclaimed,omitempty"`

	// The Service that has an unclaimed address, for the history. Set by the provider.
	UnclaimedBy *UnclaimedUser `json:"unclaimedBy,omitempty"`
}

// An UnclaimedUser is a Service that has an address with no claim.
type UnclaimedUser struct {
	// The Service's namespace.
	Namespace string `json:"namespace"`
	// The Service's name.
	Name string `json:"name"`
	// When it was first seen to have the address.
	Since metav1.Time `json:"since"`
}

// An AddressSource has exactly one member.
// +kubebuilder:validation:XValidation:rule="has(self.fromClass) != has(self.providerRef)",message="set exactly one of fromClass and providerRef"
// +kubebuilder:validation:XValidation:rule="has(self.providerRef) == has(oldSelf.providerRef) && (!has(self.providerRef) || self.providerRef.id == oldSelf.providerRef.id)",message="spec.source is immutable: write another IPAddress for the other source"
type AddressSource struct {
	// The class provides the address.
	FromClass *FromClass `json:"fromClass,omitempty"`
	// The address already exists at a cloud, and is adopted.
	ProviderRef *ProviderReference `json:"providerRef,omitempty"`
}

// FromClass has no settings.
type FromClass struct{}

// A ProviderReference names an address at a cloud.
type ProviderReference struct {
	// The cloud's identifier: an allocation id, or the address's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	ID string `json:"id"`
}

// An Origin is what an entry was before a claim took it.
// +kubebuilder:validation:Enum=New;Available;PreBound;Unclaimed;Released
type Origin string

// Origins.
const (
	OriginNew       Origin = "New"
	OriginAvailable Origin = "Available"
	OriginPreBound  Origin = "PreBound"
	OriginUnclaimed Origin = "Unclaimed"
	OriginReleased  Origin = "Released"
)

// A ClaimReference is the entry's half of a binding.
// +kubebuilder:validation:XValidation:rule="self.__namespace__ == oldSelf.__namespace__ && (self.name == oldSelf.name || has(oldSelf.releasedAt) && !has(self.releasedAt) && self.?origin.orValue(\"\") == 'Released') || has(oldSelf.releasedAt) && has(oldSelf.transferTo) && oldSelf.transferTo == self.__namespace__ + '/' + self.name",message="spec.claimRef cannot move to another claim: clear it first, or run kubectl ipam transfer"
type ClaimReference struct {
	// The claim's namespace.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// The claim's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// The claim's UID. Set by the provider.
	UID types.UID `json:"uid,omitempty"`
	// A random value that the claim also carries, so that the two find each
	// other after a restore. Set by the provider.
	// +kubebuilder:validation:MaxLength=64
	Token string `json:"token,omitempty"`
	// For the address that a claim took on growing to Dual, a random value that tells
	// that attempt from others. Set by the provider.
	// +kubebuilder:validation:MaxLength=64
	Attempt string `json:"attempt,omitempty"`
	// What the entry was before, should the binding have to be undone.
	Origin Origin `json:"origin,omitempty"`
	// The entry was pre-bound to the claim's name before a restore cleared origin.
	// Set by the provider.
	WasPreBound bool `json:"wasPreBound,omitempty"`
	// When the claim took the entry.
	BoundAt *metav1.Time `json:"boundAt,omitempty"`
	// When the claim's deletion was seen.
	ReleasedAt *metav1.Time `json:"releasedAt,omitempty"`
	// The UID of the namespace that released the entry, and may ask for it again.
	// Set by the provider.
	NamespaceUID types.UID `json:"namespaceUID,omitempty"`
	// The claim gave the entry up before it had shown the address to anyone, so
	// the entry is deleted whatever its reclaim policy.
	Abandoned bool `json:"abandoned,omitempty"`
	// The claim had deletion protection when it went, so the entry stays Released
	// whatever its reclaim policy and the class's delay. Set by the provider.
	Protected bool `json:"protected,omitempty"`
	// When the history's present period began, if later than boundAt. Set by the provider.
	PeriodStart *metav1.Time `json:"periodStart,omitempty"`
	// The history has the released claim's last period. Set by the provider.
	Recorded bool `json:"recorded,omitempty"`
	// The claim, as namespace/name, to which the entry is pre-bound as soon as it is
	// released, whatever its reclaim policy. Set by kubectl ipam transfer.
	// +kubebuilder:validation:MaxLength=127
	// +kubebuilder:validation:Pattern=`^[a-z0-9][-a-z0-9]{0,62}/[a-z0-9][-.a-z0-9]{0,62}$`
	TransferTo string `json:"transferTo,omitempty"`
	// The claim, as namespace/name, from which the entry was transferred. Set by the provider.
	// +kubebuilder:validation:MaxLength=127
	TransferredFrom string `json:"transferredFrom,omitempty"`
}

// AddressStatus is an entry's state and recent history.
type AddressStatus struct {
	// Pending, Available, Bound, Released, Conflict, Lost or Unclaimed.
	Phase AddressPhase `json:"phase,omitempty"`
	// The claim, as namespace/name.
	Claim string `json:"claim,omitempty"`
	// The Service that has the address. Absent while it is attached to nothing.
	AssociatedTo *ServiceReference `json:"associatedTo,omitempty"`
	// The Services that have the address without its claim.
	Offenders []ServiceIdentity `json:"offenders,omitempty"`
	// Since when the claim has held the entry.
	BoundSince *metav1.Time `json:"boundSince,omitempty"`
	// Since when the entry has been bound and attached to nothing.
	IdleSince *metav1.Time `json:"idleSince,omitempty"`
	// Since when the entry has been Released.
	ReleasedSince *metav1.Time `json:"releasedSince,omitempty"`
	// The latest claim to hold the entry. It outlasts claimRef.
	LastHolder *LastHolder `json:"lastHolder,omitempty"`
	// Internal: the state of the address at its cloud.
	Cloud *CloudStatus `json:"cloud,omitempty"`
	// Internal: what the function asks the provider to do.
	Verdict *Verdict `json:"verdict,omitempty"`
	// Internal: what the provider sees.
	Observed *AddressObservation `json:"observed,omitempty"`

	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// A LastHolder is who had an address most recently.
type LastHolder struct {
	// The claim's namespace.
	Namespace string `json:"namespace"`
	// The claim's name.
	Name string `json:"name"`
	// The latest Service of that claim to have the address.
	Service string `json:"service,omitempty"`
	// That Service's UID.
	ServiceUID types.UID `json:"serviceUID,omitempty"`
}

// CloudStatus is the state of an address at its cloud.
type CloudStatus struct {
	// The cloud reports the address as associated with something.
	InUse bool `json:"inUse,omitempty"`
	// The managed resource has been told to delete the address.
	Releasing bool `json:"releasing,omitempty"`
	// When the cloud's provider asked for the address. Absent once that is recorded.
	RequestedAt *metav1.Time `json:"requestedAt,omitempty"`
	// The provider may have asked twice, and lost track of the first address.
	PossibleLeak bool `json:"possibleLeak,omitempty"`
}

// An Action is what a verdict allows the provider to do with an entry.
// +kubebuilder:validation:Enum=Offer;Record;Confirm;Abandon;Recycle;Delete
type Action string

// Actions.
const (
	// ActionOffer lets a claim take the entry.
	ActionOffer Action = "Offer"
	// ActionRecord copies the verdict's address and handle to spec.
	ActionRecord Action = "Record"
	// ActionConfirm lets the claim that is taking the entry call it bound.
	ActionConfirm Action = "Confirm"
	// ActionAbandon sends the claim that is taking the entry to another one.
	ActionAbandon Action = "Abandon"
	// ActionRecycle clears claimRef, or makes it a pre-binding: the one that it was, or a transfer's.
	ActionRecycle Action = "Recycle"
	// ActionDelete deletes the entry.
	ActionDelete Action = "Delete"
)

// A Verdict is void once the entry's spec has changed.
type Verdict struct {
	Action Action `json:"action"`
	// The generation of the entry that was judged.
	Generation int64  `json:"generation"`
	Address    string `json:"address,omitempty"`
	Handle     string `json:"handle,omitempty"`
}

// An AddressObservation is what the provider sees of an entry.
type AddressObservation struct {
	// The Services that have the address or carry its pin, placeholders aside. In a
	// class's own pool, the claim's Service is listed only once it has the address.
	Services []ServiceReference `json:"services,omitempty"`
	// Those of them that a live read found to have the address without its claim.
	Unentitled []ServiceIdentity `json:"unentitled,omitempty"`
	// The claim in claimRef does not exist, or is a stranger of the same name.
	ClaimMissing bool `json:"claimMissing,omitempty"`
	// The class serves the address, by its outside contract.
	ServedOutside bool `json:"servedOutside,omitempty"`
	// An earlier entry for the same cloud address.
	DuplicateOf string `json:"duplicateOf,omitempty"`
	// What the cluster itself uses the address for.
	InCluster Harm `json:"inCluster,omitempty"`
}

// IPAddressList is a list of entries.
// +kubebuilder:object:root=true
type IPAddressList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []IPAddress `json:"items"`
}

// Action returns what the function has ruled for the entry as it stands now,
// or "" if it has not ruled on this generation.
func (a *IPAddress) Action() Action {
	if v := a.Status.Verdict; v != nil && v.Generation == a.Generation {
		return v.Action
	}
	return ""
}

// CloudHandle returns the cloud's name for the address, if it has one yet.
func (a *IPAddress) CloudHandle() string {
	if ref := a.Spec.Source.ProviderRef; ref != nil {
		return ref.ID
	}
	return a.Spec.Handle
}

// InUseAtCloud reports whether a cloud has the address associated with something.
func (a *IPAddress) InUseAtCloud() bool {
	return a.Status.Cloud != nil && a.Status.Cloud.InUse
}

// HeldSince returns when the claim's present period in the history began. The entry
// must have a claimRef.
func (a *IPAddress) HeldSince() *metav1.Time {
	return cmp.Or(a.Spec.ClaimRef.PeriodStart, a.Spec.ClaimRef.BoundAt, &a.CreationTimestamp)
}

// Unrecorded reports whether the entry was released with no record in the history,
// as by a version that kept none.
func (r *ClaimReference) Unrecorded() bool {
	return r.Released() && !r.Recorded && !r.Abandoned
}

// PreBound reports whether an admin wrote the reference and no claim has taken
// it up. Like Held and Released, it is false for a nil reference.
func (r *ClaimReference) PreBound() bool {
	return r != nil && r.Token == "" && r.ReleasedAt == nil
}

// Held reports whether a claim has taken the entry and not released it.
func (r *ClaimReference) Held() bool {
	return r != nil && r.Token != "" && r.ReleasedAt == nil
}

// Released reports whether the claim was deleted.
func (r *ClaimReference) Released() bool {
	return r != nil && r.ReleasedAt != nil
}

// Key returns the claim's namespace/name.
func (r *ClaimReference) Key() string { return r.Namespace + "/" + r.Name }

// Names reports whether the reference points at the given claim name.
func (r *ClaimReference) Names(namespace, name string) bool {
	return r != nil && r.Namespace == namespace && r.Name == name
}
