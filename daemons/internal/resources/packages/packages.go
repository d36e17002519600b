// Package packages manages system packages, their repositories, debconf and alternatives.
package packages

import (
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] { return host("/").functions() }

// States returns the state modules.
func States() []state.Module { return host("/").states() }

// host is the folder that holds the system's etc, run and var.
type host string

func (h host) path(parts ...string) string {
	return filepath.Join(string(h), filepath.Join(parts...))
}

func (h host) functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{h.pkgFunctions(), h.repoFunctions(), debconfFunctions(), h.alternativesFunctions()}
}

func (h host) states() []state.Module {
	return []state.Module{h.repoStates(), debconfStates(), h.alternativesStates(), state.NewModule("pkg",
		pkgState(h, "installed", "Ensure that packages are installed, perhaps at given versions.", planInstalled),
		pkgState(h, "latest", "Ensure that packages are installed at their newest versions.", planLatest),
		pkgState(h, "removed", "Ensure that packages are not installed.", planRemoved),
		pkgState(h, "purged", "Ensure that packages and their configuration files are gone.", planPurged),
		pkgState(h, "uptodate", "Ensure that no package has an upgrade waiting.", planUptodate),
		pkgState(h, "held", "Ensure that packages are held at their versions.", planHeld),
		pkgState(h, "unheld", "Ensure that packages are not held.", planUnheld),
		state.Func("mod_watch", "Check the packages again after a change in what the state watches.", planWatch),
	)}
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func oldNew(before, after any) *value.Map { return value.NewMap("old", before, "new", after) }

func commas(names []string) string { return strings.Join(names, ", ") }
