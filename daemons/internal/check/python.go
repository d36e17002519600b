package check

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/pyhost"
)

// foreignFiles begin the names of Python Salt's files that give common modules to other systems and to proxies.
var foreignFiles = strings.Fields("win_ mac_ aix solaris smf_ pw_ pkgng pkgin pkgutil rest_ ssh_pkg ssh_service dummyproxy_")

// python is what a daemon would find on this host.
type python struct {
	fault                error // why there is none
	executable, version  string
	saltVersion, saltDir string
	fallback             bool
	functions            map[*codeKind]map[string]bool // Python Salt's, once they are read
}

func (c *checker) findPythons(ctx context.Context, s *site) {
	settings := map[Role]*config.Common{Master: s.source, Minion: s.source}
	if s.minion != nil {
		settings[Minion] = &s.minion.Common
	}
	for _, role := range []Role{Master, Minion} {
		cfg := settings[role]
		if c.Python != "" {
			cfg.PythonExecutable = c.Python
		}
		if role == Minion && cfg == settings[Master] {
			c.pythons[role] = c.pythons[Master]
			continue
		}
		found, err := pyhost.Inspect(ctx, cfg)
		c.pythons[role] = &python{err, found.Executable, found.Version, found.SaltVersion, found.SaltDir, found.Fallback, map[*codeKind]map[string]bool{}}
		if err != nil && cfg.PythonExecutable != "" {
			c.about(role).add(Note, "setting", "python_executable", err.Error(), origin(cfg, "python_executable"))
		}
	}
	c.pythons[API] = c.pythons[Master]
}

func (p *python) describe() (interpreter, salt string) {
	if p.fault != nil {
		return "", ""
	}
	return p.version + " (" + p.executable + ")", p.saltVersion
}

// saltHas reports whether the source of Python Salt, or of an extension beside it,
// defines a function. Whether its module loads depends on the host that it is for.
func (p *python) saltHas(kind *codeKind, name string) bool {
	if p.functions[kind] == nil {
		p.functions[kind] = map[string]bool{}
		for _, root := range []string{globOf(p.saltDir), filepath.Join(globOf(filepath.Dir(p.saltDir)), "saltext", "*")} {
			files, _ := filepath.Glob(filepath.Join(root, string(kind.folder), "*.py")) // the pattern is sound
			for _, file := range files {
				base := filepath.Base(file)
				if slices.ContainsFunc(foreignFiles, func(prefix string) bool { return strings.HasPrefix(base, prefix) }) {
					continue
				}
				source, _ := hostfile.Read(file, maxFileBytes) // nor could Python read it
				for _, f := range functionsIn(strings.TrimSuffix(base, ".py"), string(source)) {
					p.functions[kind][f] = true
				}
			}
		}
	}
	return p.functions[kind][name]
}

// saltProvides reports whether a dotted name begins with a module of Python Salt's.
func (p *python) saltProvides(name string) bool {
	file := filepath.Dir(p.saltDir)
	for part := range strings.SplitSeq(name, ".") {
		file = filepath.Join(file, part)
		if _, err := os.Stat(file + ".py"); err == nil {
			return true
		} else if _, err := os.Stat(file); err != nil {
			source, _ := hostfile.Read(filepath.Join(filepath.Dir(file), "__init__.py"), maxFileBytes) // without one there is no such name
			return strings.Contains(string(source), part)
		}
	}
	return true
}

// needs reports something that runs in Python, or would if this host had what it needs.
func (r *reader) needs(support Support, kind, name, detail string, at Place) {
	switch py := r.pythons[r.role]; {
	case support == PythonSalt && py.saltDir == "":
		support, detail = Unsupported, "needs Python Salt, which is not installed"
	case py.fault != nil:
		support, detail = Unsupported, "needs python3, which was not found"
	}
	r.add(support, kind, name, detail, at)
}

// parsePython has each role's interpreter parse the Python files that were read for it.
func (c *checker) parsePython(ctx context.Context) {
	for role, paths := range c.pythonFiles {
		r, py := c.about(role), c.pythons[role]
		if py.fault != nil {
			continue
		}
		err := pyhost.Parse(ctx, py.executable, paths, func(path string, line int, cause string) {
			r.add(Unsupported, "syntax", "", cause, Place{path, line})
		})
		if err != nil {
			r.add(Unread, "custom code", "", "its syntax was not checked: "+err.Error(), Place{})
		}
	}
}
