package yaml

import (
	syntax "go.yaml.in/yaml/v3"

	"github.com/brine/brine/framing/value"
)

// Aliases share memory when loaded, but whatever sends or prints the value
// spells each one out. A document's aliases may stand for at most maxAliased
// bytes, counting each node as nodeCost plus its text.
const (
	maxAliased = 64 << 20
	nodeCost   = 32
	// untrustedGrowth bounds them by a multiple of the length of the text, too.
	untrustedGrowth = 128
)

// extent is what a node amounts to with its aliases spelled out.
type extent struct{ size, height int }

type checker struct {
	anchors map[string]*extent // nil while the anchored node is still open
	aliased int
	limit   int // on aliased
}

// checkTree refuses a tree that is cyclic, too deep or too large once its
// aliases are followed, so that later passes can recurse freely.
func checkTree(root *syntax.Node, limit int) error {
	c := checker{anchors: map[string]*extent{}, limit: limit}
	_, err := c.measure(root, 0)
	return err
}

func (c *checker) measure(n *syntax.Node, depth int) (extent, error) {
	e := extent{size: nodeCost + len(n.Value)}
	switch n.Kind {
	case syntax.AliasNode:
		anchored := c.anchors[n.Value]
		if anchored == nil {
			return e, errorAt(n, "alias '%s' refers to a node that contains it", n.Value)
		}
		e = *anchored
		if c.aliased += e.size; c.aliased > maxAliased {
			return e, errorAt(n, "aliases expand to more than %d MiB", maxAliased>>20)
		} else if c.aliased > c.limit {
			return e, errorAt(n, "aliases make the document too large for its length")
		}
	case syntax.MappingNode, syntax.SequenceNode:
		e.height = 1
	}
	if depth+e.height > value.MaxDepth {
		return e, errorAt(n, "nested more than %d levels deep", value.MaxDepth)
	}
	if n.Anchor != "" {
		if _, ok := c.anchors[n.Anchor]; ok {
			return e, errorAt(n, "found duplicate anchor '%s'", n.Anchor)
		}
		c.anchors[n.Anchor] = nil
	}
	for _, child := range n.Content {
		sub, err := c.measure(child, depth+1)
		if err != nil {
			return e, err
		}
		e.size += sub.size
		e.height = max(e.height, sub.height+1)
	}
	if n.Anchor != "" {
		c.anchors[n.Anchor] = new(e)
	}
	return e, nil
}
