package binding

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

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
}

// StampOf reads a Service's stamp. One that is malformed counts as absent.
func StampOf(s *corev1.Service) Stamp {
	var stamp Stamp
	text := s.Annotations[ipam.AnnotationPinned]
	if text == "" || json.Unmarshal([]byte(text), &stamp) != nil {
		return Stamp{}
	}
	return stamp
}

// Empty reports whether the stamp records nothing.
func (s Stamp) Empty() bool { return len(s.Entries) == 0 && len(s.Leaving) == 0 }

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
			return nil, fmt.Errorf("annotation %s names %q, but a Service can only use a claim of its own namespace: write the claim's name alone", ipam.AnnotationClaim, name)
		case len(validation.IsDNS1123Subdomain(name)) > 0:
			return nil, fmt.Errorf("annotation %s has %q, which is not a name: write the name of an IPAddressClaim", ipam.AnnotationClaim, name)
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
func (s *Service) IsHolder() bool { return s.Labels[ipam.LabelHolder] != "" }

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
