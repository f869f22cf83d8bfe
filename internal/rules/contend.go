package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
)

// OnlyWaits reports whether a Service can do nothing but wait while the winner has
// a claim to itself: it has no pin or address to lose, and no better right.
//
// Only the first such Service in line gets a ServicePin, and the function is not
// told of the rest. So any number of them cost nothing at rest.
func OnlyWaits(s, winner *binding.Service, entries []*ipam.IPAddress) bool {
	if s.UID == winner.UID || len(s.Pinned.Entries) > 0 || slices.ContainsFunc(entries, s.Has) {
		return false
	}
	return slices.ContainsFunc(entries, winner.Has) ||
		winner.Spec.Type == corev1.ServiceTypeLoadBalancer || s.Spec.Type != corev1.ServiceTypeLoadBalancer
}

// InLine orders Services that have neither a claim's address nor its pin:
// LoadBalancers first, since charts annotate all of their Services, then the oldest.
func InLine(x, y *binding.Service) int {
	rank := func(s *binding.Service) int {
		if s.Spec.Type == corev1.ServiceTypeLoadBalancer {
			return 0
		}
		return 1
	}
	return cmp.Or(rank(x)-rank(y), x.CreationTimestamp.Compare(y.CreationTimestamp.Time), cmp.Compare(x.Name, y.Name))
}

// ClaimInUse is the message for a Service that has lost a claim to the winner.
func ClaimInUse(claim string, s, winner *binding.Service) string {
	return fmt.Sprintf("Claim %q is in use by Service %q, and Service %q gets the address after it. To move the address now, delete Service %[2]q or remove its %[4]s.%[5]s",
		claim, winner.Name, s.Name, ToRemove(winner), Stuck(winner))
}

// ToRemove names what has to go for a Service to name no claim. A class annotation
// that stayed would name one in the other's place.
func ToRemove(s *binding.Service) string {
	switch {
	case binding.ClassNamed(s.Service) != "":
		return "annotation " + ipam.AnnotationClass
	case s.Annotations[ipam.AnnotationClass] != "":
		return "annotations " + ipam.AnnotationClaim + " and " + ipam.AnnotationClass
	default:
		return "annotation " + ipam.AnnotationClaim
	}
}

// Stuck returns a further sentence on a Service that is being deleted, or "".
func Stuck(s *binding.Service) string {
	if s.DeletionTimestamp == nil {
		return ""
	}
	return fmt.Sprintf(" Service %q is being deleted, and stays until its finalizers are gone: %s.", s.Name, List(s.Finalizers))
}

// List joins items for a message, and cuts a long list short.
func List(items []string) string {
	const most = 5
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
