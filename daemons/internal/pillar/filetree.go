package pillar

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

type fileTreeArgs struct {
	RootDir        string `salt:"root_dir,required"`
	FollowDirLinks bool   `salt:"follow_dir_links" default:"false"`
	// Debug only adds log lines in Salt.
	Debug         bool   `salt:"debug" default:"false"`
	KeepNewline   any    `salt:"keep_newline" default:"false"`
	RenderDefault string `salt:"render_default"`
	_             any    `salt:"renderer_blacklist,unsupported"`
	_             any    `salt:"renderer_whitelist,unsupported"`
	Template      bool   `salt:"template" default:"false"`
}

// fileTree makes a pillar of the files under nodegroups/NAME and hosts/ID.
func fileTree(a fileTreeArgs) (source, error) {
	_, isBool := a.KeepNewline.(bool)
	if _, isList := value.Items(a.KeepNewline); !isBool && !isList {
		return nil, errors.New("keep_newline must be True, False or a list of globs")
	} else if a.RootDir == "" {
		return nil, errors.New("root_dir is empty")
	}
	return func(ctx context.Context, p *compilation) (*value.Map, error) {
		w := treeWalk{fileTreeArgs: a, tree: p.rootsTree(), budget: p.cfg.RenderMaxSize}
		dirs, err := w.folders(ctx)
		if err != nil {
			return nil, err
		}
		pillar := value.NewMap()
		for _, dir := range dirs {
			found, err := w.folder(ctx, dir, ".", nil)
			if err == nil {
				err = data.Update(pillar, found, false)
			}
			if err != nil {
				return nil, err
			}
		}
		return pillar, nil
	}, nil
}

// A treeWalk reads one minion's files.
type treeWalk struct {
	fileTreeArgs
	*tree
	budget int // bytes that may yet be read
}

// folders returns the minion's folders, of which later ones win. Some may not exist.
func (w *treeWalk) folders(ctx context.Context) ([]string, error) {
	if id := w.req.ID; !filepath.IsLocal(id) || id == "." || strings.Contains(id, "/") {
		return nil, fmt.Errorf("the minion ID %q is no folder name", id)
	}
	roots := []string{w.RootDir}
	if !filepath.IsAbs(w.RootDir) {
		// A relative root lies in the pillarenv's own folders, so without one there is none.
		roots = nil
		for _, dir := range w.pillarRoots().Strings(w.pillarenv) {
			roots = append(roots, filepath.Join(dir, w.RootDir))
		}
	} else if _, err := os.Stat(w.RootDir); err != nil {
		return nil, err
	}
	var dirs []string
	for _, root := range roots {
		groups, err := os.ReadDir(filepath.Join(root, "nodegroups"))
		if err != nil && !absent(err) {
			return nil, err
		}
		for _, group := range groups {
			if name := group.Name(); w.cfg.Opts.Map("nodegroups").Has(name) && w.matches(ctx, name, "nodegroup") {
				dirs = append(dirs, filepath.Join(root, "nodegroups", name))
			}
		}
		dirs = append(dirs, filepath.Join(root, "hosts", w.req.ID))
	}
	return dirs, nil
}

// folder returns the content of top/dir.
func (w *treeWalk) folder(ctx context.Context, top, dir string, above []fs.FileInfo) (*value.Map, error) {
	node := value.NewMap()
	info, err := os.Stat(filepath.Join(top, dir))
	if absent(err) || err == nil && revisits(above, info) {
		return node, nil
	}
	entries, err := os.ReadDir(filepath.Join(top, dir))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		var v any
		switch target, statErr := os.Stat(filepath.Join(top, name)); {
		case statErr != nil && !absent(statErr):
			err = statErr
		case statErr != nil || !target.IsDir() && !target.Mode().IsRegular():
			w.log.Warn("file_tree passes over what is not a regular file", "path", filepath.Join(top, name))
			continue
		case !target.IsDir():
			v, err = w.file(ctx, top, name)
		case entry.IsDir() || w.FollowDirLinks:
			v, err = w.folder(ctx, top, name, append(above, info))
		default:
			v = value.NewMap()
		}
		if err != nil {
			return nil, err
		}
		node.Set(entry.Name(), v)
	}
	return node, ctx.Err()
}

func (w *treeWalk) file(ctx context.Context, top, name string) (any, error) {
	location := filepath.Join(top, name)
	content, err := readFile(location, w.budget)
	if err != nil {
		return nil, err
	}
	w.budget -= len(content)
	if !w.keepsNewline(name) {
		content = bytes.TrimSuffix(content, []byte("\n"))
	}
	if !w.Template {
		return content, nil
	}
	in := w.template(ctx, w.envs[0], file{name, location, content})
	in.Pipeline = w.RenderDefault
	return w.renderer.Render(ctx, in)
}

func (w *treeWalk) keepsNewline(name string) bool {
	// Salt matches a file at the top as ./NAME.
	name = path.Dir(name) + "/" + path.Base(name)
	globs, _ := value.Items(w.KeepNewline)
	return w.KeepNewline == true || slices.ContainsFunc(globs, func(glob any) bool { return pyre.Glob(value.Str(glob), name) })
}
