package spec

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/recod/recod/internal/limit"
)

// Parse reads the YAML documents of one file, and adds any problems to report. ok is false if the file could not be
// parsed at all.
func Parse(name string, data []byte, report *Report) (documents []*Node, ok bool) {
	documents, f, ok := parse(name, data, report)
	if f.refusal != nil {
		f.syntaxError(f.refusal)
	}
	return documents, ok
}

// parse is like Parse, but leaves an error of the YAML library in the file's refusal, since explaining it takes more parses.
func parse(name string, data []byte, report *Report) (documents []*Node, _ *file, ok bool) {
	text, err := decode(data)
	f := &file{name: name, lines: lineBreak.Split(text, -1), report: report}
	if bad := slices.IndexFunc(f.lines, notText); err != nil || bad >= 0 {
		f.addSyntaxError(position{max(bad, 0) + 1, 1}, "this is not UTF-8 text", "save the file as UTF-8")
		return nil, f, false
	}
	c := &converter{file: f}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, f, !c.overLimit
		}
		if err != nil {
			f.refusal = err
			return nil, f, false
		}
		for _, root := range document.Content {
			documents = append(documents, c.convert(root, 0))
		}
	}
}

// decode returns a file's text without its byte order mark.
func decode(data []byte) (string, error) {
	text, _, err := transform.String(unicode.BOMOverride(encoding.Nop.NewDecoder()), string(data))
	return text, err
}

// Lines returns the lines of a file, as problems number them.
func Lines(data []byte) []string {
	text, _ := decode(data) // Parse reports the error.
	return lineBreak.Split(text, -1)
}

// lineBreak matches what YAML counts as the end of a line, so that its line numbers are those of file.lines.
var lineBreak = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")

func notText(line string) bool { return !utf8.ValidString(line) || strings.Contains(line, "\x00") }

const quoteHint = "put the whole value in quotes: '...'"

// converter turns the YAML library's tree into Nodes. It expands aliases, applies merge keys, and rejects expressions
// that YAML has misread.
type converter struct {
	file      *file
	nodes     int  // the size of the tree so far, in which a long text counts as several nodes
	overLimit bool // the tree has passed the limit on size or depth
}

func (c *converter) convert(y *yaml.Node, depth int) *Node {
	n := &Node{file: c.file, at: position{y.Line, y.Column}, kind: broken}
	c.nodes += 1 + len(y.Value)/64
	if !c.overLimit && (c.nodes > limit.RuleFileNodes || depth > limit.RuleFileDepth) {
		c.overLimit = true
		n.report(fmt.Sprintf("with its aliases expanded, the file is past the limit of %d nodes, nested %d deep",
			limit.RuleFileNodes, limit.RuleFileDepth), "look for aliases that repeat each other, or refer to themselves")
	}
	switch {
	case c.overLimit:
	case y.Kind == yaml.AliasNode:
		return c.convert(y.Alias, depth+1)
	case !slices.Contains(standardTags, y.Tag):
		c.file.addSyntaxError(n.at, `YAML reads this "!" as a tag, and drops it`, `write "not", or `+quoteHint)
	case y.Kind == yaml.SequenceNode:
		n.kind = sequence
		n.flow = y.Style&yaml.FlowStyle != 0
		for content := y.Content; len(content) > 0; {
			item, used := c.element(y, content, depth)
			n.items = append(n.items, item)
			content = content[used:]
		}
	case y.Kind == yaml.MappingNode:
		n.kind = mapping
		n.pairs = c.pairs(y, depth)
	default:
		n.setScalar(y)
	}
	return n
}

// standardTags are the tags that YAML defines. Any other tag is really the "!" at the start of an expression.
var standardTags = []string{
	"", "!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!binary", "!!merge", "!!seq", "!!map", "!!set", "!!omap", "!!pairs",
}

func (n *Node) setScalar(y *yaml.Node) {
	if y.ShortTag() == "!!null" {
		n.kind = null
		return
	}
	n.kind = scalar
	n.text = y.Value
	n.textAt = n.at
	switch {
	case y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		n.textAt = position{n.at.line + 1, 1}
	case y.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		n.textAt.column++
	default:
		n.plain = true
	}
}

// element converts the first node of content, and returns how many nodes it spans. That is more
// than one where commas in [...] or {...} have split a call such as take(history, 5).
func (c *converter) element(parent *yaml.Node, content []*yaml.Node, depth int) (n *Node, used int) {
	n = c.convert(content[0], depth+1)
	if parent.Style&yaml.FlowStyle == 0 || !n.plain || unclosed(n.text) <= 0 {
		return n, 1
	}
	open := unclosed(n.text)
	for i := 1; i < len(content); i++ {
		open += unclosed(content[i].Value)
		if open <= 0 {
			c.file.addSyntaxError(n.at, "YAML splits this expression at its comma", quoteHint)
			n.kind = broken
			if parent.Kind == yaml.MappingNode && i%2 == 1 {
				i++ // the last piece became a key, and has a null value
			}
			return n, i + 1
		}
	}
	return n, 1
}

// unclosed returns how many more opening than closing parentheses text has.
func unclosed(text string) int { return strings.Count(text, "(") - strings.Count(text, ")") }

// pairs converts the entries of a map. The map's own keys override the keys that "<<" merges in.
func (c *converter) pairs(y *yaml.Node, depth int) []Pair {
	var own, merged []Pair
	first := map[string]*Node{}
	for content := y.Content; len(content) > 1; {
		key := c.convert(content[0], depth+1)
		isMerge := content[0].ShortTag() == "!!merge"
		if key.kind == null && content[0].Value != "" { // a key named null is still a name
			key.kind = scalar
			key.text = content[0].Value
		}
		val, used := c.element(y, content[1:], depth)
		content = content[1+used:]
		if val.kind == null {
			val.at = key.at
			if name, _, glued := strings.Cut(key.text, ":"); glued && key.plain && y.Style&yaml.FlowStyle != 0 {
				c.file.addSyntaxError(key.at, "YAML reads this as one word", "put a space after the colon")
				key.text = name
				val.kind = broken
			}
		}
		switch earlier := first[key.text]; {
		case isMerge:
			for _, m := range val.List() {
				merged = append(merged, m.Pairs()...)
			}
		case key.kind != scalar:
			key.ReportError("a key must be text", quoteHint)
		case earlier != nil:
			key.DefinedTwice(earlier)
		default:
			first[key.text] = key
			own = append(own, Pair{key, val})
		}
	}
	for _, p := range merged {
		if first[p.Key.text] == nil {
			first[p.Key.text] = p.Key
			own = append(own, p)
		}
	}
	return own
}
