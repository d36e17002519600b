package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/output"
	"github.com/brine/brine/framing/value"
)

// memory is what a state run knows about packages.
type memory struct {
	changing sync.Mutex // held through a change, so that parallel states report only their own

	mu        sync.Mutex
	inventory *inventory
	stamp     string // of the database before inventory was read

	// begun is set by the first state that may install. Only refreshes from then
	// on count, since earlier states may have been writing sources.
	begun     atomic.Bool
	refreshed atomic.Bool
	previewed atomic.Bool // the private indexes of a test run have been refreshed
}

// manager is the part of package management that all providers share.
type manager struct {
	provider
	tools  tools
	memory *memory
}

// manager returns the system's package manager. In a test run it keeps to private indexes.
func (h host) manager(ctx context.Context, env *modules.Env, o options, test bool) (*manager, error) {
	o.Fromrepo = cmp.Or(o.Fromrepo, o.Repo)
	t := tools{host: h, options: o, env: env, arch: env.Grains.Having(ctx, "osarch").Text("osarch")}
	if test {
		t.private = filepath.Join(env.Opts.Text("cachedir"), "pkg_preview")
	}
	known := modules.Shared[memory](env)
	t.previewed = &known.previewed
	m := &manager{tools: t, memory: known}
	family := env.Grains.Having(ctx, "os_family").Text("os_family")
	if family == "Debian" {
		m.provider = apt{t}
		return m, nil
	}
	for _, program := range []string{"dnf5", "dnf", "yum"} {
		if family == "RedHat" && onPath(program) {
			m.provider = dnf{t, program}
			return m, nil
		}
	}
	return nil, module.Failf("Brine manages packages with apt, dnf or yum, and this system (os_family %q) uses none of them", family)
}

// stamp changes whenever the database does. It is empty if there is none to watch.
func (m *manager) stamp() string {
	var b strings.Builder
	for _, path := range m.database() {
		if info, err := os.Stat(path); err == nil && info.Size() > 0 {
			fmt.Fprintln(&b, path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return b.String()
}

// inventory returns what is installed, asking only if that may have changed.
func (m *manager) inventory(ctx context.Context) (*inventory, error) {
	m.memory.mu.Lock()
	defer m.memory.mu.Unlock()
	if stamp := m.stamp(); stamp == "" || stamp != m.memory.stamp {
		inv, err := m.list(ctx)
		if err != nil {
			return nil, fmt.Errorf("cannot list the installed packages: %w", err)
		}
		m.memory.inventory, m.memory.stamp = inv, stamp
	}
	return m.memory.inventory, nil
}

func (m *manager) forget() {
	m.memory.mu.Lock()
	defer m.memory.mu.Unlock()
	m.memory.stamp = ""
}

// refreshDue reports whether a state that may install should refresh first:
// if it asks to, or by default if none has in this run.
func (m *manager) refreshDue(asked module.Opt[module.Flag]) bool {
	m.memory.begun.Store(true)
	done := m.memory.refreshed.Load() || m.tools.private != "" && m.memory.previewed.Load()
	return bool(asked.Or(module.Flag(!done)))
}

func (m *manager) refreshIndexes(ctx context.Context) (any, error) {
	if m.tools.private != "" {
		m.memory.previewed.Store(true)
	} else if m.memory.begun.Load() {
		m.memory.refreshed.Store(true) // even if it fails, as it would again
	}
	return m.refresh(ctx)
}

func (m *manager) refreshIf(ctx context.Context, wanted bool) (err error) {
	if wanted {
		_, err = m.refreshIndexes(ctx)
	}
	return err
}

// newer returns the candidates that are newer than what is installed.
func (m *manager) newer(ctx context.Context, names []string) (map[string]string, error) {
	inv, err := m.inventory(ctx)
	if err != nil {
		return nil, err
	}
	found, err := m.candidates(ctx, names)
	maps.DeleteFunc(found, func(name, candidate string) bool {
		return slices.ContainsFunc(inv.installed[name], func(have string) bool { return m.traits().compare(have, candidate) >= 0 })
	})
	return found, err
}

// meets reports whether any of some versions meets a constraint.
func (m *manager) meets(have []string, c constraint) bool {
	return slices.ContainsFunc(have, func(version string) bool { return c.admits(version, m.traits().compare, m.tools.IgnoreEpoch) })
}

// change runs do, and returns what was installed before and after, even if it
// fails or the job is killed. Both are nil if they cannot be told.
func (m *manager) change(ctx context.Context, do func(before *inventory) error) (before, after *inventory, err error) {
	m.memory.changing.Lock()
	defer m.memory.changing.Unlock()
	if before, err = m.inventory(ctx); err != nil {
		return nil, nil, err
	}
	err = do(before)
	m.forget()
	after, listErr := m.inventory(context.WithoutCancel(ctx))
	if listErr != nil {
		return nil, nil, errors.Join(err, listErr)
	}
	return before, after, err
}

func difference(before, after versions) *value.Map {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	changes := value.NewMap()
	for _, name := range slices.Compact(names) {
		if !slices.Equal(before[name], after[name]) {
			changes.Set(name, oldNew(before.text(name), after.text(name)))
		}
	}
	return changes
}

// partial is a failure after which some packages may have changed.
type partial struct {
	opening string
	info    *value.Map
	changes *value.Map
}

// failure returns nil if cause is nil.
func failure(opening string, cause error, changes *value.Map) error {
	if cause == nil {
		return nil
	}
	causes := []error{cause}
	if joined, ok := cause.(interface{ Unwrap() []error }); ok {
		causes = joined.Unwrap()
	}
	texts := value.NewList()
	for _, err := range causes {
		texts.Append(err.Error())
	}
	return &partial{opening, value.NewMap("errors", texts), changes}
}

func (p *partial) describe(info *value.Map) string {
	text, _ := output.Format("nested", info, output.Options{}) // which takes any value
	return p.opening + ". Additional info follows:\n\n" + strings.TrimRight(text, " \n")
}

func (p *partial) Error() string {
	info := p.info.Copy()
	info.Set("changes", p.changes)
	return p.describe(info)
}

// stateError words an error for a state, which shows the changes by themselves.
func stateError(doing string, err error) error {
	if p, ok := errors.AsType[*partial](err); ok {
		return module.Failf("%s", p.describe(p.info))
	}
	return module.Failf("An error was encountered while %s: %w", doing, err)
}
