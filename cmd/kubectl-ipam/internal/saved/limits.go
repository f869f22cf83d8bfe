package saved

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlstream "go.yaml.in/yaml/v3"
)

// The limits on all of one command's files together. 20,000 Services, as kubectl saves
// them, take under half of each.
const (
	maxText = 128 << 20
	// maxValues bounds memory where values are short, since each takes far more than its text.
	maxValues = 10_000_000
	// maxAliased is what aliases may stand for. The library limits how many values that is, and not how long.
	maxAliased = 16 << 20
	// aliasedValueCost is what a value counts for there, besides its text.
	aliasedValueCost = 16
	indent           = 4

	maxYAMLDepth = 100
	// maxListDepth is low because each List is decoded once more for each that it is in.
	maxListDepth = 4
)

// ErrTooLarge means that the input is past a limit.
var ErrTooLarge = errors.New("it is past a limit")

const splitIt = "save only the LoadBalancer Services, or those of one namespace at a time"

// A budget is what the files so far have used up.
type budget struct{ text, values, aliased int }

func (b *budget) read(r io.Reader) ([]byte, error) {
	text, err := ReadText(r, int64(maxText-b.text))
	if errors.Is(err, ErrTooLarge) {
		return nil, fmt.Errorf("%w: the files have more than %d MiB of text: %s", err, maxText>>20, splitIt)
	}
	b.text += len(text)
	// Every value but the first follows one of these, so they can be counted before anything is parsed.
	for _, mark := range []string{":", ",", "[", "{", "?", "- ", "-\t", "-\n", "-\r", "-\u0085", "-\u2028", "-\u2029"} {
		b.values += bytes.Count(text, []byte(mark))
	}
	if b.values > maxValues {
		return nil, fmt.Errorf("%w: the files have more than %d million fields and items: %s", ErrTooLarge, maxValues/1_000_000, splitIt)
	}
	return text, err
}

// expand puts what each alias stands for in its place, so that any part of the document can be read alone.
func (b *budget) expand(n *yamlstream.Node, depth int, aliased bool) error {
	if aliased {
		// Each line is indented anew where the alias stands.
		b.aliased += len(n.Value) + len(n.Tag) + aliasedValueCost + indent*depth*strings.Count(n.Value, "\n")
	}
	switch {
	case depth > maxYAMLDepth:
		return fmt.Errorf("%w: line %d is nested more than %d levels deep: save the Services again with kubectl", ErrTooLarge, n.Line, maxYAMLDepth)
	case b.aliased > maxAliased:
		return fmt.Errorf("%w: the YAML aliases stand for more than %d MiB: save the Services again with kubectl, which writes none", ErrTooLarge, maxAliased>>20)
	}
	n.Anchor, n.HeadComment, n.LineComment, n.FootComment = "", "", "", ""
	for i, child := range n.Content {
		if child.Alias != nil {
			n.Content[i] = child.Alias
		}
		if err := b.expand(n.Content[i], depth+1, aliased || child.Alias != nil); err != nil {
			return err
		}
	}
	return nil
}
