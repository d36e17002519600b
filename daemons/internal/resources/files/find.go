package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

type findArgs struct {
	Path     homePath        `salt:"path,required" doc:"Where to start. It may be a glob."`
	Actions  []any           `salt:"args,varargs"`
	Name     string          `salt:"name" doc:"A glob of the name."`
	IName    string          `salt:"iname" doc:"The same, in any case."`
	Regex    string          `salt:"regex" doc:"A regular expression of the name's start."`
	IRegex   string          `salt:"iregex" doc:"The same, in any case."`
	Type     string          `salt:"type" doc:"Any of the letters f, d, b, c, p and s; l is a link that leads nowhere."`
	Owner    string          `salt:"owner" doc:"Users, by name or id."`
	Group    string          `salt:"group" doc:"Groups, by name or id."`
	Size     string          `salt:"size" doc:"A size such as 10k, after + for at least or - for at most."`
	Mtime    string          `salt:"mtime" doc:"A least age such as 1w2d or 3h, or after - a greatest."`
	MinDepth int             `salt:"mindepth" default:"0" doc:"1 leaves out the start."`
	MaxDepth module.Opt[int] `salt:"maxdepth" doc:"How many levels to enter."`
	Print    string          `salt:"print" doc:"What to return of each: path, name, size, type, mode, mtime, user, group or md5."`
	Delete   string          `salt:"delete" doc:"Remove the matches of these types; a is all."`
	Test     bool            `salt:"test" default:"false" doc:"Only list what delete would remove."`
	_        any             `salt:"grep,unsupported"`
	_        any             `salt:"exec,unsupported"`
}

// condition is asked of a file's name, and of what that leads to.
type condition func(name string, n node) (bool, error)

// maxFound bounds the result of file.find.
const maxFound = 1_000_000

