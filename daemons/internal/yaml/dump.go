package yaml

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

// Flow says which lists and maps are written in brackets.
type Flow int

// The values of PyYAML's default_flow_style.
const (
	FlowLeaves Flow = iota // None: those that hold only scalars
	FlowNever              // False: only empty ones
	FlowAlways             // True
)

// Options are the arguments of Salt's safe_dump, whose defaults are the zero value.
type Options struct {
	Flow          Flow
	Indent        int  // 2 unless from 2 to 9
	Width         int  // 80 unless over twice the indent; negative for no limit
	KeepOrder     bool // sort_keys=False, or how Salt writes an OrderedDict
	ASCII         bool // allow_unicode=False
	ExplicitStart bool
	ExplicitEnd   bool
}

// Dump returns the bytes that Salt's safe_dump writes through libyaml. A list
// or map that occurs twice gets an anchor, so cycles are no obstacle. It fails
// only on a value nested too deeply.
func Dump(v any, opts Options) ([]byte, error) {
	r := representer{opts: opts, seen: map[any]*node{}}
	root, err := r.represent(value.Of(v), 0)
	if err != nil {
		return nil, err
	}
	return emit(root, opts), nil
}

// node is a value with its spelling decided.
type node struct {
	tag      string  // tagSeq, tagMap or a scalar's
	text     string  // of a scalar
	children []*node // of a map: keys and values in turn
	flow     bool
	anchor   string
	written  bool
}

func (n *node) isScalar() bool { return n.tag != tagSeq && n.tag != tagMap }

type representer struct {
	opts    Options
	seen    map[any]*node
	anchors int
}

func (r *representer) represent(v any, depth int) (*node, error) {
	n := &node{tag: tagSeq}
	switch v.(type) {
	case *value.Map, *value.List:
		if first := r.seen[v]; first != nil {
			if first.anchor == "" {
				r.anchors++
				first.anchor = fmt.Sprintf("id%03d", r.anchors)
			}
			return first, nil
		}
		r.seen[v] = n
	case value.Tuple:
	default:
		n.tag, n.text = spell(v)
		return n, nil
	}
	if depth >= value.MaxDepth {
		return nil, fmt.Errorf("value is nested more than %d levels deep", value.MaxDepth)
	}
	items, _ := value.Items(v)
	if m, ok := v.(*value.Map); ok {
		n.tag, items = tagMap, r.entries(m)
	}
	leaves := true
	n.children = make([]*node, len(items))
	for i, item := range items {
		child, err := r.represent(item, depth+1)
		if err != nil {
			return nil, err
		}
		n.children[i] = child
		leaves = leaves && child.isScalar() && child.tag != tagBinary
	}
	n.flow = len(items) == 0 || r.opts.Flow == FlowAlways || r.opts.Flow == FlowLeaves && leaves
	return n, nil
}

// entries returns keys and values in turn. Keys that Python cannot sort keep
// their order.
func (r *representer) entries(m *value.Map) []any {
	keys := m.Keys()
	if !r.opts.KeepOrder && pyjson.SortKeys(keys) != nil {
		keys = m.Keys()
	}
	items := make([]any, 0, 2*len(keys))
	for _, key := range keys {
		items = append(items, key, m.Get(key))
	}
	return items
}

func spell(v any) (tag, text string) {
	switch x := v.(type) {
	case nil:
		return tagNull, "null"
	case string:
		return tagStr, strings.ToValidUTF8(x, "\ufffd")
	case bool:
		return tagBool, strings.ToLower(value.Repr(x))
	case int64, *big.Int:
		return tagInt, value.Repr(x)
	case float64:
		return tagFloat, spellFloat(x)
	case time.Time:
		return tagTimestamp, value.Str(x)
	case []byte:
		const bytesPerLine = 57
		var lines strings.Builder
		for ; len(x) > 0; x = x[min(len(x), bytesPerLine):] {
			lines.WriteString(base64.StdEncoding.EncodeToString(x[:min(len(x), bytesPerLine)]) + "\n")
		}
		return tagBinary, lines.String()
	}
	return tagNull, "NULL" // Salt's mark for a type that YAML lacks
}

func spellFloat(f float64) string {
	s := value.Repr(f)
	switch {
	case math.IsNaN(f):
		return ".nan"
	case math.IsInf(f, 0):
		return strings.Replace(s, "inf", ".inf", 1)
	case !strings.Contains(s, "."):
		return strings.Replace(s, "e", ".0e", 1) // YAML 1.1 reads 1e+20 as text
	}
	return s
}
