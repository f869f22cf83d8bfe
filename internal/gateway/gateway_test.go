package gateway

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
)

func service(name string, labels map[string]string, owners ...metav1.OwnerReference) *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: labels, OwnerReferences: owners}}
}

type labels = map[string]string

func TestWhoseService(t *testing.T) {
	owner := metav1.OwnerReference{APIVersion: Group + "/v1beta1", Kind: "Gateway", Name: "a-long-name"}
	type facts struct {
		Title, Stranger string
		Local           bool
	}
	for name, tc := range map[string]struct {
		service *corev1.Service
		want    facts
	}{
		"Plain":             {service("lb", nil), facts{Title: "lb"}},
		"Labelled":          {service("lb", labels{labelName: "web"}), facts{Title: "lb (Gateway web)", Local: true}},
		"OwnerBeforeLabel":  {service("lb", labels{labelName: "a-lo"}, owner), facts{Title: "lb (Gateway a-long-name)", Local: true}},
		"AnotherGroupsKind": {service("lb", nil, metav1.OwnerReference{APIVersion: "networking.istio.io/v1", Kind: "Gateway", Name: "web"}), facts{Title: "lb"}},
		"NotAName":          {service("lb", nil, metav1.OwnerReference{APIVersion: Group + "/v1", Kind: "Gateway", Name: "a; rm b"}), facts{Title: "lb"}},
		"EnvoyHere":         {service("lb", labels{labelEnvoyName: "web", LabelEnvoyNamespace: "shop"}), facts{Title: "lb (Gateway web)", Local: true}},
		"EnvoyElsewhere":    {service("lb", labels{labelEnvoyName: "web", LabelEnvoyNamespace: "blog"}), facts{Title: "lb (Gateway blog/web)", Stranger: "blog"}},
		"Merged":            {service("lb", labels{LabelEnvoyClass: "eg"}), facts{Title: "lb", Stranger: "gatewayclass/eg"}},
	} {
		if diff := cmp.Diff(tc.want, facts{Title(tc.service), Stranger(tc.service), Local(tc.service) != nil}); diff != "" {
			t.Errorf("%s: -want, +got:\n%s", name, diff)
		}
	}
}

func TestServiceOfPrefersALoadBalancer(t *testing.T) {
	inside, outside := service("inside", labels{labelName: "web"}), service("outside", labels{labelName: "web"})
	outside.Spec.Type = corev1.ServiceTypeLoadBalancer
	for _, services := range [][]corev1.Service{{*inside, *outside}, {*outside, *inside}} {
		if diff := cmp.Diff(outside, ServiceOf("shop", "web", services)); diff != "" {
			t.Errorf("-want, +got:\n%s", diff)
		}
		if got := ServiceOf("blog", "web", services); got != nil {
			t.Errorf("a Gateway of another namespace has Service %s", got.Name)
		}
	}
}

func TestExplain(t *testing.T) {
	unknown, cilium := service("lb", labels{labelName: "web"}), service("lb", labels{labelName: "web", "io.cilium.gateway/owning-gateway": "web"})
	for _, tc := range []struct {
		service *corev1.Service
		reason  ipam.Reason
		want    string
	}{
		{service("lb", nil), ipam.ReasonPortConflict, "No."},
		{unknown, ipam.ReasonClaimInUse, `No. Service "lb" is made for Gateway "web".`},
		{unknown, ipam.ReasonFamilyMismatch, `No. Service "lb" is made for Gateway "web", so choose its families in the Gateway's parameters. If that changes the Service's first family, create the Gateway again.`},
		{cilium, ipam.ReasonPortConflict, `No. Service "lb" is made for Gateway "web" by Cilium, so change the Gateway's listeners.`},
	} {
		if diff := cmp.Diff(tc.want, Explain(tc.service, tc.reason, "No.")); diff != "" {
			t.Errorf("-want, +got:\n%s", diff)
		}
	}
}
