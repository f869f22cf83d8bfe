//go:build e2e

// Package released restores a backup that the last release made.
package released

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"ipam.cozystack.io/configuration-ipam/test/controlplane"
	"ipam.cozystack.io/configuration-ipam/test/released"
	"ipam.cozystack.io/configuration-ipam/test/runbook"
	"ipam.cozystack.io/configuration-ipam/test/scenario"
)

// Naming the backend keeps the test off the control plane of `make up`.
func TestMain(m *testing.M) {
	scenario.Main(m, controlplane.Options{Backends: []string{controlplane.MetalLB}})
}

func TestTheReleasesBackupRestores(t *testing.T) {
	s := scenario.New(t)
	dir, err := released.Dir()
	scenario.Must(t, err)
	data, err := os.ReadFile(filepath.Join(dir, released.Picture))
	scenario.Must(t, err)
	var want scenario.Picture
	scenario.Must(t, json.Unmarshal(data, &want))
	// A backup has no status, and a Lost claim has no entry to read its address from again.
	lost := want.Claims["shop/lost"]
	lost.Addresses = nil
	want.Claims["shop/lost"] = lost

	s.Admin.Kubectl("apply", "--filename", filepath.Join(dir, released.Prepared))
	// kubectl refuses a field that the schema has lost.
	runbook.Shell{Dir: dir}.Follow(t, "restore.md", "Restore")
	same := func() error { return scenario.Diff("the cluster", want, s.Look()) }
	s.Eventually(same)
	s.Admin.Kubectl("apply", "--filename", filepath.Join(dir, released.Manifests))
	s.Consistently(same)
}
