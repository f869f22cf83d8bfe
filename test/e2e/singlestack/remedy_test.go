//go:build e2e

package singlestack

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

func TestADetachedServiceMayPreferDualStack(t *testing.T) {
	s := scenario.New(t)
	s.Configure(s.Class(s.IP(1), s.IP6(1)))
	svc := s.Attach(s.Service("lb", "web"), s.Bind(s.Claim("web")))
	prefer := func() { svc.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack) }
	err := s.TryEdit(svc, prefer)
	scenario.Refused(t, err)
	s.Follow(err.Error(), "leave it SingleStack, or first detach the address, by removing annotation "+ipam.AnnotationClaim, func() {
		s.Annotate(svc, ipam.AnnotationClaim, "")
		s.AwaitUnpinned(svc)
	})
	s.Edit(svc, prefer)
}
