//go:build e2e

// Package singlestack runs on a cluster whose Services have IPv4 only.
package singlestack

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/controlplane"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

func TestMain(m *testing.M) {
	scenario.Main(m, controlplane.Options{Args: map[string][]string{controlplane.APIServer: {"--service-cluster-ip-range=10.96.0.0/16"}}})
}

// MetalLB adds an IPv6 address under PreferDualStack even here, if the pool has one.
func TestPreferDualStack(t *testing.T) {
	s := scenario.New(t)
	class := s.Configure(s.Class(s.IP(1)))
	claim, svc := s.Bind(s.Claim("web")), s.Service("lb", "web")
	prefer := func() { svc.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyPreferDualStack) }
	prefer()
	s.Attach(svc, claim)
	history := scenario.Record(s, svc)

	s.Eventually(func() error { return scenario.Diff("the census", int64(1), class.Status.Observed.PreferDualStack) }, class)
	s.Reconfigure(class, func() { class.Spec.Parameters = scenario.Addresses(s.IP(1), s.IP6(1)) })
	scenario.Mentions(t, s.AwaitReason(class, ipam.TypeConfigured, ipam.ReasonPreferDualStack).Message, "SingleStack")
	s.Edit(svc, func() { svc.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack) })
	s.AwaitReason(class, ipam.TypeConfigured, ipam.ReasonConfigured)

	s.Eventually(func() error {
		s.Get(svc)
		prefer()
		return scenario.Diff("denied", true, s.Client.Update(t.Context(), svc, client.DryRunAll) != nil)
	})
	scenario.Refused(t, s.TryEdit(svc, prefer), "ipam-families", "someone else's")
	history.Never("the Service had anything but its address", func(svc *corev1.Service) bool { return scenario.HasIngress(svc, s.IP(1)) != nil })
}
