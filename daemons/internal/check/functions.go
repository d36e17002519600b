package check

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/wheel"
	"github.com/brine/brine/framing/value"
)

// A codeKind is a kind of function.
type codeKind struct {
	label  string
	folder pyhost.Kind // empty if none of the kind runs in Python
	// entry is the one function of each module, which is then known by the module's name alone.
	entry string
}

var (
	functionKind = &codeKind{"function", pyhost.Modules, ""}
	stateKind    = &codeKind{"state", pyhost.States, ""}
	runnerKind   = &codeKind{"runner", pyhost.Runners, ""}
	wheelKind    = &codeKind{"wheel function", "", ""}
	pillarKind   = &codeKind{"external pillar", pyhost.Pillar, ".ext_pillar"}
	rendererKind = &codeKind{"renderer", pyhost.Renderers, ".render"}
	utilityKind  = &codeKind{"utility", pyhost.Utils, ""}
	grainKind    = &codeKind{"grain", pyhost.Grains, ""}

	codeKinds = []*codeKind{functionKind, stateKind, runnerKind, pillarKind, rendererKind, utilityKind, grainKind}
)

var (
	nativeRenderers = []string{"jinja", "yaml", "json", "gpg"}
	// lackedValues are those of Salt's, by argument, that Brine's functions refuse.
	lackedValues = map[string][]string{
		"serializer":     {"msgpack", "plist", "python", "yamlex", "tomlmod"},
		"formatter":      {"msgpack", "plist", "python", "yamlex", "tomlmod"},
		"archive_format": {"rar"},
		"encoding":       {"pkcs7_pem", "pkcs7_der", "pkcs12"},
		"algo":           {"ed448"},
	}
	lackedSchemes = []string{"ftp", "s3", "swift"}
	// foreignModules are Salt's that load only on other systems.
	foreignModules = strings.Fields("win_* mac_* chocolatey lgpo lgpo_reg reg macdefaults macpackage keychain sysrc")
)

func signatureIn[E any](table *module.Table[E], name string) *module.Signature {
	if f, ok := table.Lookup(name); ok {
		return &f.Signature
	}
	return nil
}

// native returns the signature of a function of Brine's, or nil.
func (c *checker) native(kind *codeKind, name string) *module.Signature {
	switch {
	case kind == functionKind:
		return signatureIn(catalog.Functions(), name)
	case kind == stateKind:
		return signatureIn(c.stateTable, name)
	case kind == runnerKind:
		return signatureIn(c.runners, name)
	case kind == wheelKind:
		return signatureIn(wheel.Table(), name)
	case kind == pillarKind && slices.Contains(nativePillars, name), kind == rendererKind && slices.Contains(nativeRenderers, name):
		return &module.Signature{}
	}
	return nil
}

// function judges one use of a function, and reports whether it is Brine's own.
func (r *reader) function(kind *codeKind, name string, at Place) bool {
	if computed(name) {
		r.add(Undecided, kind.label, name, "the name is computed", at)
		return false
	}
	if needs, ok := r.custom[kind][name+kind.entry]; ok {
		r.needs(needs, kind.label, name, "is the site's own", at)
		return false
	}
	if r.native(kind, name) != nil {
		r.add(Native, kind.label, name, "", at)
		return true
	}
	mod, _, _ := strings.Cut(name, ".")
	switch py := r.pythons[r.role]; {
	case slices.ContainsFunc(foreignModules, func(glob string) bool { return pyre.Glob(glob, mod) }):
		r.add(Note, kind.label, name, "is for another system than Linux, whose minions must stay Python's", at)
	case kind.folder == "" || !pyhost.FallsBack(kind.folder, mod):
		r.add(Unsupported, kind.label, name, "is not in Brine, and is of a kind that cannot run through Python Salt", at)
	case py.saltDir == "":
		r.add(Unsupported, kind.label, name, "is not in Brine, and Python Salt is not installed", at)
	case !py.saltHas(kind, name+kind.entry):
		r.add(Unsupported, kind.label, name, "is not in Brine, this Python Salt, its extensions or the code that was read", at)
	case !py.fallback:
		r.add(Unsupported, kind.label, name, "is not in Brine, and python_salt_fallback is off", at)
	default:
		r.add(PythonSalt, kind.label, name, "", at)
	}
	return false
}

