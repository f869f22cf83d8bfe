package claim

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	input "ipam.cozystack.io/configuration-ipam/apis/input/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	ct "ipam.cozystack.io/configuration-ipam/functions/ipam/compose/composetest"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
	"ipam.cozystack.io/configuration-ipam/test/advice"
)

// These backends do not run in the end-to-end tests, so the tests play the load balancer.

const (
	otherClaim   = "other"
	otherAddress = "203.0.113.8"
)

func contractOn(backend string) *inner.ClassContract {
	return ct.Contract(func(c *inner.ClassContract) { c.Spec.Provisioner = backend + "." + ipam.Group })
}

// told returns the outcome for the bound claim, with its Attached condition's reason and message.
func told(t *testing.T, contract *inner.ClassContract, services ...any) (outcome, ipam.Reason, string) {
	t.Helper()
	out := decide(t, boundClaim(), append(ct.World{contract, ct.Entry(ct.V4, ct.Held)}, services...))
	attached := ct.Condition(out.Effects, ipam.TypeAttached)
	return out, attached.Reason, attached.Message
}

// decideOther returns the outcome for a second claim.
func decideOther(t *testing.T, contract *inner.ClassContract, svc *corev1.Service) outcome {
	t.Helper()
	entry := ct.Entry(otherAddress, ct.Held)
	entry.Spec.ClaimRef.Name, entry.Spec.ClaimRef.UID = otherClaim, ct.UID(otherClaim)
	return decide(t, ct.Claim(ct.Called(ct.Tenant, otherClaim), ct.WithBinding(binding.Bound, entry.Name)), ct.World{contract, entry, svc})
}

func TestDeletingAServiceThatKeepsTheAddress(t *testing.T) {
	for backend, quote := range map[string]string{
		"kube-vip": "Delete the Service, or name another claim on it.",
		"openelb":  "If the address stays, delete the Service.",
		"purelb":   "Delete the Service.",
	} {
		t.Run(backend, func(t *testing.T) {
			services := ct.World{ct.Service("lb", ct.Leaving(ct.EntryV4), ct.Having(ct.V4))}
			_, _, message := told(t, contractOn(backend), services...)
			advice.Follow(t, message, quote, func() { services = nil })
			_, reason, _ := told(t, contractOn(backend), services...)
			ct.Equal(t, "The address is free for another Service.", ipam.ReasonIdle, reason)
		})
	}
}

func TestNamingAnotherClaimUnderKubeVIP(t *testing.T) {
	contract, svc := contractOn("kube-vip"), ct.Service("lb", ct.Leaving(ct.EntryV4), ct.Having(ct.V4))
	_, _, message := told(t, contract, svc)
	advice.Follow(t, message, "or name another claim on it", func() { ct.Annotated(svc, ipam.AnnotationClaim, otherClaim) })

	// kube-vip announces whatever the pin asks for.
	svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: pinsOf(decideOther(t, contract, svc))["lb"].Annotations["kube-vip.io/loadbalancerIPs"]}}
	ct.Equal(t, "The other claim has the Service.", ipam.ReasonAttached, ct.Condition(decideOther(t, contract, svc).Effects, ipam.TypeAttached).Reason)
	_, reason, _ := told(t, contract, svc)
	ct.Equal(t, "The first is free.", ipam.ReasonIdle, reason)
}

func TestAttachingALiveServiceUnderPureLB(t *testing.T) {
	contract, svc := contractOn("purelb"), ct.Service("lb", ct.Naming, ct.Having(otherAddress))
	out, _, _ := told(t, contract, svc)
	steps := pinsOf(out)["lb"].Warning.Message
	advice.Follow(t, steps, "Set its spec.type to ClusterIP.", func() {
		// The API server clears the status.
		svc.Spec.Type, svc.Status = corev1.ServiceTypeClusterIP, corev1.ServiceStatus{}
	})
	out, _, _ = told(t, contract, svc)
	pin := pinsOf(out)["lb"]
	advice.Follow(t, steps, "Once it has the label "+ipam.LabelClass+", set spec.type to LoadBalancer", func() {
		ct.Equal(t, "The label comes with the pin.", ct.Public, pin.Labels[ipam.LabelClass])
		svc.Spec.Type = corev1.ServiceTypeLoadBalancer
	})

	// PureLB reads the pin of a Service that has no address.
	_, reason, _ := told(t, contract, ct.With(svc, ct.Pinned(ct.EntryV4), ct.Having(pin.Annotations["purelb.io/addresses"])))
	ct.Equal(t, "The Service has the address.", ipam.ReasonAttached, reason)
}

// No claim binds in such a class, but a restore can bring one that is bound.
func TestABoundClaimUnderHetzner(t *testing.T) {
	svc := ct.Service("lb", ct.Naming)
	_, _, message := told(t, contractOn("hetzner"), svc)
	advice.Follow(t, message, "use a claim of another class", func() { ct.Annotated(svc, ipam.AnnotationClaim, otherClaim) })
	ct.Equal(t, "That claim pins it.", answers{"lb": pin}, answersOf(decideOther(t, ct.Contract(), svc)))
}

func TestAPinThatIsNoJSON(t *testing.T) {
	const key = "own.example/ips"
	contract, svc := contractOn("own"), ct.Service("lb", ct.Naming, ct.Annotation(key, ct.V4))
	contract.Spec.Declared = &input.DeclaredBackend{Capabilities: contract.Spec.Capabilities, PinAnnotation: key, PinFormat: input.PinJSONList}
	out, _, _ := told(t, contract, svc)
	advice.Follow(t, pinsOf(out)["lb"].Warning.Message, "which is not a JSON list of addresses: remove it", func() { delete(svc.Annotations, key) })
	out, _, _ = told(t, contract, svc)
	ct.Equal(t, "It is pinned, with no warning.", answers{"lb": pin}, answersOf(out))
}
