package archives

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
)

// An extraction is one archive.extracted state with one of its sources.
type extraction struct {
	extractedArgs
	*state.Call
	source
	owner   hostfile.Attrs
	format  string
	options options
	sum     hostfile.Sum // that the archive must have, if any

	path    string  // of the archive on this host
	members listing // as the archive has them
	wanted  listing // as the target should
}

func planExtracted(ctx context.Context, c *state.Call, a extractedArgs) (state.Plan, error) {
	if err := a.check(); err != nil {
		return state.Plan{}, err
	}
	if _, err := os.Stat(a.IfMissing); err == nil {
		return state.Done("Path " + a.IfMissing + " exists")
	}
	var found bool
	owner := hostfile.Same
	if owner.UID, found = hostfile.UID(a.User); !found {
		return state.Plan{}, module.Failf("User %v does not exist", a.User)
	}
	if owner.GID, found = hostfile.GID(a.Group); !found {
		return state.Plan{}, module.Failf("Group %v does not exist", a.Group)
	}
	for _, from := range a.Source {
		from.hash = cmp.Or(from.hash, a.Hash)
		x := &extraction{extractedArgs: a, Call: c, source: from, owner: owner}
		plan, err := x.plan(ctx)
		if _, missing := errors.AsType[noSource](err); missing && len(a.Source) > 1 {
			continue
		}
		if a.HashUpdate && from.hash == "" {
			plan.Warnings = append(plan.Warnings, "The 'source_hash_update' argument is ignored when 'source_hash' is not also specified.")
		}
		return plan, err
	}
	return state.Plan{}, module.Failf("none of the specified sources were found")
}

// noSource is the error for an archive that does not exist.
type noSource struct{ error }

func (x *extraction) shownSource() string { return web.Redact(strings.TrimPrefix(x.url, "file://")) }

func (x *extraction) plan(ctx context.Context) (state.Plan, error) {
	if err := x.prepare(ctx); err != nil {
		return state.Plan{}, err
	}
	if last, ok := x.lastSum(); x.SkipListVerify && ok && last == x.sum {
		return state.Done("Archive " + x.shownSource() + " existing source sum is the same as the expected one " +
			"and skip_files_list_verify argument was set to True. Extraction is not needed")
	}
	if x.Test && !x.isLocal() { // a test run downloads no archive, as it may be large
		comment := "Archive " + x.shownSource() + " would be cached (if necessary) and checked to discover if extraction is needed"
		return state.Plan{Result: state.Result{Outcome: state.Pending, Comment: comment}}, nil
	}
	if err := x.fetch(ctx); err != nil {
		return state.Plan{}, err
	}
	plan, err := x.compare(ctx)
	if plan.Apply == nil {
		x.dropSource()
	}
	return plan, err
}

// prepare settles all that needs no archive.
func (x *extraction) prepare(ctx context.Context) (err error) {
	if x.format, err = formatOf(x.Format, x.url); err != nil {
		return err
	}
	if x.options, err = parseOptions(x.Options.Value, x.format); err != nil {
		return err
	}
	x.options.maxBytes = x.Opts.Int("archive_max_size")
	x.options.noMode = x.format == "zip" && !x.ExtractPerms && !x.UseCmdUnzip
	if x.hash != "" && !x.SkipVerify {
		x.sum, err = x.SourceSum(ctx, x.hash, x.url, x.HashName, "", x.Saltenv())
		x.sum.Hex = strings.ToLower(x.sum.Hex)
	}
	return err
}

func (x *extraction) fetch(ctx context.Context) (err error) {
	var o modules.FetchOptions
	if !x.isLocal() { // a local one is hashed only if it is to be extracted
		o.Sum = x.sum
	}
	if strings.HasPrefix(strings.ToLower(x.url), "http") && x.hash == "" && !x.SkipVerify && !x.UseEtag {
		return module.Failf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify or use_etag to True", x.shownSource())
	}
	x.path, err = x.Fetch(ctx, x.url, x.Saltenv(), o)
	if errors.Is(err, fs.ErrNotExist) {
		return noSource{module.Failf("Source file '%s' does not exist", x.shownSource())}
	}
	return err
}

// verify checks the hash of an archive that fetch did not.
func (x *extraction) verify(ctx context.Context) error {
	if !x.isLocal() {
		return nil
	}
	_, err := x.Fetch(ctx, x.path, "", modules.FetchOptions{Sum: x.sum})
	if _, wrong := errors.AsType[*fileclient.Mismatch](err); wrong {
		return module.Failf("%s does not match the desired source_hash %s", x.shownSource(), x.sum.Hex)
	}
	return err
}

func (x *extraction) listMemory() memory { return memoryOf(x.Env, "list", x.path) }

// sumMemory belongs to the pair, since one archive may go to several folders.
func (x *extraction) sumMemory() memory {
	return memoryOf(x.Env, "sum", x.target()+"\x00"+x.shownSource())
}

// lastSum returns the source_hash with which the state last succeeded.
func (x *extraction) lastSum() (sum hostfile.Sum, known bool) {
	known = x.remembers() && x.sumMemory().recall(&sum)
	return sum, known
}

func (x *extraction) remembers() bool { return x.sum.Hex != "" && (x.HashUpdate || x.SkipListVerify) }

func (x *extraction) remember(ctx context.Context) error {
	if last, _ := x.lastSum(); !x.remembers() || x.Test || last == x.sum {
		return nil
	}
	return x.sumMemory().keep(ctx, x.sum)
}

func (x *extraction) dropSource() {
	if x.isLocal() || x.KeepSource.Or(x.Keep.Or(true)) {
		return
	}
	if err := errors.Join(os.RemoveAll(x.path), os.RemoveAll(string(x.listMemory()))); err != nil {
		x.Log.Warn("A cached archive was not removed", "error", err)
	}
}

// list reads the members, and refuses an archive that must not be extracted.
func (x *extraction) list(ctx context.Context) error {
	f, err := hostfile.Open(x.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if x.members, err = listOnce(ctx, x.Env, f, x.format, x.listMemory(), settled); err != nil {
		return module.Failf("Unable to list contents of %s: %w", x.shownSource(), err)
	}
	x.wanted = x.members.placed(x.options)
	if err := x.wanted.check(x.format, x.options); err != nil {
		return fmt.Errorf("%s: %w", x.shownSource(), err)
	}
	if len(x.wanted) == 0 {
		return module.Failf("No files were extracted from %s", x.shownSource())
	}
	if x.format == "zip" {
		x.wanted = x.wanted.withParents()
	}
	if !x.EnforceTop {
		return nil
	}
	if d := x.wanted.describe(); len(d.List("top_level_dirs")) > 1 || len(d.List("top_level_files")) > 0 {
		return module.Failf("Archive does not have a single top-level directory. To allow this archive to be extracted, set "+
			"'enforce_toplevel' to False. To avoid a '%s-bomb' it may also be advisable to set a top-level directory by adding it to "+
			"the 'name' value (for example, setting 'name' to %[2]ssome_dir instead of %[2]s).", x.format, x.target())
	}
	return nil
}
