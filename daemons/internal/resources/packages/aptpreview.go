package packages

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
)

// privateOptions keep apt from writing the system's cache or indexes. Until the
// run asks for a refresh, the system's indexes are the ones that count.
func (a apt) privateOptions(ctx context.Context) ([]string, error) {
	options := []string{"-o", "Dir::Cache=" + a.private}
	if err := os.MkdirAll(filepath.Join(a.private, "lists/partial"), 0o755); err != nil || !a.previewed.Load() {
		return options, err
	}
	return append(options, "-c", filepath.Join(a.private, "apt.conf"), "-o", "Dir::State::lists="+filepath.Join(a.private, "lists")), a.preparePrivate(ctx)
}

// preparePrivate brings the private indexes up to the system's, and turns off
// the hooks that would tell the system of a refresh that it has not had.
func (a apt) preparePrivate(ctx context.Context) error {
	lists := filepath.Join(a.private, "lists")
	entries, _ := os.ReadDir(a.path(aptLists)) // a new image has none
	for _, entry := range entries {
		if entry.Type().IsRegular() && entry.Name() != "lock" {
			if err := copyIfNewer(ctx, a.path(aptLists, entry.Name()), filepath.Join(lists, entry.Name())); err != nil {
				return err
			}
		}
	}
	const hooks = "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n#clear APT::Update::Post-Invoke-Stats;\n"
	return hostfile.Write(ctx, filepath.Join(a.private, "apt.conf"), hostfile.Same, []byte(hooks))
}

// copyIfNewer keeps the time, by which apt asks a server for anything newer.
func copyIfNewer(ctx context.Context, from, to string) error {
	source, err := hostfile.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if have, err := os.Stat(to); err == nil && !have.ModTime().Before(info.ModTime()) {
		return nil
	}
	if err := hostfile.Replace(ctx, to, hostfile.Same, func(w io.Writer) error { return hostfile.Copy(ctx, w, source) }); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}
