package check

import (
	_ "embed" // for the names of Python's own modules
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pyhost"
)

//go:embed stdlib.txt
var standardLibrary string

// unrunFolders are those of Salt's for which Brine runs no code, with the daemon that would.
var unrunFolders = map[string]Role{
	"beacons": Minion, "engines": Minion, "executors": Minion, "log_handlers": Minion, "matchers": Minion, "proxy": Minion,
	"returners": Minion, "sdb": Minion, "serializers": Minion,
	"auth": Master, "cache": Master, "clouds": Master, "fileserver": Master, "output": Master, "queues": Master, "roster": Master,
	"thorium": Master, "tokens": Master, "tops": Master, "wheel": Master, "wrapper": Master, "netapi": API,
}

var (
	prosePattern    = regexp.MustCompile(`(?s)""".*?"""|'''.*?'''|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|#[^\n]*`)
	definedPattern  = regexp.MustCompile(`(?m)^(?:(?:async )?def ([a-zA-Z]\w*)|([a-z]\w*) = (?:[\w.]*(?:alias|namespaced)_function\(|\w+\s*$))`)
	aliasesPattern  = regexp.MustCompile(`(?ms)^__func_alias__\s*=\s*\{.*?\}`)
	aliasPattern    = regexp.MustCompile(`["'](\w+)["']\s*:\s*["'](\w+)["']`)
	importPattern   = regexp.MustCompile(`(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^)]*\)|.*)`)
	saltNamePattern = regexp.MustCompile(`(?:^|[^\w."'])(salt(?:\.\w+)+)`)
	lookupPattern   = regexp.MustCompile(`__(salt|states|utils|runner)__(?:\[\s*(?:["']([\w.]+)["']\s*\])?|\.(\w+\.\w+)\()`)
	// clientPattern finds what the stand-in for Salt's client lacks.
	clientPattern = regexp.MustCompile(`\b(cmd_(?:async|batch|subset|iter\w*|full_return)|run_job|get_\w*returns|full_return)\s*[(=]`)

	lookupKinds = map[string]*codeKind{"salt": functionKind, "states": stateKind, "utils": utilityKind, "runner": runnerKind}
)

// functionsIn returns every name under which the functions in a module's source may be called.
func functionsIn(stem, source string) (names []string) {
	aliases := map[string]string{}
	for _, m := range aliasPattern.FindAllStringSubmatch(aliasesPattern.FindString(source), -1) {
		aliases[m[1]] = m[2]
	}
	modules := pyhost.OutlineOf(stem, []byte(source)).Names
	for line := range strings.Lines(source) {
		if line[0] < 'a' { // most lines, which spares the pattern
			continue
		}
		if m := definedPattern.FindStringSubmatch(line); m != nil {
			name := m[1] + m[2]
			if alias, ok := aliases[name]; ok {
				name = alias
			}
			for _, mod := range modules {
				names = append(names, mod+"."+name)
			}
		}
	}
	return names
}

// A customFile is one file of a site's Python code.
type customFile struct {
	folder, name, path string // name is below the folder
	role               Role
}

// customFiles lists those in the file roots, and in the folders that the settings name.
func customFiles(s *site, trees []*tree) (files []customFile) {
	for _, t := range trees {
		for _, name := range t.names {
			folder, rest, nested := strings.Cut(name, "/")
			if folder, special := strings.CutPrefix(folder, "_"); special && nested && strings.HasSuffix(rest, ".py") {
				role := Minion
				if folder == string(pyhost.Pillar) {
					role = s.server
				} else if folder == string(pyhost.Runners) {
					role = Master
				}
				files = append(files, customFile{folder, rest, t.paths[name], role})
			}
		}
	}
	local := func(cfg *config.Common, role Role) {
		for _, kind := range pyhost.Kinds() {
			for _, dir := range pyhost.Dirs(cfg, kind) {
				_ = filepath.WalkDir(dir+string(filepath.Separator), func(file string, _ fs.DirEntry, _ error) error { // few of them exist
					name, _ := filepath.Rel(dir, file)
					// What a sync has put there is read in the tree that it came from.
					synced := slices.ContainsFunc(files, func(f customFile) bool { return f.folder == string(kind) && f.name == name })
					if strings.HasSuffix(name, ".py") && !synced {
						files = append(files, customFile{string(kind), name, file, role})
					}
					return nil
				})
			}
		}
	}
	if s.master != nil {
		local(&s.master.Common, Master)
	}
	if s.minion != nil {
		local(&s.minion.Common, Minion)
	}
	return files
}

