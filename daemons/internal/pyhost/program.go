package pyhost

import (
	"embed"
	"maps"
	"slices"
	"strings"
)

//go:embed child/*.py
var program embed.FS

// command returns the words that run a script. Isolated, the interpreter imports
// nothing from the working folder, the environment or a home folder; brine_trust
// then adds what is safe of the last two. It writes no compiled copies.
func command(interpreter, script string) []string {
	return []string{interpreter, "-I", "-B", "-c", script}
}

// bootstrap reads the program from the first message, and runs it.
const bootstrap = `import sys
if sys.version_info < (3, 6):
    sys.exit("Brine needs Python 3.6 or later")
import json, os
pipe = os.fdopen(3, "rb")
first = json.loads(pipe.readline().decode("utf-8"))
scope = {"__name__": "brine_boot"}
exec(compile(first["sources"]["brine_boot"], "<brine_boot>", "exec"), scope)
scope["start"](pipe, first)
`

// forwarded are the modules of salt.modules whose functions call Brine's.
var forwarded = []string{"cmdmod", "config", "disk", "file", "grains", "network", "pillar", "status", "test"}

// sources returns the program's modules by name. The file of a stand-in is named
// after its module, with underscores for dots.
func sources() map[string]string {
	all := map[string]string{"salt": "", "salt.modules": "", "salt.serializers": "", "salt.utils": ""}
	for _, name := range forwarded {
		all["salt.modules."+name] = "__import__('brine_forward').forward(__name__)"
	}
	entries, _ := program.ReadDir("child") // what is compiled in can be read
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), ".py")
		if strings.HasPrefix(name, "salt_") {
			name = strings.ReplaceAll(strings.ReplaceAll(name, "_", "."), "..", "._")
		}
		text, _ := program.ReadFile("child/" + entry.Name())
		all[name] = string(text)
	}
	return all
}

// StandIns returns the modules of Salt's that a site's code can import where
// Python Salt is not installed. Each has only its commonly used names.
func StandIns() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(sources())), func(name string) bool { return !strings.HasPrefix(name, "salt") })
}

// FallsBack reports whether a function that Brine lacks may run through Python
// Salt. Those that work on the insides of Python's daemons, or on their keys, may not.
func FallsBack(kind Kind, module string) bool {
	var never string
	switch kind {
	case Modules:
		never = " beacons mine minion publish saltutil schedule state sys "
	case States:
		never = " beacon saltutil schedule "
	case Runners:
		never = " auth cache doc fileserver git_pillar jobs manage mine pillar reactor saltutil state "
	case Grains, Utils:
		return false
	}
	return !strings.Contains(never, " "+module+" ")
}
