package catalog

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	input "ipam.cozystack.io/configuration-ipam/apis/input/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/internal/backend"
	bt "ipam.cozystack.io/configuration-ipam/internal/backend/backendtest"
	"ipam.cozystack.io/configuration-ipam/internal/manifest"
)

// required holds the parameters that a backend cannot do without.
var required = map[string]string{
	"aws":   "{region: r, subnets: [a]}",
	"gcp":   "{region: r}",
	"azure": "{location: l, resourceGroupName: g}",
}

func TestDriver(t *testing.T) {
	declaration := &input.DeclaredBackend{Capabilities: []ipam.Capability{ipam.CanAllocate}}
	cases := map[string]struct {
		contract inner.ContractSpec
		want     []ipam.Capability
		err      error
	}{
		"BuiltIn": {
			contract: inner.ContractSpec{Provisioner: "gcp.ipam.cozystack.io", Parameters: &runtime.RawExtension{Raw: bt.JSON(t, "{region: r, adoptOnly: true}")}},
			want:     []ipam.Capability{ipam.CanAdopt, ipam.CanPin},
		},
		"DeclarationWins": {contract: inner.ContractSpec{Provisioner: "metallb.ipam.cozystack.io", Declared: declaration}, want: declaration.Capabilities},
		"Unknown":         {contract: inner.ContractSpec{Provisioner: "metallb"}, err: ErrUnknownProvisioner},
		"Unnamed":         {contract: inner.ContractSpec{Declared: declaration}, err: ErrUnknownProvisioner},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			d, err := Driver(bt.Class, &tc.contract)
			if !errors.Is(err, tc.err) {
				t.Fatalf("got error %v, want %v", err, tc.err)
			}
			if err == nil {
				bt.Equal(t, tc.want, d.Traits().Capabilities)
			}
		})
	}
}

// What a backend declares, it has to be able to do.
func TestEveryBackendKeepsItsWord(t *testing.T) {
	for _, b := range All() {
		t.Run(b.Name, func(t *testing.T) {
			d := bt.Driver[backend.Driver](t, b, required[b.Name])
			traits := d.Traits()
			can := func(c ipam.Capability) bool { return slices.Contains(traits.Capabilities, c) }
			_, ranged := d.(backend.Ranged)
			_, cloud := d.(backend.Cloud)
			bt.Equal(t, ranged || cloud, can(ipam.CanAllocate))
			bt.Equal(t, cloud, can(ipam.CanAdopt))
			bt.Equal(t, false, strings.Contains(strings.ToLower(traits.DetachRemedy), b.Name))
			for _, key := range traits.SharingAnnotation {
				bt.Equal(t, true, slices.Contains(b.Keys.Share, key))
			}

			pin, refusal := d.Pin(backend.PinRequest{
				Service:   bt.Service(nil, corev1.ServiceSpec{}),
				Addresses: []backend.Address{{IP: netip.MustParseAddr("192.0.2.1"), Handle: "one"}},
			})
			bt.Equal(t, can(ipam.CanPin), refusal == nil)
			if refusal == nil {
				// The key that admission guards first is the one written, and it reads back.
				want := map[bool]string{false: "192.0.2.1", true: "one"}[cloud]
				bt.Equal(t, want, pin[b.Keys.Pin[0]])
				bt.Equal(t, []string{want}, d.Requested(bt.Service(pin, corev1.ServiceSpec{})))
			}
		})
	}
}

func TestEveryBackendHasAComposition(t *testing.T) {
	for _, b := range All() {
		objects, err := manifest.Read("../../../compositions/" + b.Name)
		if err != nil {
			t.Fatal(err)
		}
		text, err := manifest.Marshal(objects...)
		bt.Equal(t, nil, err)
		bt.Equal(t, "ipaddressclass-"+b.Name, objects[0].GetName())
		bt.Equal(t, true, strings.Contains(string(text), "provisioner: "+b.Provisioner()+"\n"))
	}
}
