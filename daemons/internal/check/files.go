package check

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/framing/value"
)

// otherSystems are the values of the grains os, os_family and kernel where Brine's minion does not run.
var otherSystems = &jinja.Except{Texts: strings.Fields("Windows MacOS Darwin FreeBSD OpenBSD NetBSD DragonFly Solaris SunOS SmartOS OmniOS illumos AIX")}

// linuxGrains is what is known of the grains of any minion of Brine's.
var linuxGrains = value.NewMap("kernel", "Linux", "os", otherSystems, "os_family", otherSystems,
	"saltversion", version.Salt, "saltversioninfo", value.NewList(version.SaltMajor, version.SaltMinor))

// pythonMethods are those of Python's plain types that a template may call. Any
// that the engine has is not reported as missing, so the list may be generous.
var pythonMethods = strings.Fields(`add as_integer_ratio astimezone bit_count casefold conjugate ctime date difference_update discard expandtabs
	format_map from_bytes fromhex hex intersection_update isascii isdecimal isdisjoint isidentifier isocalendar isoformat isoweekday isprintable maketrans
	move_to_end symmetric_difference symmetric_difference_update swapcase time timestamp timetuple to_bytes toordinal total_seconds translate utcoffset weekday`)

// elsewhere is said of a file that the site refers to and the check did not find.
const elsewhere = "is not in the folders that were read"

// purpose is what a file is read as.
type purpose int

const (
	asStates purpose = iota
	asTop
	asPillar
	asPillarTop
	asTemplate
	asGuess // a file that a computed name may stand for
)

// A job is a file to read.
type job struct {
	tree    *tree
	name    string // in the tree, if it is there
	path    string
	purpose purpose
	role    Role
}

func (c *checker) enqueue(j job) {
	if !c.queued[j] {
		c.queued[j] = true
		c.queue = append(c.queue, j)
	}
}

// readQueue reads every file in the queue, and those that they lead to.
func (c *checker) readQueue(ctx context.Context) error {
	declared := map[string]ledger{}
	for ; len(c.queue) > 0 && ctx.Err() == nil; c.queue = c.queue[1:] {
		j := c.queue[0]
		r := &reader{checker: c, role: j.role, found: c.found, job: j}
		if declared[j.path] == nil {
			declared[j.path] = ledger{}
		}
		r.read(ctx, declared[j.path])
	}
	for file, found := range declared {
		if !c.dataFiles[file] {
			c.found.merge(found)
		}
	}
	return ctx.Err()
}

// read reads the job's file. What it declares as states goes to a ledger apart,
// since another file may turn out to import it as data.
func (r *reader) read(ctx context.Context, declared ledger) {
	if r.purpose == asGuess && r.outlined[r.path] {
		return
	}
	at := Place{File: r.path}
	source, err := r.readFile(r.path)
	if err != nil {
		r.add(Unread, "file", "", cause(err), at)
		return
	}
	if !utf8.ValidString(source) {
		if r.purpose < asTemplate || r.purpose == asTemplate && !strings.Contains(source, "\x00") {
			r.add(Unsupported, "syntax", "", "the file is not UTF-8; save it as that", Place{r.path, firstBadLine(source)})
		}
		return
	}
	survey := render.Survey{Name: r.path, Source: source, Find: r.find}
	if r.purpose >= asTemplate {
		if !strings.Contains(source, "{{") && !strings.Contains(source, "{%") {
			return
		}
	} else {
		stages, ok := r.renderers(source)
		if !ok {
			return
		}
		survey.Verbatim = !slices.Contains(stages, "jinja")
		survey.SLS = strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(r.name, ".sls"), "/init"), "/", ".")
		r.dataSyntax(ctx, survey, stages)
	}
	lines, uses := r.outline(ctx, survey)
	switch r.purpose {
	case asStates:
		ids := nodesOf(lines)
		all, unread := declarations(ids)
		if runsOnMaster(all) {
			r.role = Master
		}
		apart := &reader{r.checker, r.role, declared, r.job}
		apart.states(all, unread)
		apart.includes(ids, r.stateTrees)
	case asTop:
		r.top(nodesOf(lines), r.stateTrees)
	case asPillarTop:
		r.top(nodesOf(lines), r.pillarTrees)
	case asPillar:
		keys := nodesOf(lines)
		for _, n := range keys {
			r.as(Minion).periodic(n)
		}
		r.includes(keys, r.pillarTrees)
	}
	for _, u := range uses {
		r.use(u)
	}
}

func firstBadLine(source string) (n int) {
	for line := range strings.Lines(source) {
		if n++; !utf8.ValidString(line) {
			break
		}
	}
	return n
}

// dataSyntax reports bad YAML or JSON in a file whose text does not depend on a render.
func (r *reader) dataSyntax(ctx context.Context, survey render.Survey, stages []string) {
	if stages[0] == "jinja" {
		stages = stages[1:]
	}
	if len(stages) == 0 || stages[0] != "yaml" && stages[0] != "json" {
		return
	}
	err := r.outliner.DataFault(ctx, survey, stages[0])
	if fault, ok := errors.AsType[*render.DataError](err); ok {
		r.add(Unsupported, "syntax", "", fault.Message, Place{r.path, fault.Line})
	} else if err != nil {
		r.add(Unsupported, "file", "", err.Error(), Place{File: r.path})
	}
}

