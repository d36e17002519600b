package pyhost

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/config"
)

// interpreters are tried in order: Python Salt's own, the usual one, and the
// only one that RHEL 8 is sure to have.
var interpreters = []string{"/opt/saltstack/salt/bin/python3", "python3", "/usr/libexec/platform-python"}

var errNoPython = errors.New("Python 3 is needed, and there is no python3 in PATH; install it, or name one in python_executable") //nolint:staticcheck // a proper noun

func interpreter(cfg *config.Common) (string, error) {
	if cfg.PythonExecutable != "" {
		path, err := exec.LookPath(cfg.PythonExecutable)
		if err != nil {
			return "", fmt.Errorf("the interpreter in python_executable cannot be run: %w", err)
		}
		return path, nil
	}
	for _, name := range interpreters {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errNoPython
}

// mayFallBack reports whether it is worth a child to ask Python Salt for what
// Brine lacks. An interpreter that the settings name may be any wrapper, and so
// must be asked; of the others, the folders tell.
func mayFallBack(cfg *config.Common) bool {
	if !cfg.PythonSaltFallback {
		return false
	}
	path, err := interpreter(cfg)
	if err != nil || cfg.PythonExecutable != "" {
		return err == nil
	}
	bin, _ := filepath.EvalSymlinks(filepath.Dir(path)) // /bin may be /usr/bin
	prefix := filepath.Dir(bin)
	for _, lib := range []string{"lib", "lib64", "local/lib", "local/lib64"} {
		if found, _ := filepath.Glob(filepath.Join(prefix, lib, "python3*", "*-packages", "salt", "loader")); len(found) > 0 {
			return true
		}
	}
	return false
}

// Installation describes the Python that a host would use.
type Installation struct {
	Executable, Version string
	// SaltVersion and SaltDir, the folder of the package, are empty if the
	// interpreter has no Python Salt.
	SaltVersion, SaltDir string
	// Fallback says that what Brine lacks runs through that Salt.
	Fallback bool
}

// inspection follows the module brine_trust, and prints one fact a line.
const inspection = `
install()
print("%d.%d.%d" % sys.version_info[:3])
try:
    import salt.version
    print(salt.version.__version__)
    print(salt.__path__[0])
except ImportError:
    pass
`

// Inspect runs the interpreter to learn about it. It changes nothing on disk,
// and runs none of the site's code. The error says what is missing.
func Inspect(ctx context.Context, cfg *config.Common) (Installation, error) {
	path, err := interpreter(cfg)
	if err != nil {
		return Installation{}, err
	}
	res, err := proc.Run(ctx, proc.Cmd{Args: command(path, sources()["brine_trust"]+inspection), Timeout: time.Minute, MaxOutput: 64 << 10})
	if err != nil {
		return Installation{}, fmt.Errorf("%s: %w", path, err)
	} else if res.ExitCode != 0 {
		return Installation{}, fmt.Errorf("%s exited with status %d: %.500s", path, res.ExitCode, res.Stderr)
	}
	facts := append(strings.Split(strings.TrimSpace(string(res.Stdout)), "\n"), "", "")
	return Installation{path, facts[0], facts[1], facts[2], facts[2] != "" && mayFallBack(cfg)}, nil
}

// parsing prints the index, line and cause of each fault in the files named on its input.
const parsing = `import ast, sys
for index, path in enumerate(sys.stdin.buffer.read().split(b"\0")):
    try:
        with open(path, "rb") as file:
            ast.parse(file.read())
    except (SyntaxError, ValueError) as fault:
        print(index, getattr(fault, "lineno", 0) or 0, ascii(getattr(fault, "msg", str(fault)))[1:-1], sep="\t")
`

// Parse has an interpreter parse files, and run none. It calls fault for each that is not Python.
func Parse(ctx context.Context, interpreter string, paths []string, fault func(path string, line int, cause string)) error {
	res, err := proc.Run(ctx, proc.Cmd{Args: command(interpreter, parsing), Stdin: []byte(strings.Join(paths, "\x00")), Timeout: time.Minute})
	if err == nil && res.ExitCode != 0 {
		err = fmt.Errorf("%s exited with status %d: %.500s", interpreter, res.ExitCode, res.Stderr)
	}
	for text := range strings.Lines(string(res.Stdout)) {
		var index uint
		var line int
		if _, bad := fmt.Sscanf(text, "%d\t%d\t", &index, &line); bad == nil && index < uint(len(paths)) {
			fault(paths[index], line, strings.TrimSpace(text[strings.LastIndex(text, "\t"):]))
		}
	}
	return err
}
