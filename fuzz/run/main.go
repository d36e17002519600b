// Command run fuzzes every native fuzz target in the packages it is given.
//
// go test fuzzes one target at a time and links the package again for each.
// This builds each package once, and fuzzes as many targets at once as there
// are processors. A failing input is saved in the package's testdata/fuzz.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const shortRun = 10 * time.Second

func main() {
	each := flag.Duration("time", 30*time.Second, "how long to fuzz each target")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *each, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "fuzz:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, each time.Duration, patterns []string) error {
	if each <= 0 {
		return errors.New("-time must be positive")
	}
	packages, err := discover(ctx, patterns)
	if err != nil {
		return err
	}
	cache, err := goCommand(ctx, "env", "GOCACHE")
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "fuzz")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	// Libraries guide the search too, but compiling them for it would outlast a short run.
	instrument := "-fuzz=."
	if each < shortRun {
		module, err := goCommand(ctx, "list", "-m")
		if err != nil {
			return err
		}
		instrument = "-gcflags=" + strings.TrimSpace(string(module)) + "/...=-d=libfuzzer"
	}

	// All is built first, so that the compiler does not take a target's time.
	for i, p := range packages {
		p.binary = filepath.Join(scratch, strconv.Itoa(i))
		p.corpus = filepath.Join(strings.TrimSpace(string(cache)), "fuzz", p.ImportPath) // as go test has it
		if _, err := goCommand(ctx, "test", "-c", "-vet=off", instrument, "-o", p.binary, p.ImportPath); err != nil {
			return err
		}
	}

	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	var printing sync.Mutex
	for _, p := range packages {
		for _, target := range p.targets {
			group.Go(func() error {
				if ctx.Err() != nil {
					return ctx.Err()
				}
				summary, err := p.fuzz(ctx, target, each)
				printing.Lock()
				defer printing.Unlock()
				if err != nil {
					fmt.Fprintf(out, "FAIL %s %s\n%s\n", p.ImportPath, target, summary)
					return fmt.Errorf("%s in %s: %w", target, p.ImportPath, err)
				}
				fmt.Fprintf(out, "ok   %s %s: %s\n", p.ImportPath, target, summary)
				return nil
			})
		}
	}
	return group.Wait()
}

var (
	progress = regexp.MustCompile(`execs: \d+|gathering baseline coverage: \d+/\d+`)
	// The fuzzing engine now and then reports the end of its own time as a
	// failure, with this line alone and no input.
	timeUp = regexp.MustCompile(`--- FAIL: \S+ \S+\n\s+context deadline exceeded\nFAIL\n`)
)

// fuzz returns how far the target got, or on failure all that it printed.
func (p *fuzzPackage) fuzz(ctx context.Context, target string, each time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, each+5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, p.binary, "-test.run=^$", "-test.fuzz=^"+target+"$",
		"-test.fuzztime="+each.String(), "-test.fuzzcachedir="+p.corpus, "-test.parallel=1",
		"-test.fuzzminimizetime=200x") // the default of a minute can use up a short run
	cmd.Dir = p.Dir
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it stops its worker
	cmd.WaitDelay = 10 * time.Second
	output, err := cmd.CombinedOutput()
	if err != nil && !timeUp.Match(output) {
		return string(output), err
	}
	reports := progress.FindAll(output, -1)
	if len(reports) == 0 {
		return string(output), errors.New("nothing was fuzzed")
	}
	return string(reports[len(reports)-1]), nil
}

func goCommand(ctx context.Context, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}
