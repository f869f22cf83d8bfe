package binding

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/iprange"
)

// MaxClaimsPerService bounds the list in a Service's annotation.
const MaxClaimsPerService = 16

// A Stamp records what we wrote on a Service. Its JSON is a stored format.
type Stamp struct {
	// Claims is the list that the Service named when it was pinned.
	Claims []string `json:"claims,omitempty"`
	// Entries are the entries that the pin asks for.
	Entries []string `json:"entries,omitempty"`
	// Annotations and Labels are the keys that are ours to remove.
	Annotations []string `json:"annotations,omitempty"`
	Labels      []string `json:"labels,omitempty"`
	// Leaving are entries that were unpinned and that the Service still has.
	// It is detaching from them, and no offender.
	Leaving []string `json:"leaving,omitempty"`
	// Blocked mirrors the pin's field of that name.
	Blocked bool `json:"blocked,omitempty"`

	inner.PinRules `json:",inline"`
}

// StampOf reads a Service's stamp. One that is malformed counts as absent.
func StampOf(s *corev1.Service) Stamp {
	var stamp Stamp
	text := s.Annotations[ipam.AnnotationPinned]
	if text == "" || json.Unmarshal([]byte(text), &stamp) != nil {
		return Stamp{}
	}
	// Anyone can write that annotation, so it only picks among the stamp's own keys.
	restored := strings.Split(s.Annotations[ipam.AnnotationRestored], ",")
	stamp.Borrowed = slices.DeleteFunc(stamp.Borrowed, func(key string) bool {
		if slices.Contains(restored, key) {
			stamp.Annotations = append(stamp.Annotations, key)
		}
		return slices.Contains(restored, key)
	})
	return stamp
}

// Empty reports whether the stamp records nothing.
func (s Stamp) Empty() bool { return len(s.Entries) == 0 && len(s.Leaving) == 0 }

// Parked reports whether our keys ask for no entry, and wait for the Service to lose its address.
func (s Stamp) Parked() bool { return len(s.Entries) == 0 && len(s.Annotations) > 0 }

// Parking returns the values of Park for the keys that are ours to write.
func (s Stamp) Parking() map[string]string {
	ours := maps.Clone(s.Park)
	maps.DeleteFunc(ours, func(key, _ string) bool { return !slices.Contains(s.Annotations, key) })
	return ours
}

// String returns the value of the annotation.
func (s Stamp) String() string { return encode(s) }

// ClaimsNamed returns the claims that a Service names, in the order written.
func ClaimsNamed(s *corev1.Service) ([]string, error) {
	text := strings.TrimSpace(s.Annotations[ipam.AnnotationClaim])
	if text == "" {
		return nil, nil
	}
	names := strings.Split(text, ",")
	if len(names) > MaxClaimsPerService {
		return nil, fmt.Errorf("annotation %s names %d claims: name at most %d", ipam.AnnotationClaim, len(names), MaxClaimsPerService)
	}
	for i, name := range names {
		name = strings.TrimSpace(name)
		switch {
		case strings.Contains(name, "/"):
			return nil, fmt.Errorf("annotation %s names %.80q, but a Service can only use a claim of its own namespace: write the claim's name alone", ipam.AnnotationClaim, name)
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			return nil, fmt.Errorf("annotation %s has %.80q, which is not a name: write the name of an IPAddressClaim", ipam.AnnotationClaim, name)
		case slices.Contains(names[:i], name):
			return nil, fmt.Errorf("annotation %s names %q twice: name each claim once", ipam.AnnotationClaim, name)
		}
		names[i] = name
	}
	return names, nil
}

// Ingress returns the addresses that a load balancer has given a Service.
func Ingress(s *corev1.Service) []netip.Addr {
	var out []netip.Addr
	for _, in := range s.Status.LoadBalancer.Ingress {
		if a, ok := iprange.ParseAddr(in.IP); ok {
			out = append(out, a)
		}
	}
	return out
}

// Held returns every address whose traffic a Service gets. spec.externalIPs
// bypasses all allocators, yet the service proxy honours it.
func Held(s *corev1.Service) []netip.Addr {
	out := Ingress(s)
	for _, text := range s.Spec.ExternalIPs {
		if a, ok := iprange.ParseAddr(text); ok && !slices.Contains(out, a) {
			out = append(out, a)
		}
	}
	return out
}

// A Service is a Service with our records on it read once.
type Service struct {
	*corev1.Service

	// Claims is empty if the Service names none, or if Invalid is set.
	Claims  []string
	Invalid error
	Stamp   Stamp
	Held    []netip.Addr
}

