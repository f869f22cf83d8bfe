package main

import (
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

// pluginName is also the manifest's file name, as a krew index requires.
const pluginName = "ipam"

const description = `Reserves IP addresses, moves them between LoadBalancer Services and explains
what holds them. It also checks the installation, and imports the addresses that
live Services have.
`

const caveats = `The cluster needs the Crossplane package configuration-ipam. To check: kubectl ipam doctor

For completion, put an executable script named ` + completer + ` on your PATH:

` + completerScript

func (r release) writeManifest(archives []archive) error {
	platforms := make([]any, len(archives))
	for i, a := range archives {
		platforms[i] = map[string]any{
			"selector": map[string]any{"matchLabels": map[string]string{"os": a.os, "arch": a.arch}},
			"uri":      strings.TrimSuffix(r.url, "/") + "/" + a.name,
			"sha256":   a.sha256,
			"bin":      a.binary,
		}
	}
	spec := map[string]any{
		"version":          r.version,
		"shortDescription": "Reserve and move LoadBalancer IP addresses",
		"description":      description,
		"caveats":          caveats,
		"platforms":        platforms,
	}
	if r.homepage != "" {
		spec["homepage"] = r.homepage
	}
	data, err := yaml.Marshal(map[string]any{
		"apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
		"kind":       "Plugin",
		"metadata":   map[string]string{"name": pluginName},
		"spec":       spec,
	})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, pluginName+".yaml"), data, 0o600)
}
