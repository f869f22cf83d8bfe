package saved

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yamlstream "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// A document is one top-level value of a file.
type document struct {
	// where is how an error names it.
	where string
	json  json.RawMessage
}

// documents reads a run of JSON values, or else a YAML stream.
func (b *budget) documents(text []byte) ([]document, error) {
	var docs []document
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		doc := document{where: fmt.Sprint("number ", len(docs)+1)}
		switch err := decoder.Decode(&doc.json); {
		case errors.Is(err, io.EOF):
			return docs, nil
		case err != nil, !bytes.ContainsAny(doc.json[:1], "[{"):
			return b.yamlDocuments(text)
		}
		docs = append(docs, doc)
	}
}

func (b *budget) yamlDocuments(text []byte) ([]document, error) {
	var docs []document
	for decoder := yamlstream.NewDecoder(bytes.NewReader(text)); ; {
		var node yamlstream.Node
		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrSyntax, err)
		}
		if err := b.expand(&node, 0, false); err != nil {
			return nil, err
		}
		doc := document{where: fmt.Sprint("at line ", node.Content[0].Line)}
		var err error
		if doc.json, err = listToJSON(*node.Content[0]); err != nil {
			return nil, fmt.Errorf("%w: in the document %s: %w\nif the file joins several saves, put a line with --- between them", ErrSyntax, doc.where, err)
		}
		docs = append(docs, doc)
	}
}

// listToJSON is toJSON, and takes a List's items one at a time. All at once, they
// would take several times the memory.
func listToJSON(n yamlstream.Node) (json.RawMessage, error) {
	var items []json.RawMessage
	n.Content = append([]*yamlstream.Node(nil), n.Content...)
	for i := 1; n.Kind == yamlstream.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i-1].Value != "items" || n.Content[i].Kind != yamlstream.SequenceNode {
			continue
		}
		for _, item := range n.Content[i].Content {
			one, err := toJSON(item)
			if err != nil {
				return nil, fmt.Errorf("in the item at line %d: %w", item.Line, err)
			}
			items = append(items, one)
		}
		n.Content[i] = &yamlstream.Node{Kind: yamlstream.SequenceNode}
	}
	rest, err := toJSON(&n)
	if err != nil || items == nil {
		return rest, err
	}
	var fields map[string]any
	if err := json.Unmarshal(rest, &fields); err != nil {
		return nil, err
	}
	fields["items"] = items
	return json.Marshal(fields)
}

// toJSON goes through text, so that values mean what they do to kubectl.
func toJSON(n *yamlstream.Node) (json.RawMessage, error) {
	text, err := yamlstream.Marshal(n)
	if err != nil {
		return nil, err
	}
	// Strict, because two saves appended with no "---" between them repeat every
	// key, and the second would silently replace the first.
	return yaml.YAMLToJSONStrict(text)
}
