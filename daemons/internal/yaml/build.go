package yaml

import (
	"slices"

	syntax "go.yaml.in/yaml/v3"

	"github.com/brine/brine/framing/value"
)

// builder turns a checked syntax tree into values.
type builder struct {
	plain bool                 // PyYAML's own rules instead of Salt's
	lines map[string]int       // filled if not nil
	built map[*syntax.Node]any // nil if the document has no anchors
}

// target follows an alias.
func target(n *syntax.Node) *syntax.Node {
	if n.Kind == syntax.AliasNode {
		return n.Alias
	}
	return n
}

func tagOf(n *syntax.Node) string {
	switch {
	case n.Kind != syntax.ScalarNode, n.Style&syntax.TaggedStyle != 0:
		return n.Tag
	case n.Style != 0:
		return tagStr
	}
	return resolve(n.Value)
}

func kindOf(n *syntax.Node) string {
	switch n.Kind {
	case syntax.MappingNode:
		return "mapping"
	case syntax.SequenceNode:
		return "sequence"
	}
	return "scalar"
}

func (b *builder) build(n *syntax.Node) (any, error) {
	n = target(n)
	if v, ok := b.built[n]; ok {
		return v, nil
	}
	v, err := b.construct(n)
	if b.built != nil && (n.Kind != syntax.ScalarNode || n.Anchor != "") {
		b.built[n] = v
	}
	return v, err
}

func (b *builder) construct(n *syntax.Node) (any, error) {
	switch tag := tagOf(n); {
	case n.Kind == syntax.ScalarNode:
		v, err := b.scalar(tag, n.Value)
		if err != nil {
			return nil, errorAt(n, "%v", err)
		}
		return v, nil
	case n.Kind == syntax.MappingNode && (tag == tagMap || tag == "!!omap" && !b.plain):
		return b.mapping(n)
	case n.Kind == syntax.MappingNode && tag == "!!set":
		m, err := b.mapping(n)
		return &value.List{Items: m.Keys()}, err
	case n.Kind == syntax.SequenceNode && tag == tagSeq:
		return sequence(n, b.build)
	case n.Kind == syntax.SequenceNode && (tag == "!!omap" || tag == "!!pairs"):
		return sequence(n, b.pair)
	default:
		return nil, errorAt(n, "could not determine a constructor for the tag '%s' on a %s", tag, kindOf(n))
	}
}

func sequence(n *syntax.Node, item func(*syntax.Node) (any, error)) (any, error) {
	items := make([]any, len(n.Content))
	for i, child := range n.Content {
		var err error
		if items[i], err = item(child); err != nil {
			return nil, err
		}
	}
	return &value.List{Items: items}, nil
}

func (b *builder) pair(n *syntax.Node) (any, error) {
	if n = target(n); n.Kind != syntax.MappingNode || len(n.Content) != 2 {
		return nil, errorAt(n, "expected a mapping of length 1")
	}
	key, err := b.build(n.Content[0])
	if err != nil {
		return nil, err
	}
	val, err := b.build(n.Content[1])
	return value.Tuple{key, val}, err
}

func (b *builder) mapping(n *syntax.Node) (*value.Map, error) {
	if err := b.flatten(n); err != nil {
		return nil, err
	}
	m := value.MakeMap(len(n.Content) / 2)
	for i := 0; i < len(n.Content); i += 2 {
		at := n.Content[i]
		key, err := b.build(at)
		if err != nil {
			return nil, err
		}
		if !value.Hashable(key) {
			return nil, errorAt(at, "found unacceptable key: a %s cannot be a key (is a {{ }} left unrendered?)", kindOf(target(at)))
		}
		val, err := b.build(n.Content[i+1])
		if err != nil {
			return nil, err
		}
		before := m.Len()
		if m.Set(key, val); m.Len() == before && !b.plain {
			return nil, errorAt(at, "found conflicting ID '%s'", value.Str(key))
		}
	}
	return m, nil
}

// flatten replaces a mapping's merge keys with the entries they bring in.
func (b *builder) flatten(n *syntax.Node) error {
	var merged []*syntax.Node
	own := n.Content[:0]
	for i := 0; i < len(n.Content); i += 2 {
		key, val := n.Content[i], n.Content[i+1]
		if k := target(key); k.Value == "<<" || k.Value == "=" || k.Style&syntax.TaggedStyle != 0 {
			switch tagOf(k) {
			case tagValue:
				k.Tag, k.Style = tagStr, syntax.TaggedStyle
			case tagMerge:
				entries, err := b.mergeSources(target(val))
				if err != nil {
					return err
				}
				merged = append(merged, entries...)
				continue
			}
		}
		own = append(own, key, val)
	}
	if n.Content = own; len(merged) > 0 {
		if !b.plain {
			merged = withoutKeys(merged, own)
		}
		n.Content = append(merged, own...)
	}
	return nil
}

// mergeSources returns the entries that a merge key names, last mapping first.
func (b *builder) mergeSources(n *syntax.Node) ([]*syntax.Node, error) {
	sources := []*syntax.Node{n}
	if n.Kind == syntax.SequenceNode {
		sources = n.Content
	}
	var entries []*syntax.Node
	for _, source := range slices.Backward(sources) {
		if source = target(source); source.Kind != syntax.MappingNode {
			return nil, errorAt(source, "expected a mapping or list of mappings for merging, but found %s", kindOf(source))
		}
		if err := b.flatten(source); err != nil {
			return nil, err
		}
		entries = append(entries, source.Content...)
	}
	return entries, nil
}

// withoutKeys drops the entries that own overrides. Like Salt, it compares keys
// as they are spelled.
func withoutKeys(entries, own []*syntax.Node) []*syntax.Node {
	taken := make(map[string]bool, len(own)/2)
	for i := 0; i < len(own); i += 2 {
		taken[target(own[i]).Value] = true
	}
	kept := entries[:0]
	for i := 0; i < len(entries); i += 2 {
		if !taken[target(entries[i]).Value] {
			kept = append(kept, entries[i], entries[i+1])
		}
	}
	return kept
}