func (r *reader) outline(ctx context.Context, survey render.Survey) (lines []*jinja.Line, uses []jinja.Use) {
	// A master may serve pillars to Python's minions, which run anywhere.
	grains := linuxGrains
	if r.role == Master {
		grains = nil
	}
	survey.Vars = value.NewMap("grains", jinja.Partial{Known: grains})
	survey.Use = func(u jinja.Use) any {
		uses = append(uses, u)
		if (u.Name == "grains.get" || u.Name == "config.get") && len(u.Args.Pos) > 0 {
			return grains.Get(value.Str(u.Args.Pos[0]))
		}
		return nil
	}
	lines, err := r.outliner.Outline(ctx, survey)
	if err != nil {
		r.unreadable(err, Place{File: r.path})
	}
	return lines, uses
}

// unreadable reports why a template could not be outlined.
func (r *reader) unreadable(err error, at Place) {
	fault, isFault := errors.AsType[*jinja.Error](err)
	switch {
	case isFault && r.purpose == asGuess:
		r.add(Undecided, "template", "", "is not valid Jinja, and may not be meant as such", Place{fault.File, fault.Line})
	case isFault:
		r.add(Unsupported, "syntax", "", fault.Message, Place{fault.File, fault.Line})
	default:
		r.add(Unread, "template", "", cause(err), at)
	}
}

func (r *reader) find(name string) (file, source string, err error) {
	file, ok := r.tree.paths[name]
	if !ok {
		return "", "", fs.ErrNotExist
	}
	r.outlined[file] = true
	source, err = r.readFile(file)
	return file, source, err
}

func (r *reader) use(u jinja.Use) {
	at := Place{u.File, u.Line}
	switch u.Kind {
	case jinja.UseFunction:
		r.call(functionKind, u.Name, u.Args, at)
	case jinja.UseFilter, jinja.UseTest:
		r.plugin(string(u.Kind), u.Name, !u.Missing, at)
	case jinja.UseTemplate:
		r.imported(u, at)
	case jinja.UseMethod:
		if slices.Contains(pythonMethods, u.Name) {
			r.add(Unsupported, "method", u.Name, "", at)
		} else {
			r.add(Undecided, "call", u.Name, "is no method that Brine has, nor a macro that was found", at)
		}
	case jinja.UseGlobal:
		if u.Name == "lipsum" {
			r.add(Unsupported, "call", u.Name, "", at)
		} else if u.Name != "super" && u.Name != "caller" && u.Name != "loop" && r.purpose != asGuess {
			r.add(Undecided, "call", u.Name, "is no function that Brine has, nor a macro that was found", at)
		}
	}
}

func (r *reader) imported(u jinja.Use, at Place) {
	switch {
	case computed(u.Name):
		r.guess(u.Name, at)
	case errors.Is(u.Err, fs.ErrNotExist):
		if !u.Optional {
			r.add(Unread, "template", u.Name, elsewhere, at)
		}
	case u.Err != nil:
		r.unreadable(u.Err, at)
	case u.AsData:
		r.dataFiles[r.tree.paths[strings.TrimPrefix(path.Clean(u.Name), "/")]] = true
	}
}

// guess reads the files that a computed name may stand for: if nothing is known
// of it, those in the same top folder as the file in hand.
func (r *reader) guess(pattern string, at Place) {
	r.add(Undecided, "template", "", "the name is computed, so each file that could match was read", at)
	pattern = strings.TrimLeft(pattern, "./")
	if folder, _, nested := strings.Cut(r.name, "/"); nested && strings.Trim(pattern, jinja.Unknown+"/") == "" {
		pattern = folder
	}
	for _, name := range r.tree.matching(pattern) {
		if !strings.HasSuffix(name, ".sls") {
			r.enqueue(job{r.tree, name, r.tree.paths[name], asGuess, r.role})
		}
	}
}

// globOf turns the unknown parts of a name into wildcards.
func globOf(name string) string {
	return strings.NewReplacer(jinja.Unknown, "*", "*", "[*]", "?", "[?]", "[", "[[]").Replace(name)
}

// templates follows the sources of a state that renders them.
func (r *reader) templates(d declaration) {
	if !slices.ContainsFunc(d.body.called("template"), func(n *node) bool { return n.value() == "jinja" || n.value() == jinja.Unknown }) {
		return
	}
	sources := d.body.called("source", "sources")
	if d.fun == "cmd.script" && sources == nil {
		sources = d.names()
	}
	for _, names := range d.body.called("names") {
		for _, name := range names.children {
			sources = append(sources, name.called("source")...)
		}
	}
	for _, n := range sources {
		r.sources(n.scalars(), n.at)
	}
}

// sources reads the templates among some URLs, of which one has to exist.
func (r *reader) sources(urls []string, at Place) {
	found := false
	for _, url := range urls {
		name, served := strings.CutPrefix(url, "salt://")
		name, _, _ = strings.Cut(name, "?")
		if computed(name) && (served || strings.HasPrefix(name, jinja.Unknown)) {
			r.guess(name, at)
			found = true
		} else if served {
			for _, name := range r.tree.matching(strings.TrimPrefix(path.Clean(name), "/")) {
				r.enqueue(job{r.tree, name, r.tree.paths[name], asTemplate, r.role})
				found = true
			}
		}
	}
	if !found && len(urls) > 0 {
		r.add(Unread, "template", urls[0], elsewhere, at)
	}
}