// call judges a function with its arguments.
func (r *reader) call(kind *codeKind, name string, args jinja.Args, at Place) {
	if !r.function(kind, name, at) {
		return
	}
	sig, given := r.native(kind, name), args.Named.Copy()
	for i, v := range args.Pos {
		if i < len(sig.Params) && !sig.Params[i].Keyword {
			given.Set(sig.Params[i].Name, v)
		}
	}
	for key, v := range given.All() {
		if p := parameter(sig, value.Str(key)); p != nil {
			r.argument(name, p, v, at)
		} else if sig.KwArgs == "" {
			r.add(Unsupported, "argument", name+"("+value.Str(key)+")", "the function does not take it", at)
		}
	}
	if kind != functionKind || len(sig.Params) == 0 {
		return
	}
	switch first := given.Text(sig.Params[0].Name); name {
	case "saltutil.runner", "publish.runner":
		r.as(Master).function(runnerKind, first, at)
	case "saltutil.wheel":
		r.add(Unsupported, "function", name, "use salt-key or the API on the master", at)
	case "publish.publish", "publish.full_data":
		r.as(Minion).function(functionKind, given.Text("fun"), at)
	case "sdb.get":
		r.add(Undecided, "function", name, "has only the drivers env and yaml", at)
	case "slsutil.renderer", "cp.get_template":
		if first != "" && r.tree != nil {
			r.sources([]string{first}, at)
		}
	}
}

// argument judges a value for a parameter of a function of Brine's.
func (r *reader) argument(fun string, p *module.Param, v any, at Place) {
	name := fun + "(" + p.Name + ")"
	text, _ := v.(string)
	scheme, _, isURL := strings.Cut(text, "://")
	switch {
	case p.Unsupported && v != nil && !value.Equal(v, p.Default) && (p.Default != nil || value.Truthy(v)):
		r.add(Unsupported, "argument", name, "", at)
	case p.Name == "template" && text != "" && text != "jinja":
		r.engine(fun, text, at)
	case slices.Contains(lackedValues[p.Name], strings.ToLower(text)):
		r.add(Unsupported, "argument", name, "cannot be "+text, at)
	case (p.Name == "source" || p.Name == "source_hash") && isURL && slices.Contains(lackedSchemes, scheme):
		r.add(Unsupported, "argument", name, "cannot be "+scheme+"://", at)
	}
}

// engine judges a template engine other than Jinja.
func (r *reader) engine(fun, name string, at Place) {
	const kind = "template engine"
	switch py := r.pythons[r.role]; {
	case computed(name):
		r.add(Undecided, kind, "", "the name is computed; Jinja was assumed", at)
		return
	case name == "py":
		r.needs(Python, kind, name, "", at)
	case !slices.Contains([]string{"mako", "cheetah", "genshi", "wempy"}, name):
		r.add(Unsupported, "argument", fun+"(template)", "cannot be "+name, at)
		return
	case py.saltDir != "" && !py.fallback:
		r.add(Unsupported, kind, name, "is not in Brine, and python_salt_fallback is off", at)
	default:
		r.needs(PythonSalt, kind, name, "", at)
	}
	r.add(Undecided, "template", "", "is not in Jinja, and was not read", at)
}

// renderers judges those of the file in hand, and reports whether it is Jinja or YAML.
func (r *reader) renderers(source string) (stages []string, readable bool) {
	at := Place{r.path, 1}
	stages, err := r.outliner.Stages(source)
	if err != nil {
		r.add(Unsupported, "renderer", "", err.Error(), at)
		return nil, false
	}
	readable = true
	for _, stage := range stages {
		stage, _, _ = strings.Cut(stage, " ") // without its options
		if stage == "py" {
			r.needs(r.pythonSource(r.path, source), rendererKind.label, stage, "", at)
		} else if r.function(rendererKind, stage, at) {
			continue
		}
		readable = false
	}
	if !readable {
		r.add(Undecided, "file", "", "is not in Jinja or YAML, so what it gives is not known", at)
	}
	return stages, readable
}
