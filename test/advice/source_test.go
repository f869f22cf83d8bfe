package advice

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A text is a message or a quote, with … in place of each value.
type text struct{ file, words string }

var (
	// product matches the files whose strings can reach a user.
	product = regexp.MustCompile(`^((apis|cmd|functions|internal|providers)/.*\.go|(apis|package)/.*\.(yaml|tpl))$`)
	// support matches what only builds and tests use.
	support = regexp.MustCompile(`^internal/tools/|/(fixture|testdata)/`)

	formatVerb = regexp.MustCompile(`%(\[\d+\])?[-+#.\d]*[a-zA-Z]`)
	flagType   = regexp.MustCompile(`^(String|Bool|Int|Duration)`)
	chartFail  = regexp.MustCompile(`\bfail (?:\(printf )?"([^"]*)"`)
	celString  = regexp.MustCompile(`'([^']*)'`)
)

// read returns the product's messages, and the tests' quotes of them.
func read(tree fs.FS) (messages, quotes []text, err error) {
	err = fs.WalkDir(tree, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if file == ".git" && entry.IsDir() || file == "_output" {
			return fs.SkipDir
		}
		into, find := &messages, goMessages
		switch {
		case strings.HasPrefix(file, "test/advice/"), entry.IsDir():
			return nil
		case strings.HasSuffix(file, "_test.go"), strings.HasPrefix(file, "test/") && strings.HasSuffix(file, ".go"):
			into, find = &quotes, goQuotes
		case !product.MatchString(file), support.MatchString(file):
			return nil
		case strings.HasPrefix(file, "package/chart/templates/"):
			find = chartMessages
		case !strings.HasSuffix(file, ".go"):
			find = yamlMessages
		}
		source, err := fs.ReadFile(tree, file)
		if err != nil {
			return err
		}
		found, err := find(file, string(source))
		for _, words := range found {
			*into = append(*into, text{file, formatVerb.ReplaceAllString(words, value)})
		}
		return err
	})
	return messages, quotes, err
}

// goMessages leaves out the help of commands and flags, which answers no problem.
func goMessages(file, source string) ([]string, error) {
	return goStrings(file, source, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.KeyValueExpr:
			return slices.Contains([]string{"Use", "Short", "Long", "Example"}, nameOf(n.Key))
		case *ast.CallExpr:
			return len(n.Args) >= 3 && flagType.MatchString(callee(n))
		default:
			return false
		}
	})
}

// goQuotes returns the quotes in calls of Follow and Command. A file with "remedy" in its path keeps
// them in tables and passes them through helpers too, so there every string counts that is not only looked for.
func goQuotes(file, source string) ([]string, error) {
	if strings.Contains(file, "remedy") {
		return goStrings(file, source, func(n ast.Node) bool { return slices.Contains([]string{"Mentions", "Refused", "Plugin"}, callee(n)) })
	}
	var quotes []string
	_, err := goStrings(file, source, func(n ast.Node) bool {
		if call, ok := n.(*ast.CallExpr); ok && len(call.Args) >= 3 {
			if last, ok := map[string]int{"Follow": 2, "Command": 1}[callee(n)]; ok {
				quotes = append(quotes, flatten(call.Args[len(call.Args)-last]))
			}
		}
		return false
	})
	return quotes, err
}

// goStrings returns each string outside the skipped nodes. A concatenation is one string.
func goStrings(file, source string, skip func(ast.Node) bool) ([]string, error) {
	parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	var found []string
	joined := map[ast.Node]bool{}
	ast.Inspect(parsed, func(n ast.Node) bool {
		if skip(n) {
			return false
		}
		if e, ok := n.(ast.Expr); ok && !joined[e] && strings.Trim(flatten(e), value) != "" {
			found = append(found, flatten(e))
		}
		if sum, ok := n.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
			joined[sum.X], joined[sum.Y] = true, true
		}
		return true
	})
	return found, nil
}

func flatten(e ast.Expr) string {
	if sum, ok := e.(*ast.BinaryExpr); ok && sum.Op == token.ADD {
		return flatten(sum.X) + flatten(sum.Y)
	}
	if literal, ok := e.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		words, _ := strconv.Unquote(literal.Value)
		return words
	}
	return value
}

func callee(n ast.Node) string {
	if call, ok := n.(*ast.CallExpr); ok {
		return nameOf(call.Fun)
	}
	return ""
}

func nameOf(e ast.Expr) string {
	switch e := e.(type) {
	case *ast.Ident:
		return e.Name
	case *ast.SelectorExpr:
		return e.Sel.Name
	default:
		return ""
	}
}

func chartMessages(_, source string) (found []string, _ error) {
	for _, match := range chartFail.FindAllStringSubmatch(source, -1) {
		found = append(found, match[1])
	}
	return found, nil
}

// yamlMessages returns the denials of schemas and admission policies.
func yamlMessages(_, source string) (found []string, _ error) {
	var walk func(*yaml.Node)
	walk = func(n *yaml.Node) {
		for i, child := range n.Content {
			if walk(child); n.Kind != yaml.MappingNode || i%2 == 0 {
				continue
			}
			switch n.Content[i-1].Value {
			case "message":
				found = append(found, child.Value)
			case "messageExpression":
				var parts []string
				for _, match := range celString.FindAllStringSubmatch(child.Value, -1) {
					parts = append(parts, match[1])
				}
				found = append(found, value+strings.Join(parts, value)+value)
			}
		}
	}
	for decoder := yaml.NewDecoder(strings.NewReader(source)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found, nil
		} else if err != nil {
			return nil, err
		}
		walk(&document)
	}
}
