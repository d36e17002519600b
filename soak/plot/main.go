// Command plot draws saved soak runs side by side. It judges nothing again.
//
//	go run ./soak/plot --html both.html --svg memory.svg soak/results/FIRST soak/results/SECOND
package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/brine/brine/soak/internal/result"
)

func main() {
	if err := plot(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "plot:", err)
		os.Exit(1)
	}
}

func plot(args []string, out io.Writer) error {
	flags := pflag.NewFlagSet("plot", pflag.ContinueOnError)
	page := flags.String("html", "", "write one report of all the runs to this `file`")
	picture := flags.String("svg", "", "write a picture of one scenario's memory to this `file`")
	scenario := flags.String("scenario", "flood", "the picture's scenario, by `name`")
	flags.Usage = func() {
		fmt.Fprintf(out, "Usage: go run ./soak/plot [options] RUN...\n\nA RUN is a folder under soak/results, or the JSON file in it.\n\n%s", flags.FlagUsages())
	}
	switch err := flags.Parse(args); {
	case err != nil:
		return err
	case flags.NArg() == 0:
		return errors.New("name at least one run: a folder under soak/results, or the JSON file in it")
	case *page == "" && *picture == "":
		return errors.New("give --html FILE, --svg FILE or both")
	case *picture == "" && flags.Changed("scenario"):
		return errors.New("--scenario chooses what --svg draws, and there is no --svg")
	}
	runs, err := loadAll(flags.Args())
	if err != nil {
		return err
	}
	// All are drawn before any is written.
	outputs := []struct {
		kind, path string
		draw       func(io.Writer) error
		drawn      bytes.Buffer
	}{
		{kind: "html", path: *page, draw: func(w io.Writer) error { return result.Page(w, runs...) }},
		{kind: "svg", path: *picture, draw: func(w io.Writer) error { return result.Picture(w, *scenario, runs...) }},
	}
	for i := range outputs {
		switch o := &outputs[i]; {
		case o.path == "":
		case !strings.EqualFold(filepath.Ext(o.path), "."+o.kind):
			// It may be a run, taken for the option's missing value.
			return fmt.Errorf("--%s is %q; give a file whose name ends in .%[1]s", o.kind, o.path)
		default:
			if err := o.draw(&o.drawn); err != nil {
				return err
			}
		}
	}
	for _, o := range outputs {
		if o.path == "" {
			continue
		}
		if err := result.WriteFile(o.path, o.drawn.Bytes()); err != nil {
			return fmt.Errorf("writing %s: %w", o.path, err)
		}
		fmt.Fprintf(out, "Wrote %s.\n", o.path)
	}
	return nil
}

func loadAll(paths []string) (runs []result.Run, err error) {
	for _, path := range paths {
		r, err := result.Load(path)
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(runs, func(other result.Run) bool { return other.Began.Equal(r.Began) }); i >= 0 {
			return nil, fmt.Errorf("%s and %s are the same run", paths[i], path)
		}
		runs = append(runs, r)
	}
	return runs, nil
}
