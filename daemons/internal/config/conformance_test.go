//go:build conformance

package config

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

// differs names the settings that Opts does not hold as Salt 3008 does.
var differs = map[string]string{
	"ipc_write_buffer":   "Brine always has a limit",
	"tcp_keepalive_idle": "a silent link is noticed within a minute",
	"worker_pools":       "Python derives its own processes",
	"utils_dirs":         "Python derives its own import path",
	"ssh_config_file":    "depends on the user",
	"__cli":              "internal", "__fs_update": "internal", "__cachedir": "internal",
}

func TestOptsMatchPythonSalt(t *testing.T) {
	var files []string
	for _, name := range []string{"plain", "layered", "paths"} {
		dir := sample(t, name)
		files = append(files, filepath.Join(dir, "master"), filepath.Join(dir, "minion"))
	}
	for _, release := range []string{"3008", "3006"} {
		python := loadInPython(t, release, files)
		for _, name := range python.Strings("known") {
			if _, ok := saltSettings()[name]; !ok {
				t.Errorf("known.tsv lacks %s of Salt %s", name, release)
			}
		}
		for _, file := range files {
			c, err := loadRole(Role(filepath.Base(file)), filepath.Dir(file), nil)
			if err != nil {
				t.Fatal(err)
			}
			theirs := python.Map("opts").Map(file)
			if theirs.Len() < 200 {
				t.Fatalf("Salt %s gave %d settings for %s", release, theirs.Len(), file)
			}
			for key, want := range theirs.All() {
				name, got := value.Str(key), c.Opts.Get(key)
				// Where 3006 has another default, Brine has that of 3008.
				older := release == "3006" && strings.Contains(
					" gpg_decrypt_must_succeed master_pubkey_signature master_tries zmq_monitor ", " "+name+" ")
				if !value.Equal(got, want) && differs[name] == "" && !older {
					t.Errorf("%s: %s is %s; Salt %s has %s", file, name, value.Repr(got), release, value.Repr(want))
				}
			}
		}
	}
}

func loadInPython(t *testing.T, release string, files []string) *value.Map {
	t.Helper()
	venv := os.Getenv("BRINE_SALT_" + release)
	if venv == "" {
		t.Fatalf("BRINE_SALT_%s is not set", release)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(venv, "bin", "python"), append([]string{"testdata/load.py"}, files...)...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	doc, err := pyjson.Load(out)
	if err != nil {
		t.Fatal(err)
	}
	return doc.(*value.Map)
}
