// Command plugin packs the built plugin into archives, and writes their krew
// manifest. Its arguments are platforms, as os/arch.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A release is one version of the plugin, and where it is published.
type release struct {
	version, url, homepage string
	// binaries has a folder os/arch for each platform.
	binaries, license, out string
}

func main() {
	r := release{binaries: filepath.Join("_output", "plugin"), license: "LICENSE", out: filepath.Join("_output", "release")}
	flag.StringVar(&r.version, "version", "", "The version, such as v1.2.3.")
	flag.StringVar(&r.url, "url", "", "The folder that the archives will be downloaded from.")
	flag.StringVar(&r.homepage, "homepage", "", "The project's page, if it has one.")
	flag.Parse()
	if err := r.write(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

var semantic = regexp.MustCompile(`^v\d+\.\d+\.\d+([-+][0-9A-Za-z.+-]+)?$`)

func (r release) write(platforms []string) error {
	switch u, err := url.Parse(r.url); {
	case !semantic.MatchString(r.version):
		return fmt.Errorf("VERSION is %q, which krew would refuse: write it like v1.2.3 or v1.2.3-rc.1", r.version)
	case err != nil || u.Host == "":
		return fmt.Errorf("PLUGIN_URL is %q: write the URL of the folder that the archives will be in", r.url)
	case len(platforms) == 0:
		return errors.New("PLUGIN_PLATFORMS is empty: list some, such as linux/amd64")
	}
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	archives := make([]archive, len(platforms))
	for i, platform := range platforms {
		system, arch, ok := strings.Cut(platform, "/")
		if !ok {
			return fmt.Errorf("PLUGIN_PLATFORMS has %q: write os/arch, such as linux/amd64", platform)
		}
		var err error
		if archives[i], err = r.pack(system, arch); err != nil {
			return fmt.Errorf("cannot pack %s: %w", platform, err)
		}
	}
	return r.writeManifest(archives)
}
