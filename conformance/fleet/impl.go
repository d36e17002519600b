package fleet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const brineName = "brine"

// Impl is an implementation of Salt: a folder of Salt-named programs.
type Impl struct {
	Name string
	Bin  string // an absolute path
}

// IsPython reports whether this is a release of Python Salt.
func (i Impl) IsPython() bool { return i.Name != brineName }

// Command returns a call of one of the programs, such as salt-key.
func (i Impl) Command(program string, args ...string) Command {
	return Command{Path: filepath.Join(i.Bin, program), Args: args}
}

// Script returns a run of Python source text by a Python Salt's interpreter.
// To run a file, use Command("python", path).
func (i Impl) Script(source string, args ...string) Command {
	return i.Command("python", append([]string{"-c", source}, args...)...)
}

// Brine returns the programs in the folder that BRINE_BIN names. If that is
// unset, the first call builds them from the module around the working folder.
func Brine() (Impl, error) {
	bin := os.Getenv("BRINE_BIN")
	if bin == "" {
		var err error
		if bin, err = buildBrine(); err != nil {
			return Impl{}, err
		}
	}
	return findImpl(brineName, bin)
}

var buildBrine = sync.OnceValues(func() (string, error) {
	gomod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding Brine's source: %w", err)
	}
	root := filepath.Dir(strings.TrimSpace(string(gomod)))
	// The test programs of several packages may get here at once.
	cmd := exec.Command("flock", filepath.Join(root, "Makefile"), "make", "-C", root, "build")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building Brine: %w\n%s", err, out)
	}
	return filepath.Join(root, "bin"), nil
})

// Python3008 returns the virtual environment that BRINE_SALT_3008 names.
func Python3008() (Impl, error) { return python("3008") }

// Python3006 returns the virtual environment that BRINE_SALT_3006 names.
func Python3006() (Impl, error) { return python("3006") }

func python(release string) (Impl, error) {
	variable := "BRINE_SALT_" + release
	venv := os.Getenv(variable)
	if venv == "" {
		return Impl{}, fmt.Errorf("%s is not set; make conformance installs Python Salt and sets it", variable)
	}
	return findImpl(release, filepath.Join(venv, "bin"))
}

func findImpl(name, bin string) (Impl, error) {
	bin, err := filepath.Abs(bin)
	if err != nil {
		return Impl{}, err
	}
	if _, err := exec.LookPath(filepath.Join(bin, "salt-master")); err != nil {
		return Impl{}, fmt.Errorf("%s is not installed: %w", name, err)
	}
	return Impl{Name: name, Bin: bin}, nil
}
