package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// maxNodeDepth is how far below the top a node is of any interest.
const maxNodeDepth = 8

// A node is one line of YAML. The lines of an outline come from all the branches
// of a template, so they are no document, and are related by their indentation.
type node struct {
	at   Place
	item bool // it begins with a dash
	// key is what comes before the colon or, if keyed is false, all the text.
	key   string
	keyed bool
	text  string // after the colon

	indent, depth int
	// parents are several if branches differ in what they put above it.
	parents, children []*node
}

var (
	keyPattern     = regexp.MustCompile(`^("[^"]*"|'[^']*'|[^\s"'\[{].*?)\s*:(?:\s+(.*))?$`)
	commentPattern = regexp.MustCompile(`^((?:[^"']|"[^"]*"|'[^']*')*?)\s+#.*`)
	anchorPattern  = regexp.MustCompile(`^&\S+\s*`)
)

// nodesOf returns the nodes at the top of an outline.
func nodesOf(lines []*jinja.Line) []*node {
	if len(lines) > 0 && strings.HasPrefix(strings.TrimSpace(withoutShebang(lines)[0].Text), "{") {
		return flowDocument(withoutShebang(lines))
	}
	root := &node{indent: -1, depth: -1}
	ends := map[*jinja.Line][]*node{} // the last nodes on the ways through a line
	for _, line := range lines {
		var before []*node
		for _, l := range line.After {
			before = with(before, ends[l]...)
		}
		n := parseLine(line)
		if n == nil {
			ends[line] = before
			continue
		}
		n.parents = enclosing(before, n.indent)
		if len(n.parents) == 0 {
			n.parents = []*node{root}
		}
		n.depth = n.parents[0].depth + 1
		if ends[line] = before; n.depth > maxNodeDepth || slices.ContainsFunc(n.parents, (*node).opensText) {
			continue
		}
		// A line that is all computed may be anything, so it comes between no others.
		if n.key != jinja.Unknown || n.keyed || n.item {
			ends[line] = []*node{n}
		}
		for _, p := range n.parents {
			p.children = append(p.children, n)
		}
		n.expandFlow()
	}
	return root.children
}

func withoutShebang(lines []*jinja.Line) []*jinja.Line {
	for len(lines) > 1 && strings.HasPrefix(lines[0].Text, "#") {
		lines = lines[1:]
	}
	return lines
}

// flowDocument reads a file that is one mapping in braces, as JSON is.
func flowDocument(lines []*jinja.Line) []*node {
	root := &node{at: Place{lines[0].File, lines[0].Number}, depth: -1}
	var text strings.Builder
	for _, l := range lines {
		text.WriteString(l.Text + "\n")
	}
	root.text = strings.TrimSpace(text.String())
	if root.expandFlow(); root.text != "" {
		return []*node{{at: root.at, key: jinja.Unknown}}
	}
	return root.children
}

func with(nodes []*node, more ...*node) []*node {
	for _, n := range more {
		if !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// enclosing returns the nearest nodes, at or above some, that are indented less.
func enclosing(from []*node, indent int) (found []*node) {
	for len(from) > 0 {
		var above []*node
		for _, n := range from {
			if n.indent < indent {
				found = with(found, n)
			} else {
				above = with(above, n.parents...)
			}
		}
		from = above
	}
	return found
}

// parseLine returns nil for a line that says nothing.
func parseLine(line *jinja.Line) *node {
	text := strings.TrimSpace(strings.TrimPrefix(line.Text, "\ufeff"))
	if text == "" || text[0] == '#' || text == "---" || text == "..." {
		return nil
	}
	n := &node{at: Place{line.File, line.Number}, indent: 2 * (len(line.Text) - len(strings.TrimLeft(line.Text, " ")))}
	if text == "-" || strings.HasPrefix(text, "- ") {
		// An item may stand at the indentation of its key.
		n.item, text = true, strings.TrimSpace(text[1:])
		n.indent++
	}
	n.key = text
	if strings.Contains(text, "#") {
		n.key = commentPattern.ReplaceAllString(text, "$1")
	}
	if m := keyPattern.FindStringSubmatch(n.key); m != nil {
		n.key, n.keyed, n.text = m[1], true, anchorPattern.ReplaceAllString(m[2], "")
	}
	n.key = unquote(n.key)
	return n
}

func unquote(text string) string {
	if len(text) > 1 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	return text
}

// opensText reports whether the lines below n are text, not structure.
func (n *node) opensText() bool {
	text := n.text
	if !n.keyed {
		text = n.key
	}
	return strings.HasPrefix(text, "|") || strings.HasPrefix(text, ">")
}

// expandFlow gives children to a node whose value is in brackets or braces.
func (n *node) expandFlow() {
	text := &n.text
	if n.item && !n.keyed {
		text = &n.key
	}
	if !strings.HasPrefix(*text, "[") && !strings.HasPrefix(*text, "{") {
		return
	}
	v, err := yaml.Load([]byte(*text))
	if err != nil {
		return
	}
	if m, ok := v.(*value.Map); ok && text == &n.key && m.Len() == 1 {
		n.key, n.keyed = value.Str(m.Keys()[0]), true
		n.adopt(m.Get(m.Keys()[0]))
		return
	}
	*text = ""
	n.adopt(v)
}

// adopt makes v the value of n.
func (n *node) adopt(v any) {
	child := func(item bool, key any, keyed bool) *node {
		c := &node{at: n.at, item: item, key: value.Str(key), keyed: keyed, depth: n.depth + 1, parents: []*node{n}}
		n.children = append(n.children, c)
		return c
	}
	m, isMap := v.(*value.Map)
	items, isList := value.Items(v)
	if !isMap && !isList {
		n.text = value.Str(v)
	}
	for key, entry := range m.All() {
		child(false, key, true).adopt(entry)
	}
	for _, item := range items {
		entries, isMap := item.(*value.Map)
		if !isMap {
			child(true, item, false)
		}
		for key, entry := range entries.All() {
			child(true, key, true).adopt(entry)
		}
	}
}

// nodeOf returns a setting as a node.
func nodeOf(name string, v any, at Place) *node {
	n := &node{at: at, key: name, keyed: true}
	n.adopt(v)
	return n
}

// computed reports whether a part of some text is only known at a run.
func computed(text string) bool { return strings.Contains(text, jinja.Unknown) }

// scalars returns n's value, or the items of that list.
func (n *node) scalars() (texts []string) {
	if n.text != "" && !n.opensText() {
		return []string{unquote(n.text)}
	}
	for _, c := range n.children {
		texts = append(texts, c.key)
	}
	return texts
}

// called returns the children with one of some keys.
func (n *node) called(keys ...string) (found []*node) {
	for _, c := range n.children {
		if c.keyed && slices.Contains(keys, c.key) {
			found = append(found, c)
		}
	}
	return found
}

// value returns n's scalar value as YAML reads it. One that is computed or not
// a scalar is Unknown.
func (n *node) value() any {
	if n.text == "" && len(n.children) == 0 {
		return nil
	}
	if n.text == "None" { // which adopt writes, and templates print
		return nil
	}
	v, err := yaml.Load([]byte(n.text))
	if err != nil || n.text == "" || computed(n.text) || n.opensText() {
		return jinja.Unknown
	}
	return v
}
