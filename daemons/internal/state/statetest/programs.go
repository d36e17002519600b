package statetest

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Isolate makes the folder bin the test's whole PATH, so that a program without
// a stand-in is not found and cannot change the machine. It lends bin the
// machine's programs that are named.
func (h *Host) Isolate(bin string, lent ...string) {
	h.t.Helper()
	h.check(os.MkdirAll(bin, 0o755))
	for _, name := range lent {
		path, err := exec.LookPath(name)
		h.check(err)
		// Not a link, through which a stand-in of that name would overwrite the program.
		h.Script(filepath.Join(bin, name), "exec '"+path+`' "$@"`)
	}
	h.t.Setenv("PATH", bin)
}

// Script makes a shell script at an absolute path.
func (h *Host) Script(path, script string) {
	h.t.Helper()
	h.Write(path, "#!/bin/sh\n"+script+"\n")
	h.check(os.Chmod(path, 0o755))
}
