package xpkg

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// StageInstall replaces dst with a copy of the checkout's package/install that
// names this release's registry.
func (r Release) StageInstall(root, dst string) error {
	if err := replaceFolder(dst, filepath.Join(root, "package", "install")); err != nil {
		return err
	}
	return rewrite(filepath.Join(dst, "runtime.yaml"), SourceRegistry, r.Registry)
}

// StageChart replaces dst with a copy of the checkout's package/chart that has no
// links in it, and installs this release by default.
func (r Release) StageChart(root, dst string) error {
	if err := replaceFolder(dst, filepath.Join(root, "package", "chart")); err != nil {
		return err
	}
	for _, linked := range []string{"install", "monitoring"} {
		if err := replaceFolder(filepath.Join(dst, linked), filepath.Join(root, "package", linked)); err != nil {
			return err
		}
	}
	if err := rewrite(filepath.Join(dst, "values.yaml"), SourceRegistry, r.Registry); err != nil {
		return err
	}
	// version is appVersion without its v.
	return rewrite(filepath.Join(dst, "Chart.yaml"), strings.TrimPrefix(DefaultVersion, "v"), strings.TrimPrefix(r.Version, "v"))
}

func replaceFolder(dst, src string) error {
	if err := os.RemoveAll(dst); err != nil {
		return err
	}
	if err := os.CopyFS(dst, os.DirFS(src)); err != nil {
		return fmt.Errorf("cannot copy %s: %w", src, err)
	}
	return nil
}

func rewrite(path, old, replacement string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !bytes.Contains(data, []byte(old)) {
		return fmt.Errorf("%s no longer says %q", path, old)
	}
	return os.WriteFile(path, bytes.ReplaceAll(data, []byte(old), []byte(replacement)), 0o600)
}
