package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

type tidiedArgs struct {
	Name          string   `salt:"name,required" doc:"The folder."`
	Age           int      `salt:"age" default:"0" doc:"The age in days from which a file goes."`
	Matches       any      `salt:"matches" doc:"Regular expressions of the names that may go; by default all."`
	Rmdirs        bool     `salt:"rmdirs" default:"false" doc:"Remove folders too, with all that they hold."`
	Size          byteSize `salt:"size" default:"0" doc:"The size from which a file goes, such as 10M."`
	Exclude       []string `salt:"exclude" doc:"Regular expressions of the names that stay."`
	FullPathMatch bool     `salt:"full_path_match" default:"false" doc:"Match whole paths instead of names."`
	_             any      `salt:"followlinks,unsupported"`
	Time          string   `salt:"time_comparison" default:"atime" doc:"What age goes by: atime, mtime or ctime."`
	Operator      string   `salt:"age_size_logical_operator" default:"OR" doc:"AND asks for both age and size. With OR, a size of 0 takes every file."`
	Only          string   `salt:"age_size_only" doc:"age or size, to go by that alone."`
	Rmlinks       bool     `salt:"rmlinks" default:"true" doc:"Remove symbolic links too."`
	state.Lenient
}

// byteSize is a number of bytes, in which K and KiB are 1024 and KB is 1000.
type byteSize int64

// Coerce implements module.Coercer.
func (s *byteSize) Coerce(v any) error {
	if v == nil {
		return nil
	}
	text := strings.ToLower(strings.TrimSpace(value.Str(v)))
	digits := strings.TrimRight(text, "bkmgtpi ")
	n, err := strconv.ParseFloat(digits, 64)
	unit := cmp.Or(strings.TrimSpace(text[len(digits):]), "b")
	power := strings.IndexByte("bkmgtp", unit[0])
	base := map[string]float64{"": 1024, "ib": 1024, "b": 1000}[unit[1:]]
	if n *= math.Pow(base, float64(power)); err != nil || power < 0 || base == 0 || n < 0 || n >= math.MaxInt64 {
		return errors.New("must be a size such as 4096 or 10M")
	}
	*s = byteSize(n)
	return nil
}

// settle refuses a misspelt choice, with which other files would go than meant.
func (a *tidiedArgs) settle() error {
	a.Time, a.Operator, a.Only = strings.ToLower(a.Time), strings.ToUpper(a.Operator), strings.ToLower(a.Only)
	switch {
	case !slices.Contains([]string{"atime", "mtime", "ctime"}, a.Time):
		return errors.New("time_comparison must be atime, mtime or ctime")
	case a.Operator != "AND" && a.Operator != "OR":
		return errors.New("age_size_logical_operator must be AND or OR")
	case a.Only != "" && a.Only != "age" && a.Only != "size":
		return errors.New("age_size_only must be age or size")
	case !stat(a.Name).isDir():
		return module.Failf("%s does not exist or is not a directory.", a.Name)
	}
	return hostfile.CheckLinks(a.Name)
}

// isDue goes by calendar days.
func (a tidiedArgs) isDue(n node, now time.Time) bool {
	day := func(t time.Time) int64 {
		_, offset := t.Zone()
		return (t.Unix() + int64(offset)) / (24 * 60 * 60)
	}
	at := map[string]sys.Timespec{"atime": n.Atim, "mtime": n.Mtim, "ctime": n.Ctim}[a.Time]
	days := day(now) - day(time.Unix(at.Unix()))
	old := max(days, -days) >= int64(a.Age)
	big := a.Size == 0 || !n.isDir() && !n.isLink() && n.Size >= int64(a.Size)
	switch {
	case a.Only == "age":
		return old
	case a.Only == "size":
		return big
	case a.Operator == "AND":
		return old && big
	}
	return old || big
}

func (a tidiedArgs) isNamed(e entry) (bool, error) {
	name := e.name
	if a.FullPathMatch {
		name = e.path
	}
	for _, expr := range a.Exclude {
		if excluded, err := startsWith(expr, 0, name); excluded || err != nil {
			return false, err
		}
	}
	for _, expr := range asList(cmp.Or(a.Matches, any(""))) {
		if matched, err := startsWith(value.Str(expr), 0, name); matched || err != nil {
			return matched, err
		}
	}
	return false, nil
}

// startsWith is Python's re.match.
func startsWith(expr string, flags pyre.Flags, text string) (bool, error) {
	re, err := pyre.Compile(expr, flags)
	if err != nil {
		return false, err
	}
	m, err := re.Match(text)
	return m != nil, err
}

func planTidied(ctx context.Context, _ *state.Call, a tidiedArgs) (_ state.Plan, err error) {
	if a.Name, err = destination("tidied", a.Name); err == nil {
		err = a.settle()
	}
	if err != nil {
		return state.Plan{}, err
	}
	var doomed, paths []string
	now := time.Now()
	err = walker{bottomUp: true, visit: func(e entry) error {
		if e.isDir() && !a.Rmdirs || e.isLink() && !a.Rmlinks || !a.isDue(e.node, now) {
			return nil
		}
		named, err := a.isNamed(e)
		if named {
			doomed, paths = append(doomed, e.rel), append(paths, e.path)
		}
		return err
	}}.walk(ctx, a.Name)
	if err != nil {
		return state.Plan{}, err
	}
	if len(doomed) == 0 {
		return state.Done("Nothing to remove from directory " + a.Name)
	}
	return state.Change(a.Name+" is set for tidy", value.NewMap("removed", paths), func(ctx context.Context) (state.Result, error) {
		removed, err := removeBelow(ctx, a.Name, doomed)
		comment := fmt.Sprintf("Removed %d files or directories from directory %s", len(removed), a.Name)
		return state.Result{Comment: comment, Changes: value.NewMap("removed", removed)}, err
	})
}
