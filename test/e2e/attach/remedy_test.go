//go:build e2e

package attach

import (
	"fmt"
	"testing"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

func TestRemediesForRemovingOurKeys(t *testing.T) {
	t.Parallel()
	s := scenario.New(t)
	s.Unkeep()
	s.Configure(cilium.class(s, s.IP(1)))
	svc, address := cilium.attach(s, "web")
	pinAlone := overwrite(t, s, svc, func() { delete(svc.Annotations, "lbipam.cilium.io/ips") })

	replace := func() error {
		return overwrite(t, s, svc, func() { svc.Annotations = map[string]string{ipam.AnnotationClaim: "web"} })
	}
	checkHistory := steady(s, svc, address)
	s.Follow(fmt.Sprint(replace()), "If a controller replaces the annotations, ask an administrator to install the policy ipam-keep", s.Keep)
	s.Eventually(replace)
	checkHistory()

	s.Follow(fmt.Sprint(pinAlone), "any address of the class: to detach the address, remove any annotation "+ipam.AnnotationClaim+" or "+ipam.AnnotationClass, func() { s.Unname(svc) })
	s.AwaitUnpinned(svc)
	s.AwaitIngress(svc)
}
