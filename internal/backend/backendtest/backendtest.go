// Package backendtest runs the tables of the backends' unit tests.
package backendtest

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	"ipam.cozystack.io/configuration-ipam/internal/binding"
)

// Class is the name of the class in every test.
const Class = "public"

// Driver returns a backend's driver for parameters written in YAML.
func Driver[D backend.Driver](t *testing.T, b backend.Backend, parameters string) D {
	t.Helper()
	d, err := b.New(Class, JSON(t, parameters))
	if err != nil {
		t.Fatalf("the parameters are refused: %v", err)
	}
	typed, ok := d.(D)
	if !ok {
		t.Fatalf("%T is no %T", d, new(D))
	}
	return typed
}

// JSON converts YAML.
func JSON(t *testing.T, text string) json.RawMessage {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// Equal fails the test unless the values are equal. Nil and empty count as equal.
func Equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
		t.Errorf("-want, +got:\n%s", diff)
	}
}

// Encodes fails the test unless a value encodes to what the YAML says.
func Encodes(t *testing.T, want string, value any) {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	var decoded [2]any
	for i, data := range []json.RawMessage{JSON(t, want), data} {
		if err := json.Unmarshal(data, &decoded[i]); err != nil {
			t.Fatal(err)
		}
	}
	Equal(t, decoded[0], decoded[1])
}

// Refuses checks that each set of parameters gets an error that names a field.
func Refuses(t *testing.T, b backend.Backend, fieldByParameters map[string]string) {
	t.Helper()
	for parameters, field := range fieldByParameters {
		if _, err := b.New(Class, JSON(t, parameters)); err == nil || !strings.Contains(err.Error(), field) {
			t.Errorf("parameters %s: got error %v, want one that names %s", parameters, err, field)
		}
	}
}

// ReadsPool checks what a driver makes of a live pool's spec.
func ReadsPool(t *testing.T, d backend.PoolReader, spec string, want ...string) {
	t.Helper()
	all, _, err := d.ReadPool(backend.Observed{Spec: JSON(t, spec)})
	if err != nil {
		t.Fatal(err)
	}
	Equal(t, want, all.Strings())
}

// Service returns a Service with annotations and a spec.
func Service(annotations map[string]string, spec corev1.ServiceSpec) *binding.Service {
	return binding.ReadService(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Spec: spec})
}

// A PinCase is a request for a pin, and its answer.
type PinCase struct {
	Parameters  string
	Annotations map[string]string
	Spec        corev1.ServiceSpec
	// Live gives the Service a load balancer.
	Live bool
	// Addresses are written ip or ip=handle. The default is 192.0.2.1=one.
	Addresses  []string
	SharingKey string

	Want    map[string]string
	Refused ipam.Reason
}

// Pins runs a table of cases.
func Pins(t *testing.T, b backend.Backend, cases map[string]PinCase) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			r := backend.PinRequest{Service: Service(tc.Annotations, tc.Spec), SharingKey: tc.SharingKey}
			if tc.Live {
				r.Service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "lb.example.com"}}
			}
			if tc.Addresses == nil {
				tc.Addresses = []string{"192.0.2.1=one"}
			}
			for _, text := range tc.Addresses {
				ip, handle, _ := strings.Cut(text, "=")
				r.Addresses = append(r.Addresses, backend.Address{IP: netip.MustParseAddr(ip), Handle: handle})
			}
			got, refusal := Driver[backend.Driver](t, b, tc.Parameters).Pin(r)
			Equal(t, tc.Want, got)
			if refusal == nil {
				Equal(t, tc.Refused, "")
				return
			}
			Equal(t, tc.Refused, refusal.Reason)
			if refusal.Message == "" || refusal.Summary == "" || strings.Contains(strings.ToLower(refusal.Summary), b.Name) {
				t.Errorf("%+v needs a message, and a summary that does not name the backend", refusal)
			}
		})
	}
}
