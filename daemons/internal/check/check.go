// Package check tells whether Brine can run a site, from its settings and trees.
//
// It only reads. Templates are outlined and not rendered, Python is read as text,
// and nothing is fetched. The one program that it starts is the Python
// interpreter, to ask where Python Salt is and to parse. What cannot be told in that way is
// reported as undecided, and what was out of reach as unread.
package check

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/fileserver"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/runner"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// ErrInput marks an error in reading the settings, or a folder that was named.
var ErrInput = errors.New("cannot read the site")

// Options say what to check.
type Options struct {
	// ConfigDir holds the settings. If it is empty and roots are given, none are read.
	ConfigDir string
	// FileRoots and PillarRoots, if set, replace those of the settings.
	FileRoots, PillarRoots []string
	// Exclude holds globs of names in the trees that are not read.
	Exclude []string
	// Python, if set, replaces python_executable.
	Python string
}

// checker is one check in progress.
type checker struct {
	Options
	found    ledger
	outliner *render.Outliner
	pythons  map[Role]*python

	stateTable *state.Table
	runners    *runner.Table
	// custom holds the site's own functions, with what each needs.
	custom     map[*codeKind]map[string]Support
	ownModules map[string]bool // which its code may import

	pythonFiles map[Role][]string // paths, for parsePython

	stateTrees, pillarTrees []*tree

	queue  []job
	queued map[job]bool
	// These hold paths: of all that was read, of what templates import, of what they import as data, and of reactions.
	filesRead, outlined, dataFiles, reactorFiles map[string]bool
}

// A reader makes findings about one role, and maybe one file.
type reader struct {
	*checker
	role  Role
	found ledger
	job
}

func (c *checker) about(role Role) *reader { return &reader{checker: c, role: role, found: c.found} }

func (r *reader) as(role Role) *reader { return &reader{r.checker, role, r.found, r.job} }

func (r *reader) add(support Support, kind, name, detail string, at Place) {
	r.found.add(subject{r.role, support, kind, name, detail}, at)
}

// Run checks a site.
func Run(ctx context.Context, o Options) (*Report, error) {
	s, err := load(o)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	renderer, err := render.FromConfig(s.source, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInput, err)
	}
	c := &checker{
		Options: o, found: ledger{}, outliner: renderer.Outliner(), pythons: map[Role]*python{},
		stateTable: catalog.States(new(runner.Env).Steps("")), runners: runner.NewTable(), custom: map[*codeKind]map[string]Support{},
		ownModules: map[string]bool{}, queued: map[job]bool{}, pythonFiles: map[Role][]string{},
		filesRead: map[string]bool{}, outlined: map[string]bool{}, dataFiles: map[string]bool{}, reactorFiles: map[string]bool{},
	}
	c.findPythons(ctx, s)
	if err := c.site(ctx, s); err != nil {
		return nil, err
	}
	if err := c.readQueue(ctx); err != nil {
		return nil, err
	}
	c.parsePython(ctx)
	report := c.found.report(s.roles())
	report.Files = len(c.filesRead)
	report.Python, report.PythonSalt = c.pythons[Minion].describe()
	return report, nil
}

// site is the settings of a check. A daemon that has none is nil.
type site struct {
	master *config.Master
	minion *config.Minion
	api    *config.API
	// apiFault is why the API would not start.
	apiFault error

	// source and files are of the daemon that reads the trees, which is server.
	source *config.Common
	files  *config.FileServer
	top    string
	server Role
}

func (s *site) roles() (checked []Role) {
	for role, is := range map[Role]bool{Master: s.master != nil, Minion: true, API: s.api != nil || s.apiFault != nil} {
		if is {
			checked = append(checked, role)
		}
	}
	return checked
}

func load(o Options) (*site, error) {
	for _, root := range slices.Concat(o.FileRoots, o.PillarRoots) {
		if _, err := os.ReadDir(root); err != nil {
			return nil, err
		}
	}
	s := &site{source: &config.Common{Opts: value.NewMap()}, files: &config.FileServer{}, top: "top.sls", server: Master}
	s.source.PythonSaltFallback = true
	if o.ConfigDir != "" || o.FileRoots == nil && o.PillarRoots == nil {
		if err := s.loadSettings(o.ConfigDir); err != nil {
			return nil, err
		}
	}
	if o.FileRoots != nil {
		s.files.FileRoots = value.NewMap("base", o.FileRoots)
	}
	if o.PillarRoots != nil {
		s.source.PillarRoots = value.NewMap("base", o.PillarRoots)
	}
	return s, nil
}

