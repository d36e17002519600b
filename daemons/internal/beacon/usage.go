package beacon

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

// percent is rounded to one decimal.
func percent(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return math.Round(part/whole*1000) / 10
}

func newMemUsage(options *value.Map) (watcher, error) {
	limit, ok := number(options.Get("percent"))
	if !options.Has("percent") {
		return nil, invalid("memusage", "requires percent")
	} else if !ok {
		return nil, invalid("memusage", "option percent must be a number")
	}
	return polling(func(context.Context, *beacon) ([]finding, error) {
		text, err := os.ReadFile("/proc/meminfo")
		if err != nil {
			return nil, err
		}
		kB := map[string]float64{}
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); len(fields) > 1 {
				kB[fields[0]], _ = number(fields[1])
			}
		}
		if used := percent(kB["MemTotal:"]-kB["MemAvailable:"], kB["MemTotal:"]); used >= limit {
			return []finding{{data: value.NewMap("memusage", used)}}, nil
		}
		return nil, nil
	}), nil
}

// A diskLimit applies to the mount points that match its pattern.
type diskLimit struct {
	mounts  *pyre.Regexp
	percent float64
}

func newDiskUsage(options *value.Map) (watcher, error) {
	var limits []diskLimit
	for key, v := range options.All() {
		mounts, err := pyre.Compile(strings.TrimSuffix(value.Str(key), "$")+"$", 0)
		if err != nil {
			return nil, invalid("diskusage", fmt.Sprintf("has the mount point %s: %v", value.Repr(key), err))
		}
		limit, ok := number(v)
		if !ok {
			return nil, invalid("diskusage", "needs a percentage for "+value.Repr(key))
		}
		limits = append(limits, diskLimit{mounts, limit})
	}
	return polling((&diskWatch{limits: limits}).look), nil
}

// diskWatch matches its patterns only when the mounts change, since a search
// keeps a clock ticking for a while.
type diskWatch struct {
	limits  []diskLimit
	mounts  []string
	matched [][]string // for each limit
}

func (w *diskWatch) look(ctx context.Context, _ *beacon) (found []finding, err error) {
	mounts, err := mountPoints()
	if err == nil && !slices.Equal(mounts, w.mounts) {
		err = w.match(mounts)
	}
	for i, matched := range w.matched {
		for _, mount := range matched {
			used, ok, hung := disks.usage(ctx, mount)
			if err = errors.Join(err, hung); ok && used >= w.limits[i].percent {
				found = append(found, finding{data: value.NewMap("diskusage", used, "mount", mount)})
			}
		}
	}
	return found, err
}

func (w *diskWatch) match(mounts []string) (errs error) {
	w.mounts, w.matched = mounts, make([][]string, len(w.limits))
	for i, limit := range w.limits {
		for _, mount := range mounts {
			match, err := limit.mounts.Match(mount)
			if errs = errors.Join(errs, err); match != nil {
				w.matched[i] = append(w.matched[i], mount)
			}
		}
	}
	return errs
}

func mountPoints() (mounts []string, err error) {
	text, err := os.ReadFile("/proc/self/mounts")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	seen := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(line, " "); len(fields) > 1 && !seen[fields[1]] {
			seen[fields[1]] = true
			mounts = append(mounts, strings.ToValidUTF8(unescape.Replace(fields[1]), "\uFFFD"))
		}
	}
	return mounts, err
}

// loadWatch reports the load averages when one is outside its range.
type loadWatch struct {
	ranges   map[string][2]float64
	onChange bool
	last     *value.Map
}

func newLoad(options *value.Map) (watcher, error) {
	for _, name := range []string{"emitatstartup", "onchangeonly"} {
		if _, ok := options.Get(name).(bool); !ok && options.Has(name) {
			return nil, invalid("load", "option "+name+" must be a boolean")
		}
	}
	if !options.Has("averages") {
		return nil, errors.New("Averages configuration is required for load beacon.") //nolint:staticcheck // Salt's words
	}
	w := &loadWatch{ranges: map[string][2]float64{}, onChange: options.Bool("onchangeonly")}
	for key, v := range options.Map("averages").All() {
		ends, _ := value.Items(v)
		if key != "1m" && key != "5m" && key != "15m" || len(ends) != 2 {
			return nil, invalid("load", "must have 1m, 5m or 15m items, each a list of two numbers")
		}
		low, lowOK := number(ends[0])
		high, highOK := number(ends[1])
		if !lowOK || !highOK {
			return nil, invalid("load", "must have numbers for "+value.Str(key))
		}
		w.ranges[value.Str(key)] = [2]float64{low, high}
	}
	if len(w.ranges) == 0 {
		return nil, invalid("load", "must contain 1m, 5m or 15m items")
	}
	if w.onChange && enabledBy(options, "emitatstartup") {
		w.last = value.NewMap() // so that a load that begins outside its range is a change
	}
	return polling(func(context.Context, *beacon) ([]finding, error) {
		text, err := os.ReadFile("/proc/loadavg")
		averages, fields := value.NewMap(), strings.Fields(string(text))
		for i, key := range []string{"1m", "5m", "15m"}[:min(3, len(fields))] {
			n, _ := strconv.ParseFloat(fields[i], 64) // the kernel writes numbers
			averages.Set(key, n)
		}
		if err != nil || !w.worthSending(averages) {
			return nil, err
		}
		return []finding{{data: averages.Copy()}}, nil
	}), nil
}

func (w *loadWatch) worthSending(averages *value.Map) (worth bool) {
	for key := range w.ranges {
		side := w.side(averages, key)
		worth = worth || side != 0 && (!w.onChange || w.last != nil && side != w.side(w.last, key))
	}
	w.last = averages
	return worth
}

// side is -1 below an average's range, 1 above it, and otherwise 0.
func (w *loadWatch) side(averages *value.Map, key string) int {
	switch n, known := averages.Get(key).(float64); {
	case known && n < w.ranges[key][0]:
		return -1
	case known && n > w.ranges[key][1]:
		return 1
	}
	return 0
}
