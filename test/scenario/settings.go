package scenario

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/controlplane"
)

// Namespace names a namespace.
func Namespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// Set writes one of admission's settings, or with an empty value removes it.
func (s *Scenario) Set(key, value string) {
	s.t.Helper()
	s.Admin.Annotate(Namespace(ipam.SystemNamespace), key, value)
}

// Unkeep takes the test's namespace out of what controlplane.InstallKeep has installed.
func (s *Scenario) Unkeep() {
	s.t.Helper()
	s.Admin.Label(Namespace(s.Namespace), controlplane.UnkeptLabel, "true")
}

// Keep undoes Unkeep. It stands for installing ipam-keep, which other tests need installed all along.
func (s *Scenario) Keep() {
	s.t.Helper()
	s.Admin.Label(Namespace(s.Namespace), controlplane.UnkeptLabel, "")
}
