package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// completer is the program through which kubectl completes the plugin. It is a
// script, because krew refuses an archive that holds a link.
const (
	completer       = "kubectl_complete-ipam"
	completerScript = "#!/bin/sh\nexec kubectl-ipam __complete \"$@\"\n"
)

type archive struct {
	os, arch     string
	name, binary string
	sha256       string
}

type file struct {
	name string
	mode int64
	data []byte
}

func (r release) pack(system, arch string) (archive, error) {
	a := archive{os: system, arch: arch, binary: "kubectl-ipam", name: fmt.Sprintf("kubectl-ipam_%s_%s_%s.tar.gz", r.version, system, arch)}
	var files []file
	if system == "windows" {
		a.binary += ".exe"
	} else {
		files = append(files, file{completer, 0o755, []byte(completerScript)})
	}
	binary, binaryErr := os.ReadFile(filepath.Join(r.binaries, system, arch, a.binary))
	license, licenseErr := os.ReadFile(r.license)
	if err := cmp.Or(binaryErr, licenseErr); err != nil {
		return a, err
	}
	data, err := tarball(append(files, file{a.binary, 0o755, binary}, file{"LICENSE", 0o644, license}))
	if err != nil {
		return a, err
	}
	a.sha256 = fmt.Sprintf("%x", sha256.Sum256(data))
	return a, os.WriteFile(filepath.Join(r.out, a.name), data, 0o600)
}

// tarball records no time and no owner, so equal files give an equal checksum.
func tarball(files []file) ([]byte, error) {
	var buf bytes.Buffer
	zipped := gzip.NewWriter(&buf)
	w := tar.NewWriter(zipped)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(w.Close(), zipped.Close())
	return buf.Bytes(), err
}
