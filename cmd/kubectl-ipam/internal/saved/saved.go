// Package saved reads Kubernetes objects from files as kubectl does: YAML or
// JSON, a List or many documents.
package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"

	inner "ipam.cozystack.io/configuration-ipam/apis/inner/v1alpha1"
	ipam "ipam.cozystack.io/configuration-ipam/apis/v1alpha1"
	"ipam.cozystack.io/configuration-ipam/cmd/kubectl-ipam/internal/state"
)

// Errors that Read wraps.
var (
	ErrEncoding  = errors.New("it is not UTF-8 text, nor UTF-16 or UTF-32 with a byte order mark: save it again as UTF-8")
	ErrSyntax    = errors.New("it is not valid YAML or JSON")
	ErrNotObject = errors.New("it is not a Kubernetes object: save the Services with kubectl get services -A -o yaml")
	ErrKind      = errors.New("there is no such kind: check the spelling of kind and apiVersion")
	ErrField     = errors.New("a field is not valid")
)

// ReadPaths reads files, the YAML and JSON files below folders, and stdin for "-".
func ReadPaths(paths []string, stdin io.Reader) (*state.State, error) {
	st, used := &state.State{}, &budget{}
	for _, root := range paths {
		if root == "-" {
			if err := used.readInto(st, stdin); err != nil {
				return nil, fmt.Errorf("cannot read standard input: %w", err)
			}
			continue
		}
		// The trailing separator makes the walk follow a link to a folder.
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			root += string(filepath.Separator)
		}
		err := filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
			manifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
			if err != nil || d.IsDir() || (path != root && !manifest) {
				return err
			}
			return used.readFile(st, path)
		})
		if err != nil {
			return nil, err
		}
	}
	st.SetContracts(st.Contracts)
	return st, nil
}

func (b *budget) readFile(st *state.State, path string) error {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := b.readInto(st, file); err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}
	return nil
}

// Read adds the objects of one file to st.
func Read(st *state.State, r io.Reader) error { return new(budget).readInto(st, r) }

// Add adds an object, a List or an array in JSON to st.
func Add(st *state.State, raw json.RawMessage) error { return add(st, raw, metav1.TypeMeta{}, 1) }

func (b *budget) readInto(st *state.State, r io.Reader) error {
	text, err := b.read(r)
	if err != nil {
		return err
	}
	docs, err := b.documents(text)
	if err != nil {
		return err
	}
	for _, doc := range docs {
		if err := Add(st, doc.json); err != nil {
			return fmt.Errorf("the document %s: %w", doc.where, err)
		}
	}
	return nil
}

// add files one object, list or array. The API server leaves the kind out of a
// typed list's items, so it is handed down.
func add(st *state.State, raw json.RawMessage, implied metav1.TypeMeta, depth int) error {
	var doc struct {
		metav1.TypeMeta `json:",inline"`

		Items []json.RawMessage `json:"items"`
	}
	doc.TypeMeta = implied
	isArray := bytes.HasPrefix(raw, []byte("["))
	var into any = &doc
	if isArray {
		into = &doc.Items
	}
	switch err := kjson.UnmarshalCaseSensitivePreserveInts(raw, into); {
	case string(raw) == "null":
		return nil
	case err != nil, !isArray && (doc.Kind == "" || doc.APIVersion == ""):
		return ErrNotObject
	case !isArray && !strings.HasSuffix(doc.Kind, "List"):
		return addObject(st, raw, doc.TypeMeta)
	case depth > maxListDepth:
		return fmt.Errorf("%w: Lists are nested more than %d deep: save the Services again with kubectl", ErrTooLarge, maxListDepth)
	}
	implied = metav1.TypeMeta{APIVersion: doc.APIVersion, Kind: strings.TrimSuffix(doc.Kind, "List")}
	for i, item := range doc.Items {
		if err := add(st, item, implied, depth+1); err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
	}
	return nil
}

func addObject(st *state.State, raw json.RawMessage, t metav1.TypeMeta) error {
	switch t {
	case metav1.TypeMeta{APIVersion: "v1", Kind: "Service"}:
		if err := appendDecoded(&st.Services, raw); err != nil {
			return err
		}
		return checkService(&st.Services[len(st.Services)-1])
	case metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}:
		return appendDecoded(&st.Namespaces, raw)
	case metav1.TypeMeta{APIVersion: ipam.APIVersion, Kind: ipam.ClassKind}:
		return appendDecoded(&st.Classes, raw)
	case metav1.TypeMeta{APIVersion: ipam.APIVersion, Kind: ipam.AddressKind}:
		return appendDecoded(&st.Entries, raw)
	case metav1.TypeMeta{APIVersion: ipam.APIVersion, Kind: ipam.ClaimKind}:
		return appendDecoded(&st.Claims, raw)
	case metav1.TypeMeta{APIVersion: inner.APIVersion, Kind: inner.ContractKind}:
		return appendDecoded(&st.Contracts, raw)
	}
	if misspelt(t) {
		return fmt.Errorf("%w: %q in %q", ErrKind, t.Kind, t.APIVersion)
	}
	// A flaw in a Deployment that was saved alongside is none of our business.
	if appendDecoded(&st.Others, raw) == nil {
		st.Others[len(st.Others)-1].TypeMeta = t
	}
	return nil
}

func appendDecoded[T any](items *[]T, raw json.RawMessage) error {
	var item T
	if err := kjson.UnmarshalCaseSensitivePreserveInts(raw, &item); err != nil {
		return fmt.Errorf("%w: %w", ErrField, err)
	}
	*items = append(*items, item)
	return nil
}
