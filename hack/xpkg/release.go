// Package xpkg builds the project's Crossplane packages and pushes them, with
// the Crossplane CLI and no container engine.
package xpkg

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The packages' names, which are also the last part of their repositories.
const (
	Configuration = "configuration-ipam"
	Function      = "function-ipam"
	Provider      = "provider-ipam"
)

const (
	// SourceRegistry stands for the real registry in the source tree.
	SourceRegistry = "registry.example.com/ipam"
	// DefaultVersion is the version that is built when none is given.
	DefaultVersion = "v0.1.0"
)

// A Release says where the packages live and under which tag.
type Release struct {
	// Registry is a host and an optional path, such as registry.example.com/acme.
	Registry string
	// Version is a semantic version with a leading v.
	Version string
}

// maxPath is the longest registry path that leaves room for the function's and the provider's names in a DNS label.
const maxPath = 63 - len("/"+Function)

// A tag cannot hold semver's "+build" part.
var versionPattern = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

// Validate refuses what Crossplane would refuse only at install time.
func (r Release) Validate() error {
	if !versionPattern.MatchString(r.Version) {
		return fmt.Errorf("version %q is not like v1.2.3 or v1.2.3-rc.1, so Crossplane could not resolve dependencies on it", r.Version)
	}
	if _, err := name.NewTag(r.Ref(Configuration), name.StrictValidation); err != nil || strings.Contains(r.Registry+"/", "//") {
		return fmt.Errorf("registry %q is not a host with an optional path, like %s", r.Registry, SourceRegistry)
	}
	switch host, path, _ := strings.Cut(r.Registry, "/"); {
	case !strings.Contains(host, "."):
		return fmt.Errorf("registry %q has no dot in its host, so Crossplane would refuse the packages: use a full name or an IP address", r.Registry)
	case path != "" && !unicode.IsLower(rune(path[0])):
		return fmt.Errorf("the path of registry %q must start with a letter, since Crossplane names the function's Service after it", r.Registry)
	case len(path) > maxPath:
		return fmt.Errorf("the path of registry %q may have at most %d characters, or Crossplane would cut the packages' names short", r.Registry, maxPath)
	}
	return nil
}

// Ref returns the image reference of a package.
func (r Release) Ref(pkg string) string {
	return r.Registry + "/" + pkg + ":" + r.Version
}

// ObjectName returns the name that Crossplane gives a package that it installs
// as a dependency: its repository path as a DNS label.
func (r Release) ObjectName(pkg string) string {
	_, path, _ := strings.Cut(r.Registry+"/"+pkg, "/")
	path = path[:min(len(path), 63)]
	return strings.Trim(strings.NewReplacer("/", "-", ".", "-", "_", "").Replace(path), "-")
}

// Localize points an object from the source tree at this release: a package's
// dependencies on our other packages, and a Composition's calls to our function.
func (r Release) Localize(obj *unstructured.Unstructured) {
	for _, dep := range specItems(obj, "dependsOn") {
		source, _ := dep["package"].(string)
		if pkg, ours := strings.CutPrefix(source, SourceRegistry+"/"); ours {
			dep["package"] = r.Registry + "/" + pkg
			// Not an exact pin, so that dependencies can be upgraded first
			// while the old Configuration stays healthy.
			dep["version"] = ">=" + r.Version
		}
	}
	for _, step := range specItems(obj, "pipeline") {
		if ref, _ := step["functionRef"].(map[string]any); ref["name"] == Function {
			ref["name"] = r.ObjectName(Function)
		}
	}
}

// specItems returns the objects in a list under spec, for editing in place.
func specItems(obj *unstructured.Unstructured, field string) []map[string]any {
	spec, _ := obj.Object["spec"].(map[string]any)
	list, _ := spec[field].([]any)
	var items []map[string]any
	for _, v := range list {
		if item, ok := v.(map[string]any); ok {
			items = append(items, item)
		}
	}
	return items
}