// ReadService reads our records on a Service.
func ReadService(s *corev1.Service) *Service {
	claims, err := ClaimsNamed(s)
	return &Service{Service: s, Claims: claims, Invalid: err, Stamp: StampOf(s), Held: Held(s)}
}

// Names reports whether the Service names the claim.
func (s *Service) Names(namespace, claim string) bool {
	return s.Namespace == namespace && slices.Contains(s.Claims, claim)
}

// AsksForClaim reports whether the Service has the claim annotation, well formed or not.
func (s *Service) AsksForClaim() bool { return len(s.Claims) > 0 || s.Invalid != nil }

// KeepsOldPin reports whether the Service asks for other claims than it is pinned for.
func (s *Service) KeepsOldPin() bool {
	return len(s.Stamp.Entries) > 0 && s.AsksForClaim() && !slices.Equal(s.Stamp.Claims, s.Claims)
}

// KeysIntact reports whether the Service is pinned, with every key that its stamp lists.
func (s *Service) KeysIntact() bool {
	lacks := func(have map[string]string, keys []string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { _, ok := have[key]; return !ok })
	}
	return len(s.Stamp.Entries) > 0 && !lacks(s.Annotations, s.Stamp.Annotations) && !lacks(s.Labels, s.Stamp.Labels)
}

// PrefersDualStack reports whether that is the Service's IP family policy.
func (s *Service) PrefersDualStack() bool {
	return s.Spec.IPFamilyPolicy != nil && *s.Spec.IPFamilyPolicy == corev1.IPFamilyPolicyPreferDualStack
}

// Families puts all that decides which families a load balancer serves in one string.
func (s *Service) Families() string {
	return fmt.Sprintf("%s%v", ptr.Deref(s.Spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack), s.Spec.IPFamilies)
}

// Entitled reports whether the Service names the claim that the entry is bound
// or pre-bound to.
func (s *Service) Entitled(e *ipam.IPAddress) bool {
	ref := e.Spec.ClaimRef
	return ref != nil && !ref.Released() && s.Names(ref.Namespace, ref.Name)
}

// Holds reports whether the Service gets the address's traffic.
func (s *Service) Holds(a netip.Addr) bool { return slices.Contains(s.Held, a) }

// Pinned reports whether the Service carries our pin for the entry.
func (s *Service) Pinned(entry string) bool { return slices.Contains(s.Stamp.Entries, entry) }

// IsHolder reports whether this is a Service of ours that keeps an address.
// The label alone is no evidence, since anyone on the allowlist can write it.
func (s *Service) IsHolder() bool {
	return s.Namespace == ipam.SystemNamespace && s.Labels[ipam.LabelHolder] != ""
}

// Reference names the Service.
func (s *Service) Reference() ipam.ServiceReference {
	return ipam.ServiceReference{Kind: "Service", Namespace: s.Namespace, Name: s.Name}
}

// ByHand returns an annotation that someone other than us wrote.
func (s *Service) ByHand(key string) (string, bool) {
	value, ok := s.Annotations[key]
	gate := value == ipam.GateValue && s.Annotations[ipam.AnnotationGate] == key
	if !ok || gate || slices.Contains(s.Stamp.Annotations, key) {
		return "", false
	}
	return value, true
}

// Leaving reports whether our pin for the entry was removed while the Service
// had its address.
func (s *Service) Leaving(entry string) bool { return slices.Contains(s.Stamp.Leaving, entry) }

// Balanced reports whether a load balancer has been set up for the Service.
func (s *Service) Balanced() bool { return len(s.Status.LoadBalancer.Ingress) > 0 }

// Has reports whether the Service gets the entry's traffic. Where its status
// shows a host name only, the cloud has to say that the address is in use.
func (s *Service) Has(e *ipam.IPAddress) bool {
	if s.Holds(AddressOf(e)) {
		return true
	}
	return e.InUseAtCloud() && s.Balanced() && len(Ingress(s.Service)) == 0 && (s.Pinned(e.Name) || s.Leaving(e.Name))
}

// Identity names the Service and its UID.
func (s *Service) Identity() ipam.ServiceIdentity {
	return ipam.ServiceIdentity{Namespace: s.Namespace, Name: s.Name, UID: s.UID}
}

// SharingKey is the key under which a claim's Services and holders share its
// addresses, unless the Services bring their own.
func SharingKey(namespace, claim string) string {
	return "ipam:" + namespace + "/" + claim
}