func words(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

func fileFind(ctx context.Context, _ env, a findArgs) (*value.List, error) {
	return a.find(ctx, value.NewList())
}

// find adds to found.
func (a findArgs) find(ctx context.Context, found *value.List) (*value.List, error) {
	conditions, err := a.conditions()
	if err != nil {
		return nil, err
	}
	visit := func(e entry) error {
		if e.depth >= a.MinDepth {
			if err := a.act(ctx, e, conditions, found); err != nil {
				return err
			}
		}
		if len(found.Items) > maxFound {
			return fmt.Errorf("more than %d files match", maxFound)
		}
		if a.MaxDepth.Set && e.depth >= a.MaxDepth.Value {
			return fs.SkipDir
		}
		return nil
	}
	for _, top := range glob(string(a.Path)) {
		err := visit(entry{node: lstat(top), dir: sys.AT_FDCWD, name: top[strings.LastIndex(top, "/")+1:], path: top})
		if err == nil {
			err = walker{visit: visit, skipClosed: true}.walk(ctx, top)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return nil, err
		}
	}
	slices.SortStableFunc(found.Items, func(x, y any) int {
		return slices.CompareFunc(asList(x), asList(y), func(x, y any) int {
			order, _ := pyjson.Compare(x, y)
			return order
		})
	})
	return found, nil
}

func (a findArgs) act(ctx context.Context, e entry, conditions []condition, found *value.List) error {
	n := e.node
	if e.isLink() {
		n = cmp.Or(stat(e.path), n)
	}
	for _, met := range conditions {
		if ok, err := met(e.name, n); !ok || err != nil {
			return err
		}
	}
	if a.Print != "" || a.Delete == "" {
		row := value.NewList()
		for _, field := range words(cmp.Or(a.Print, "path")) {
			v, err := findField(ctx, field, e, n)
			if err != nil {
				return err
			}
			row.Append(v)
		}
		if len(row.Items) == 1 {
			found.Append(row.Items[0])
		} else {
			found.Append(row)
		}
	}
	if _, letter := n.kindNames(); !strings.ContainsAny(a.Delete, letter+"a") {
		return nil
	}
	if found.Append(e.path); a.Test {
		return nil
	}
	return e.remove(ctx)
}

func findField(ctx context.Context, field string, e entry, n node) (any, error) {
	switch field {
	case "path":
		return e.path, nil
	case "name":
		return e.name, nil
	case "size":
		return n.Size, nil
	case "type":
		_, letter := n.kindNames()
		return letter, nil
	case "mode":
		return n.attrs().Mode & 0o777, nil
	case "mtime":
		return n.mtime(), nil
	case "user":
		return n.userName(), nil
	case "group":
		return n.groupName(), nil
	case "md5":
		if !n.isFile() {
			return "", nil
		}
		sum, err := hostfile.Hash(ctx, e.path, "md5")
		return sum.Hex, err
	}
	return nil, module.Invalidf("print has no field '%s'", field)
}

// conditions also takes in the actions that were given as bare words.
func (a *findArgs) conditions() (all []condition, err error) {
	for _, action := range a.Actions {
		switch action {
		case "delete":
			a.Delete = cmp.Or(a.Delete, "f")
		case "print":
			a.Print = cmp.Or(a.Print, "path")
		default:
			return nil, module.Invalidf("The action %s is neither print nor delete", value.Repr(action))
		}
	}
	if strings.Trim(a.Delete, "abcdflps, ") != "" {
		return nil, module.Invalidf("invalid file type in '%s'", a.Delete)
	}
	asRegexp := strings.NewReplacer(".", `\.`, "?", ".?", "*", ".*")
	named := func(flags pyre.Flags, isGlob bool) func(string) (condition, error) {
		return func(expr string) (condition, error) {
			if isGlob {
				expr = asRegexp.Replace(expr) + "$"
			}
			return func(name string, _ node) (bool, error) { return startsWith(expr, flags, name) }, nil
		}
	}
	for _, option := range []struct {
		text  string
		parse func(string) (condition, error)
	}{
		{a.Name, named(0, true)}, {a.IName, named(pyre.IgnoreCase, true)}, {a.Regex, named(0, false)}, {a.IRegex, named(pyre.IgnoreCase, false)},
		{a.Type, ofType}, {a.Size, ofSize}, {a.Mtime, ofAge},
		{a.Owner, ownedBy(hostfile.UID, func(n node) uint32 { return n.Uid })},
		{a.Group, ownedBy(hostfile.GID, func(n node) uint32 { return n.Gid })},
	} {
		if option.text != "" {
			c, err := option.parse(option.text)
			if err != nil {
				return nil, err
			}
			all = append(all, c)
		}
	}
	return all, nil
}

func ofType(letters string) (condition, error) {
	if strings.Trim(letters, "bcdflps, ") != "" {
		return nil, module.Invalidf("invalid file type in '%s'", letters)
	}
	return func(_ string, n node) (bool, error) {
		_, letter := n.kindNames()
		return strings.Contains(letters, letter), nil
	}, nil
}

func ownedBy(lookup func(any) (int, bool), of func(node) uint32) func(string) (condition, error) {
	return func(list string) (condition, error) {
		var ids []int
		for _, name := range words(list) {
			id, err := strconv.Atoi(name)
			if err != nil {
				var found bool
				if id, found = lookup(name); !found {
					return nil, module.Invalidf("no such user or group '%s'", name)
				}
			}
			ids = append(ids, id)
		}
		return func(_ string, n node) (bool, error) { return slices.Contains(ids, int(of(n))), nil }, nil
	}
}

func ofSize(text string) (condition, error) {
	amount := strings.TrimLeft(text, "+-")
	var size, unit byteSize
	if errors.Join(size.Coerce(amount), unit.Coerce("1"+strings.TrimLeft(amount, "0123456789."))) != nil {
		return nil, module.Invalidf("invalid size '%s'", text)
	}
	least, most := size, size+unit-1
	switch text[0] {
	case '+':
		most = math.MaxInt64
	case '-':
		least, most = 0, size
	}
	return func(_ string, n node) (bool, error) { return int64(least) <= n.Size && n.Size <= int64(most), nil }, nil
}

// ofAge takes a number without a unit for days.
func ofAge(text string) (condition, error) {
	units := map[string]float64{"w": 7 * 86400, "d": 86400, "": 86400, "h": 3600, "m": 60, "s": 1}
	var age, step float64
	for rest := strings.ToLower(strings.TrimLeft(text, "+-")); ; {
		after := strings.TrimLeft(rest, "0123456789.")
		unit := after[:min(len(after), 1)]
		n, err := strconv.ParseFloat(rest[:len(rest)-len(after)], 64)
		if step = units[unit]; err != nil || step == 0 {
			return nil, module.Invalidf("invalid time interval '%s'", text)
		}
		age += n * step
		if rest = after[len(unit):]; rest == "" {
			break
		}
	}
	limit := time.Now().Unix() - int64(math.Floor(age/step)*step)
	return func(_ string, n node) (bool, error) {
		if text[0] == '-' {
			return n.mtime() >= limit, nil
		}
		return n.mtime() <= limit, nil
	}, nil
}

// glob is Python's glob.glob: only a pattern that starts with a dot matches a
// name that does, and the slashes stay as they were written.
func glob(pattern string) []string {
	paths := []string{""}
	for part := range strings.SplitAfterSeq(pattern, "/") {
		name := strings.TrimSuffix(part, "/")
		var next []string
		for _, dir := range paths {
			if !strings.ContainsAny(name, "*?[") {
				next = append(next, dir+part)
				continue
			}
			entries, _ := os.ReadDir(cmp.Or(dir, ".")) // what cannot be read has no matches
			for _, e := range entries {
				if (e.Name()[0] != '.' || name[0] == '.') && pyre.Glob(name, e.Name()) {
					next = append(next, dir+e.Name()+part[len(name):])
				}
			}
		}
		paths = next
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !lstat(path).exists() })
}
