package modules

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

func statusProcModule() module.Module[*Env] {
	return module.New("status",
		fromProc("loadavg", "Return the load averages.", "/proc/loadavg", 3, func(m *value.Map, f []string) {
			m.Update(named("1-min 5-min 15-min", f))
		}),
		fromProc("meminfo", "Return the use of memory.", "/proc/meminfo", 2, func(m *value.Map, f []string) {
			entry := value.NewMap("value", f[1])
			if len(f) > 2 {
				entry.Set("unit", f[2])
			}
			m.Set(strings.TrimSuffix(f[0], ":"), entry)
		}),
		fromProc("cpuinfo", "Describe the last processor.", "/proc/cpuinfo", 1, func(m *value.Map, f []string) {
			key, val, _ := strings.Cut(strings.Join(f, " "), ":")
			if key = strings.TrimSpace(key); key == "flags" {
				m.Set(key, strings.Fields(val))
			} else {
				m.Set(key, strings.TrimSpace(val))
			}
		}),
		fromProc("cpustats", "Return the processors' counters.", "/proc/stat", 2, cpuStat),
		fromProc("vmstats", "Return the counters of virtual memory.", "/proc/vmstat", 2, func(m *value.Map, f []string) { m.Set(f[0], number(f[1])) }),
		fromProc("diskstats", "Return each disk's counters.", "/proc/diskstats", 14, func(m *value.Map, f []string) {
			m.Set(f[2], named(`major minor device reads_issued reads_merged sectors_read ms_spent_reading writes_completed writes_merged
				sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io`, f))
		}),
		fromProc("netdev", "Return each interface's counters.", "/proc/net/dev", 16, func(m *value.Map, f []string) {
			if name, counters, ok := strings.Cut(strings.Join(f, " "), ":"); ok {
				m.Set(name, named(`iface rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast
					tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed`, strings.Fields(name+" "+counters)))
			}
		}),
		module.Func("uptime", "Return how long the host has been up, and since when.", statusUptime),
		module.Func("nproc", "Return the number of processors that the minion may use.",
			func(context.Context, *Env, module.None) (int, error) { return runtime.NumCPU(), nil }),
		module.Func("version", "Return the kernel's description of itself.", func(context.Context, *Env, module.None) (string, error) {
			text, err := os.ReadFile("/proc/version")
			return strings.TrimSpace(string(text)), err
		}),
		module.Func("pid", "Return, one a line, the ids of the other processes whose command line matches.", statusPid),
		module.Func("diskusage", "Return the total and free bytes of file systems, given by path or by globs for their type.", statusDiskusage),
	)
}

// procRows returns the words of each line that has at least the given number.
func procRows(path string, words int) (rows [][]string, _ error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if f := strings.Fields(line); len(f) >= words {
			rows = append(rows, f)
		}
	}
	return rows, err
}

// fromProc describes a function whose result is built from the rows of a file.
func fromProc(name, doc, path string, words int, add func(m *value.Map, row []string)) module.Function[*Env] {
	return module.Func(name, doc, func(context.Context, *Env, module.None) (*value.Map, error) {
		m := value.NewMap()
		rows, err := procRows(path, words)
		for _, row := range rows {
			add(m, row)
		}
		return m, err
	})
}

// number returns text as a number, if it is one.
func number(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && strings.Trim(text, "0123456789.") == "" {
		return f
	}
	return text
}

// named gives the leading words of a row the names, which have spaces between them.
func named(names string, row []string) *value.Map {
	m := value.NewMap()
	for i, name := range strings.Fields(names) {
		if i < len(row) {
			m.Set(name, number(row[i]))
		}
	}
	return m
}

func cpuStat(m *value.Map, f []string) {
	switch kind, isList := map[string]string{"intr": "irqs", "softirq": "softirqs"}[f[0]]; {
	case f[0] == "cpu":
		m.Set(f[0], named("user nice system idle iowait irq softirq steal", f[1:]))
	case isList:
		counts := value.NewList()
		for _, word := range f[2:] {
			counts.Append(number(word))
		}
		m.Set(f[0], value.NewMap("total", number(f[1]), kind, counts))
	default:
		m.Set(f[0], number(f[1]))
	}
}

func statusUptime(ctx context.Context, env *Env, _ module.None) (*value.Map, error) {
	text, err := os.ReadFile("/proc/uptime")
	if err != nil {
		return nil, err
	}
	whole, _, _ := strings.Cut(string(text), ".")
	seconds, err := strconv.Atoi(whole)
	since := time.Now().UTC().Add(-time.Duration(seconds) * time.Second)
	const day = 24 * 3600
	m := value.NewMap("seconds", seconds, "since_iso", since.Format("2006-01-02T15:04:05.000000"), "since_t", since.Unix(),
		"days", seconds/day, "time", fmt.Sprintf("%d:%d", seconds%day/3600, seconds%3600/60))
	if sessions, err := env.Output(ctx, Program{Args: []string{"who", "-s"}}); err == nil {
		m.Set("users", len(hostfile.Lines(sessions)))
	}
	return m, err
}

func statusPid(_ context.Context, _ *Env, a struct {
	Sig string `salt:"sig,required" doc:"A regular expression."`
}) (string, error) {
	re, err := pyre.Compile(a.Sig, 0)
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir("/proc")
	var pids []string
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err != nil || pid == os.Getpid() {
			continue
		}
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline") // it may have ended
		if m, err := re.Search(string(bytes.ReplaceAll(bytes.TrimRight(line, "\x00"), []byte{0}, []byte{' '}))); err != nil {
			return "", err
		} else if m != nil {
			pids = append(pids, entry.Name())
		}
	}
	return strings.Join(pids, "\n"), err
}