// customCode reads the site's Python code, and learns which functions it defines.
func (c *checker) customCode(s *site, trees []*tree) {
	type module struct {
		customFile
		kind   *codeKind
		source string
	}
	var modules []module
	for _, f := range customFiles(s, trees) {
		i := slices.IndexFunc(codeKinds, func(k *codeKind) bool { return string(k.folder) == f.folder })
		if role, unrun := unrunFolders[f.folder]; unrun {
			c.about(role).add(Unsupported, "custom code", "_"+f.folder, "Brine runs none of this kind", Place{File: f.path})
		}
		if i < 0 {
			continue
		}
		source, err := c.readFile(f.path)
		if err != nil {
			c.about(f.role).add(Unread, "file", "", cause(err), Place{File: f.path})
			continue
		}
		modules = append(modules, module{f, codeKinds[i], source})
		for part := range strings.SplitSeq(strings.TrimSuffix(f.name, ".py"), "/") {
			c.ownModules[part] = true
		}
	}
	// Modules call each other, so all their functions are known before any call is judged.
	for _, m := range modules {
		needs := c.about(m.role).imports(m.path, m.source)
		c.about(m.role).needs(needs, "custom code", "_"+m.folder+"/"+m.name, "", Place{File: m.path})
		if c.custom[m.kind] == nil {
			c.custom[m.kind] = map[string]Support{}
		}
		stem, _, _ := strings.Cut(strings.TrimSuffix(m.name, ".py"), "/")
		for _, name := range functionsIn(stem, m.source) {
			if m.name == stem+".py" || path.Base(m.name) == "__init__.py" {
				c.custom[m.kind][name] = needs
			}
		}
	}
	for _, m := range modules {
		c.about(m.role).lookups(m.path, m.source, m.kind)
	}
}

// pythonSource judges what a Python file uses, and returns what it needs.
func (r *reader) pythonSource(file, source string) Support {
	r.lookups(file, source, rendererKind)
	return r.imports(file, source)
}

// blanked returns source without its comments and long strings or, if all is set, any strings.
func blanked(source string, all bool) string {
	return prosePattern.ReplaceAllStringFunc(source, func(text string) string {
		if !all && text[0] != '#' && !strings.HasPrefix(text, `"""`) && !strings.HasPrefix(text, "'''") {
			return text
		}
		return strings.Repeat("\n", strings.Count(text, "\n"))
	})
}

// eachMatch calls found with the groups and the line of each match.
func eachMatch(pattern *regexp.Regexp, text string, found func(groups []string, line int)) {
	line, counted := 1, 0
	for _, m := range pattern.FindAllStringSubmatchIndex(text, -1) {
		start := max(m[0], m[2])
		line, counted = line+strings.Count(text[counted:start], "\n"), start
		var groups []string
		for span := range slices.Chunk(m, 2) {
			groups = append(groups, text[max(span[0], 0):max(span[1], 0)])
		}
		found(groups, line)
	}
}

// imports judges what a file imports, and returns what that needs.
func (r *reader) imports(file, source string) Support {
	needs, code, bindsSalt := Python, blanked(source, true), false
	if strings.HasSuffix(file, ".py") || strings.HasPrefix(source, "#!py") { // and not a template of Python
		r.pythonFiles[r.role] = append(r.pythonFiles[r.role], file)
	}
	if strings.Contains(code, "salt.client") {
		eachMatch(clientPattern, code, func(m []string, line int) {
			needs = PythonSalt
			r.needs(PythonSalt, "client", m[1], "", Place{file, line})
		})
	}
	ofSalt := func(name string, line int) {
		if fun, forwarded := pyhost.Forwarded(name); pyhost.StandsIn(name) && (!forwarded || isNative(fun)) {
			return
		}
		needs = PythonSalt
		if py := r.pythons[r.role]; py.saltDir != "" && !py.saltProvides(name) {
			r.add(Unsupported, "import", name, "is not in this Python Salt", Place{file, line})
		} else {
			r.needs(PythonSalt, "import", name, "", Place{file, line})
		}
	}
	eachMatch(importPattern, code, func(m []string, line int) {
		for item := range strings.SplitSeq(strings.Trim(m[2], "()"), ",") {
			words := strings.Fields(item)
			if len(words) == 0 {
				continue
			}
			name := strings.TrimSuffix(strings.TrimPrefix(m[1]+"."+words[0], "."), ".*")
			switch top, _, _ := strings.Cut(name, "."); {
			case strings.HasPrefix(m[1], "."):
			case top == "salt":
				bindsSalt = bindsSalt || m[1] == "" && len(words) == 1
				ofSalt(name, line)
			case !r.ownModules[top] && !slices.Contains(strings.Fields(standardLibrary), top):
				r.add(Note, "Python package", top, "is imported, so the interpreter must have it", Place{file, line})
			}
		}
	})
	if !bindsSalt {
		return needs
	}
	unimported := importPattern.ReplaceAllStringFunc(code, func(text string) string { return strings.Repeat("\n", strings.Count(text, "\n")) })
	eachMatch(saltNamePattern, unimported, func(m []string, line int) { ofSalt(m[1], line) })
	return needs
}

// lookups judges the functions that a file calls through __salt__ and its like.
func (r *reader) lookups(file, source string, of *codeKind) {
	eachMatch(lookupPattern, blanked(source, false), func(m []string, line int) {
		kind, name, at := lookupKinds[m[1]], m[2]+m[3], Place{file, line}
		if kind == functionKind && of == runnerKind {
			kind = runnerKind
		}
		_, own := r.custom[kind][name]
		switch {
		case name == "":
			r.add(Undecided, kind.label, "", "the name is computed", at)
		case kind == utilityKind && !own && !pyhost.StandsIn("salt.utils."+name):
			r.needs(PythonSalt, kind.label, name, "", at)
		case kind != utilityKind:
			r.function(kind, name, at)
		}
	})
}

func isNative(fun string) bool {
	_, ok := catalog.Functions().Lookup(fun)
	return ok
}
