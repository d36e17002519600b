// Package trees applies a state tree with a masterless minion in a throwaway
// root, and compares what two implementations made of it.
//
// A tree is a folder that holds:
//
//	salt/     the file root, with top.sls or else main.sls
//	pillar/   the pillar root, if there is one
//	minion    further settings, in which $TREE stands for the folder
//	setup.sh  a script that is run first, with TREE set
//	differs   regular expressions for accepted differences, each after a comment that says why
package trees

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/brine/brine/conformance/fleet"
)

var (
	//go:embed throwaway.sh
	throwawayScript []byte
	//go:embed apply.sh
	applyScript []byte
)

// Run is one application of a tree.
type Run struct {
	Results map[string]map[string]any // by the state's key
	Status  string                    // salt-call's
	Files   Files                     // afterwards
	Running []string                  // the names of the processes, afterwards
}

// Outcome is a test run, a first run and a second run, in one root.
type Outcome struct {
	Before              Files
	Test, First, Second Run
}

// Apply applies a tree. It leaves its logs in out, a new folder. shared are
// further folders that the tree reads.
func Apply(ctx context.Context, impl fleet.Impl, tree, out string, shared ...string) (*Outcome, error) {
	tree, err := filepath.Abs(tree)
	if err != nil {
		return nil, err
	}
	throwaway, apply := filepath.Join(out, "throwaway.sh"), filepath.Join(out, "apply.sh")
	if err := errors.Join(os.MkdirAll(out, 0o755), os.WriteFile(throwaway, throwawayScript, 0o644), os.WriteFile(apply, applyScript, 0o644)); err != nil {
		return nil, err
	}
	args := []string{throwaway}
	for _, folder := range append(shared, filepath.Dir(impl.Bin), tree) {
		args = append(args, "-r", folder)
	}
	args = append(args, "-w", out, "sh", apply, filepath.Join(impl.Bin, "salt-call"), out)
	if _, err := os.Stat(filepath.Join(tree, "salt", "top.sls")); err != nil {
		args = append(args, "main")
	}
	cmd := exec.CommandContext(ctx, "sh", args...)
	cmd.Env = []string{"TREE=" + tree, "HOME=/root", "LANG=C.UTF-8", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	if printed, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", impl.Name, err, printed)
	}
	o, err := ReadOutcome(out)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", impl.Name, err)
	}
	return o, nil
}

// ReadOutcome reads what Apply left in a folder.
func ReadOutcome(out string) (o *Outcome, err error) {
	o = new(Outcome)
	if o.Before, err = readFiles(filepath.Join(out, "setup.tar")); err != nil {
		return nil, err
	}
	if o.Test, err = readRun(out, "test"); err != nil {
		return nil, err
	}
	if o.First, err = readRun(out, "first"); err != nil {
		return nil, err
	}
	o.Second, err = readRun(out, "second")
	return o, err
}

func readRun(out, name string) (r Run, err error) {
	read := func(extension string) []byte {
		content, _ := os.ReadFile(filepath.Join(out, name+extension)) // one that is missing shows below
		return content
	}
	var printed struct{ Local map[string]map[string]any }
	if json.Unmarshal(read(".json"), &printed) != nil || len(printed.Local) == 0 {
		return r, fmt.Errorf("the %s run gave no results:\n%.4000s\n%.4000s", name, read(".json"), read(".log"))
	}
	r.Results, r.Status = printed.Local, strings.TrimSpace(string(read(".status")))
	r.Running = strings.Fields(string(read(".running")))
	r.Files, err = readFiles(filepath.Join(out, name+".tar"))
	return r, err
}
