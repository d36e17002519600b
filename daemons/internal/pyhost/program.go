package pyhost

import (
	"embed"
	"io/fs"
	"strings"

	"github.com/brine/brine/framing/value"
)

//go:embed child/*.py standins/*.py
var program embed.FS

// bootstrap reads the program from the first message, and runs it. It takes the
// working folder off the path before it imports anything.
const bootstrap = `import sys
sys.path = [p for p in sys.path if p]
if sys.version_info < (3, 6):
    sys.exit("Brine needs Python 3.6 or later")
import json, os
pipe = os.fdopen(3, "rb")
first = json.loads(pipe.readline().decode("utf-8"))
scope = {"__name__": "brine_boot"}
exec(compile(first["sources"]["brine_boot"], "<brine_boot>", "exec"), scope)
scope["start"](pipe, first)
`

// sources returns the program's modules by name. A stand-in's file is named
// after its module, with underscores for dots.
func sources() (*value.Map, error) {
	all := value.NewMap()
	err := fs.WalkDir(program, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name := strings.TrimSuffix(entry.Name(), ".py")
		if strings.HasPrefix(path, "standins/") {
			name = standInName(name)
		}
		text, err := program.ReadFile(path)
		all.Set(name, string(text))
		return err
	})
	return all, err
}

func standInName(stem string) string { return strings.ReplaceAll(stem, "_", ".") }

// StandIns returns the modules of Salt's that a site's code can import where
// Python Salt is not installed. Each has only its commonly used names.
func StandIns() []string {
	names := []string{"salt", "salt.modules", "salt.serializers", "salt.utils"}
	entries, _ := program.ReadDir("standins") // it is compiled in
	for _, entry := range entries {
		names = append(names, standInName(strings.TrimSuffix(entry.Name(), ".py")))
	}
	return names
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