func (s *site) loadSettings(dir string) (err error) {
	if dir == "" {
		dir = config.DefaultDir()
	}
	if _, err := os.ReadDir(dir); err != nil {
		return err
	}
	has := func(name string) bool {
		_, err := os.Lstat(filepath.Join(dir, name))
		parts, _ := filepath.Glob(filepath.Join(globOf(dir), name+".d", "*.conf")) // the pattern is sound
		return err == nil || parts != nil
	}
	// Without an id, a minion would ask a name server for one.
	named := value.NewMap("id", "check")
	if has("minion") {
		if s.minion, err = config.LoadMinion(dir, named); err != nil {
			return err
		}
		if err := unreadConfig(&s.minion.Common); err != nil {
			return err
		}
		if s.minion.FileClient == "local" || s.minion.Masterless() {
			s.source, s.files, s.top, s.server = &s.minion.Common, &s.minion.FileServer, s.minion.StateTop, Minion
		}
	}
	if !has("master") {
		if s.minion == nil {
			return fmt.Errorf("%s has no file master or minion, nor any in master.d or minion.d; for a tree alone, use --file-root without -c", dir)
		}
		return nil
	}
	if s.master, err = config.LoadMaster(dir, named); err != nil {
		return err
	}
	if value.Truthy(s.master.RESTCherryPy) {
		if s.api, s.apiFault = config.LoadAPI(dir, named); s.apiFault == nil {
			s.master = s.api.Master
		}
	}
	s.source, s.files, s.top, s.server = &s.master.Common, &s.master.FileServer, s.master.StateTop, Master
	return unreadConfig(&s.master.Common)
}

// site reads the settings and the site's Python code, and queues the other files.
func (c *checker) site(ctx context.Context, s *site) error {
	server := c.about(s.server)
	rules := fileserver.Rules{IgnoreRegex: s.files.FileIgnoreRegex, IgnoreGlob: s.files.FileIgnoreGlob}
	if s.files.FileserverBackend != nil && !slices.Contains(s.files.FileserverBackend, "roots") && c.FileRoots == nil {
		s.files.FileRoots = nil
	}
	states, err := server.trees(ctx, s.files.FileRoots, rules, origin(s.source, "file_roots"))
	if err != nil {
		return fmt.Errorf("%w: file_roots: %w", ErrInput, err)
	}
	pillars, err := server.trees(ctx, s.source.PillarRoots, fileserver.Rules{}, origin(s.source, "pillar_roots"))
	if err != nil {
		return fmt.Errorf("%w: pillar_roots: %w", ErrInput, err)
	}
	c.stateTrees, c.pillarTrees = states, pillars
	c.customCode(s, states)
	if s.master != nil {
		c.about(Master).masterSettings(s.master)
		c.about(Master).reactor(s.master, states)
	}
	if s.apiFault != nil {
		c.about(API).add(Unsupported, "setting", "rest_cherrypy", s.apiFault.Error(), origin(s.source, "rest_cherrypy"))
	}
	if s.minion != nil {
		c.about(Minion).minionSettings(s.minion)
	}
	switch {
	case s.server == Minion:
		server.remotes(s.source, s.files)
	case s.minion != nil && s.master == nil && c.FileRoots == nil:
		c.about(Minion).add(Unread, "trees", "", "they are the master's; check them there, or give them with --file-root", Place{File: s.minion.ConfFile})
	case s.minion != nil && s.minion.FileClient == "local" && c.FileRoots == nil:
		c.about(Minion).add(Unread, "trees", "", "the master's were read, and not the minion's own; give those with --file-root", origin(&s.minion.Common, "file_client"))
	}
	if c.ConfigDir == "" && s.master == nil && s.minion == nil {
		c.about(Minion).add(Note, "settings", "", "none were read; give their folder with -c", Place{})
	}
	c.queueTrees(s, states, pillars)
	if s.source.ConfigDir == "" && len(c.queue) == 0 {
		c.about(Minion).add(Unread, "trees", "", "the folders hold no SLS file", Place{})
	}
	return nil
}

func (c *checker) queueTrees(s *site, states, pillars []*tree) {
	// One root may lie within another, so a file is read as the first of these that it is.
	taken := map[string]bool{}
	absolute := func(file string) string {
		abs, _ := filepath.Abs(file) // without a working folder, nothing relative was listed
		return abs
	}
	for file := range c.reactorFiles {
		taken[absolute(file)] = true
	}
	queue := func(trees []*tree, role Role, sls, top purpose) {
		for _, t := range trees {
			for _, name := range t.names {
				j := job{t, name, t.paths[name], sls, role}
				if name == strings.TrimPrefix(s.top, "salt://") {
					j.purpose = top
				} else if !strings.HasSuffix(name, ".sls") {
					continue
				}
				if !taken[absolute(j.path)] {
					taken[absolute(j.path)] = true
					c.enqueue(j)
				}
			}
		}
	}
	queue(pillars, s.server, asPillar, asPillarTop)
	queue(states, Minion, asStates, asTop)
}
