package check

import (
	"path"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

// top reads a top file, whose targets are under its environments and name SLS of some trees.
func (r *reader) top(envs []*node, trees []*tree) {
	for _, env := range envs {
		if env.key == "include" {
			continue
		}
		for _, tgt := range env.children {
			kinds := []string{"compound"}
			for _, n := range tgt.called("match") {
				kinds = n.scalars()
			}
			for _, kind := range kinds {
				if !computed(kind) {
					r.target(tgt.key, kind, nil, tgt.at)
				}
			}
			for _, n := range tgt.children {
				if !n.keyed && tgt.called("ignore_missing") == nil {
					r.refersTo(n.key, trees, n.at)
				}
			}
		}
	}
}

// target reports a target that is of a type that Brine lacks, or has a word that is.
func (r *reader) target(text, kind string, nodegroups *value.Map, at Place) {
	if _, err := target.Compile(text, kind, "", nodegroups); err != nil && strings.Contains(err.Error(), "not supported") {
		r.add(Unsupported, "target", text, err.Error(), at)
	}
}

// includes looks for the SLS that a file includes, given the nodes at its top.
func (r *reader) includes(top []*node, trees []*tree) {
	for _, include := range top {
		if include.key != "include" {
			continue
		}
		for _, n := range include.children {
			switch {
			case !n.item:
			case n.text != "": // after the name of an environment
				r.refersTo(unquote(n.text), trees, n.at)
			default:
				r.refersTo(n.key, trees, n.at)
			}
		}
	}
}

// refersTo reports an SLS that is in none of some trees. It then lies where
// the check did not look, such as in a formula from git, or nowhere.
func (r *reader) refersTo(sls string, trees []*tree, at Place) {
	if computed(sls) || sls == "" {
		return
	}
	rest := strings.TrimLeft(sls, ".")
	file := strings.ReplaceAll(rest, ".", "/")
	if dots := len(sls) - len(rest); dots > 0 {
		file = path.Join(r.name, strings.Repeat("../", dots), file)
	}
	files := []string{file + ".sls", path.Join(file, "init.sls")}
	found := slices.ContainsFunc(trees, func(t *tree) bool {
		if !strings.ContainsAny(file, "*?[") {
			return t.paths[files[0]] != "" || t.paths[files[1]] != ""
		}
		return slices.ContainsFunc(t.names, func(name string) bool { return pyre.Glob(files[0], name) || pyre.Glob(files[1], name) })
	})
	if !found && !r.excluded(files[0]) && !r.excluded(files[1]) {
		r.add(Unread, "SLS", strings.ReplaceAll(file, "/", "."), elsewhere, at)
	}
}
