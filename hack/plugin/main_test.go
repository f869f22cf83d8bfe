package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newRelease stands a script that prints its arguments in for each binary.
func newRelease(t *testing.T) release {
	t.Helper()
	r := release{version: "v1.2.3-rc.1", url: "https://example.com/dl/", binaries: t.TempDir(), license: "../../LICENSE", out: t.TempDir()}
	for _, name := range []string{"linux/arm64/kubectl-ipam", "windows/amd64/kubectl-ipam.exe"} {
		name = filepath.Join(r.binaries, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte("#!/bin/sh\nprintf '[%s]' \"$@\"\n"), 0o600))
	}
	return r
}

// extract unpacks an archive under krew's rules, and returns each file's mode.
func extract(t *testing.T, data []byte, dir string) map[string]int64 {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	must(t, err)
	modes := map[string]int64{}
	for r := tar.NewReader(unzipped); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return modes
		}
		must(t, err)
		if h.Typeflag != tar.TypeReg || strings.Contains(h.Name, "..") || path.IsAbs(h.Name) {
			t.Fatalf("krew refuses %q, of type %c", h.Name, h.Typeflag)
		}
		content, err := io.ReadAll(r)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, h.Name), content, os.FileMode(h.Mode)))
		modes[h.Name] = h.Mode
	}
}

// A krewPlugin has the fields of krew's type that the manifest may use.
type krewPlugin struct {
	APIVersion, Kind string
	Metadata         struct{ Name string }
	Spec             struct {
		Version, ShortDescription, Description, Caveats, Homepage string

		Platforms []struct {
			URI, Sha256, Bin string
			Selector         struct{ MatchLabels map[string]string }
		}
	}
}

func TestKrewsRules(t *testing.T) {
	r := newRelease(t)
	must(t, r.write([]string{"linux/arm64", "windows/amd64"}))
	text, err := os.ReadFile(filepath.Join(r.out, "ipam.yaml"))
	must(t, err)
	var p krewPlugin
	must(t, yaml.UnmarshalStrict(text, &p))
	if diff := cmp.Diff([]string{"krew.googlecontainertools.github.com/v1alpha2", "Plugin", "ipam", r.version},
		[]string{p.APIVersion, p.Kind, p.Metadata.Name, p.Spec.Version}); diff != "" {
		t.Errorf("-want, +got:\n%s", diff)
	}
	if short := p.Spec.ShortDescription; short == "" || strings.ContainsAny(short, "\r\n") {
		t.Errorf("the short description %q is not one line", short)
	}

	type download struct {
		URI, Bin string
		Selector map[string]string
		Files    map[string]int64
	}
	var got []download
	for _, platform := range p.Spec.Platforms {
		data, err := os.ReadFile(filepath.Join(r.out, path.Base(platform.URI)))
		must(t, err)
		if sum := fmt.Sprintf("%x", sha256.Sum256(data)); sum != platform.Sha256 {
			t.Errorf("%s has checksum %s, and the manifest says %s", platform.URI, sum, platform.Sha256)
		}
		got = append(got, download{platform.URI, platform.Bin, platform.Selector.MatchLabels, extract(t, data, t.TempDir())})
	}
	if diff := cmp.Diff([]download{
		{
			"https://example.com/dl/kubectl-ipam_v1.2.3-rc.1_linux_arm64.tar.gz", "kubectl-ipam",
			map[string]string{"os": "linux", "arch": "arm64"},
			map[string]int64{"kubectl-ipam": 0o755, "kubectl_complete-ipam": 0o755, "LICENSE": 0o644},
		},
		{
			"https://example.com/dl/kubectl-ipam_v1.2.3-rc.1_windows_amd64.tar.gz", "kubectl-ipam.exe",
			map[string]string{"os": "windows", "arch": "amd64"},
			map[string]int64{"kubectl-ipam.exe": 0o755, "LICENSE": 0o644},
		},
	}, got); diff != "" {
		t.Errorf("-want, +got:\n%s", diff)
	}
}

func TestTheCompleterKeepsAnEmptyWord(t *testing.T) {
	r, dir := newRelease(t), t.TempDir()
	a, err := r.pack("linux", "arm64")
	must(t, err)
	data, err := os.ReadFile(filepath.Join(r.out, a.name))
	must(t, err)
	extract(t, data, dir)
	t.Setenv("PATH", dir)
	out, err := exec.CommandContext(t.Context(), completer, "attach", "").Output()
	must(t, err)
	if diff := cmp.Diff("[__complete][attach][]", string(out)); diff != "" {
		t.Errorf("-want, +got:\n%s", diff)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	cases := map[string]struct{ version, url, platforms, want string }{
		"NoV":        {"1.2.3", "https://example.com", "linux/arm64", "VERSION"},
		"NoScheme":   {"v1.2.3", "example.com/dl", "linux/arm64", "PLUGIN_URL"},
		"NoPlatform": {"v1.2.3", "https://example.com", "", "PLUGIN_PLATFORMS"},
		"NoArch":     {"v1.2.3", "https://example.com", "linux", "os/arch"},
		"NotBuilt":   {"v1.2.3", "https://example.com", "darwin/arm64", "darwin/arm64"},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			r := newRelease(t)
			r.version, r.url = tc.version, tc.url
			if err := r.write(strings.Fields(tc.platforms)); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want a mention of %s", err, tc.want)
			}
		})
	}
}
