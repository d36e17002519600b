//go:build conformance

package catalog_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/conformance/fleet/fleettest"
	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/runner"
)

// signatures prints the named arguments of the functions in some of Salt's files, without loading any.
const signatures = `
import ast, importlib.util, json, os, sys
root = os.path.dirname(importlib.util.find_spec("salt").origin)
found = {}
for module, file in json.loads(sys.argv[2]).items():
    path = os.path.join(root, sys.argv[1], file + ".py")
    for node in ast.parse(open(path).read()).body if os.path.exists(path) else []:
        if isinstance(node, ast.FunctionDef) and node.name[0] != "_":
            found[module + "." + node.name.rstrip("_")] = [a.arg for a in node.args.args + node.args.kwonlyargs]
print(json.dumps(found))
`

// checkArguments compares a table with the folder of Salt's that it stands for.
// files names the modules whose file has another name.
func checkArguments[E any](t *testing.T, table *module.Table[E], folder string, files map[string]string) {
	for _, name := range table.Names() {
		if mod, _, _ := strings.Cut(name, "."); files[mod] == "" {
			files[mod] = mod
		}
	}
	wanted, err := json.Marshal(files)
	fleettest.Check(t, err)
	var salt map[string][]string
	fleettest.Check(t, fleettest.New(t).Output(fleettest.Impl(t, fleet.Python3008).Script(signatures, folder, string(wanted))).JSON(&salt))
	compared := 0
	var engines []string // what the engine takes on a state's behalf
	if folder == "states" {
		engines = []string{"require", "saltenv", "sfun"}
	}
	for _, name := range table.Names() {
		f, _ := table.Lookup(name)
		if _, ok := salt[name]; ok {
			compared++
		}
		lacking := slices.DeleteFunc(salt[name], func(arg string) bool {
			return strings.HasPrefix(arg, "_") || slices.Contains(engines, arg) || slices.ContainsFunc(f.Params, func(p module.Param) bool { return p.Name == arg })
		})
		if len(lacking) > 0 && !strings.HasSuffix(name, ".mod_watch") { // which passes its arguments on
			t.Errorf("%s/%s neither takes nor refuses %s", folder, name, strings.Join(lacking, ", "))
		}
	}
	if compared < len(table.Names())*3/4 {
		t.Errorf("Salt's %s have only %d of %d functions", folder, compared, len(table.Names()))
	}
}

// The reference is generated from the tables, so they must know all that Brine lacks.
func TestEveryArgumentOfSaltsIsDeclared(t *testing.T) {
	checkArguments(t, catalog.States(new(runner.Env).Steps("")), "states", map[string]string{
		"debconf": "debconfmod", "ini": "ini_manage", "pip": "pip_state", "salt": "saltmod", "virtualenv": "virtualenv_mod", "x509": "x509_v2",
	})
	checkArguments(t, catalog.Functions(), "modules", map[string]string{
		"cmd": "cmdmod", "debconf": "debconfmod", "group": "groupadd", "ini": "ini_manage", "locale": "localemod", "log": "logmod", "pkg": "aptpkg",
		"random": "mod_random", "service": "systemd_service", "shadow": "linux_shadow", "sys": "sysmod", "sysctl": "linux_sysctl",
		"user": "useradd", "virtualenv": "virtualenv_mod", "x509": "x509_v2",
	})
}
