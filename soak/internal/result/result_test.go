package result

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/verdict"
)

// invent makes up an hour of a daemon that holds about so many MB, and gains leak more.
func invent(name, role, impl string, samples int, mb, leak float64) verdict.Series {
	noise := rand.New(rand.NewPCG(1, uint64(name[len(name)-1])))
	usage := func(mb float64, busy int) fleet.Usage {
		bytes := int64(mb * verdict.MB)
		u := fleet.Usage{RSS: bytes, PeakRSS: bytes, PSS: bytes * 3 / 4, Descriptors: 20 + busy, Threads: 9, CacheBytes: 1 << 20, CacheInodes: 5}
		if impl == brine {
			u.LiveHeap, u.Goroutines = bytes/8, 30+busy
		}
		return u
	}
	s := verdict.Series{
		Name: name, Role: role, Impl: impl, Length: time.Hour, Idle: usage(mb*0.7, 0), Rest: usage(mb*0.9+leak, 0),
		Limits: verdict.Limits{Peak: 60 * verdict.MB, Growth: 4 * verdict.MB, MaxRSS: 60 * verdict.MB, MaxDescriptors: 100},
	}
	for i := range samples {
		part := float64(i+1) / float64(samples)
		u := usage(mb*min(1, 0.7+5*part)*(1+0.06*noise.Float64())+leak*part, noise.IntN(8))
		u.CPU = time.Duration(part * float64(10*time.Minute))
		s.Load = append(s.Load, verdict.Sample{At: time.Duration(part * float64(time.Hour)), Usage: u})
	}
	return s
}

// scenario makes one up in which the master gains leak MB.
func scenario(name, impl string, minions, samples int, leak float64) Scenario {
	size := 1.0
	if impl != brine {
		size = 20
	}
	s := Scenario{
		Name: name, About: "Made-up figures.", Master: impl, Minion: impl, API: impl, Reference: impl != brine,
		Series: []verdict.Series{invent("master", "master", impl, samples, 40*size, leak), invent("api", "api", impl, samples, 20*size, 0)},
		Work:   []verdict.Work{{Name: "pings", Begun: 7200, Done: 7200}},
	}
	for n := range minions {
		s.Series = append(s.Series, invent(fmt.Sprint("minion", n+1), "minion", impl, samples, float64(20+n)*size, 0))
	}
	for _, series := range s.Series {
		s.Checks = append(s.Checks, series.Judge()...)
	}
	s.Checks = append(s.Checks, s.Work[0].Judge())
	return s
}

func run(scenarios ...Scenario) Run {
	return Run{
		Began: time.Date(2026, 3, 4, 5, 6, 7, 8, time.UTC), Duration: time.Hour,
		Transport: "zeromq", Version: "v1", Machine: "2 processors", Scenarios: scenarios,
	}
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%.3000s", want, text)
		}
	}
}

func TestSavedRunLoadsUnchanged(t *testing.T) {
	r := run(scenario("flood", brine, 1, 200, 10))
	path, _, err := r.Save(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{path, filepath.Dir(path)} {
		if got, err := Load(path); err != nil || !reflect.DeepEqual(got, r.fitted()) || len(got.Scenarios[0].Slopes) != 3 {
			t.Errorf("%s came back changed: %v", path, err)
		}
	}
	data, _ := os.ReadFile(path)
	contains(t, string(data), `"rss_bytes":`, `"outcome":"failed"`, `"per_hour":`)
	if name := regexp.MustCompile(`"[A-Z]\w*":`).Find(data); name != nil {
		t.Errorf("the field %s needs a JSON name, with its unit", name)
	}
}

func TestSaveUpdatesItsOwnRunAndNoOther(t *testing.T) {
	dir, first, second := t.TempDir(), run(), run()
	second.Began, second.Version = first.Began.Add(time.Millisecond), "v2"
	paths := map[string]string{}
	for range 2 {
		for _, r := range []*Run{&first, &second} {
			r.Scenarios = append(r.Scenarios, Scenario{Name: "more"})
			path, _, err := r.Save(dir)
			if err != nil {
				t.Fatal(err)
			}
			paths[path] = r.Version
		}
	}
	for path, version := range paths {
		if r, err := Load(path); err != nil || r.Version != version || len(r.Scenarios) != 2 {
			t.Errorf("%s holds %+v, %v", path, r, err)
		}
	}
	if files, _ := filepath.Glob(filepath.Join(dir, "*", "*")); len(paths) != 2 || len(files) != 6 {
		t.Errorf("two runs left %q", files)
	}
}

func TestLoadSaysWhatIsWrong(t *testing.T) {
	path := filepath.Join(t.TempDir(), "some.json")
	for text, want := range map[string]string{
		"<html>":                          "is not the JSON of a soak run",
		`{"soak_format":1,"scenarios":[`:  "unexpected end",
		"{}":                              "it has no soak_format",
		`{"soak_format":2}`:               "soak_format 2, and this version reads 1",
		`{"soak_format":1,"colour":"no"}`: `unknown field "colour"`,
	} {
		err := fleet.WriteFile(path, text)
		if err == nil {
			_, err = Load(path)
		}
		contains(t, fmt.Sprint(err), path, want)
	}
}

func TestVerdictOfARun(t *testing.T) {
	good := Scenario{Name: "good", Checks: []verdict.Check{{Outcome: verdict.Passed}}}
	bad := Scenario{Name: "bad", Checks: []verdict.Check{{Outcome: verdict.Passed}, {Outcome: verdict.Failed}}}
	broken, python, partial := good, bad, run(good)
	broken.Error, python.Reference, partial.Unfinished = "the master ended", true, true
	for i, c := range []struct {
		Run
		want string
	}{
		{run(good, python), "passed. 1 checks passed. No slope was judged."},
		{run(good, bad), "FAILED. What failed: bad."},
		{run(broken), "FAILED"},
		{run(good, Scenario{Name: "idle"}), "FAILED. What failed: idle."},
		{run(good, Scenario{Error: Interrupted}), "no verdict"},
		{partial, "no verdict"},
		{run(python), "no verdict"},
	} {
		var out strings.Builder
		if c.Summary(&out); !strings.Contains(out.String(), "The soak: "+c.want) {
			t.Errorf("case %d lacks %q:\n%s", i, c.want, &out)
		}
	}
}

func TestTerminalFitsADozenMinions(t *testing.T) {
	r := run(scenario("flood", brine, 12, 200, 10), scenario("flood", "3008", 12, 200, 300))
	var out strings.Builder
	r.Scenarios[0].Print(&out)
	contains(t, out.String(), "FAILED: master, ", "minion ×12", "21.7 / 32.8 / 27.9", "20 / 27 / 20", "slope/h (95%)")
	if strings.Contains(out.String(), "minion7") {
		t.Errorf("a minion has a row of its own:\n%s", &out)
	}
	r.Scenarios[1].Print(&out)
	r.Summary(&out)
	for line := range strings.Lines(out.String()) {
		if n := utf8.RuneCountInString(line) - 1; n > columns {
			t.Errorf("%d columns: %s", n, line)
		}
	}
}

func TestMixedFleetIsNamedByItsPythonRoles(t *testing.T) {
	for want, s := range map[string]Scenario{
		"Salt 3008 master, API":              {Master: "3008", Minion: brine, API: "3008"},
		"Salt 3008 master, Salt 3006 minion": {Master: "3008", Minion: "3006", API: brine},
	} {
		if got := s.impls(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPageSetsRunsSideBySideAndJudgesNothingAgain(t *testing.T) {
	leaky := scenario("flood", brine, 3, 200, 10)
	leaky.Checks = []verdict.Check{{Subject: "master", Name: "as it was judged"}}
	leaky.Slopes = map[string][]verdict.Slope{"master": {{Resource: "RSS", PerHour: 77, Low: 76, High: 78}}}
	var out strings.Builder
	if err := Page(&out, run(scenario("flood", "3008", 3, 200, 0)), run(leaky)); err != nil {
		t.Fatal(err)
	}
	page := out.String()
	contains(t, page, "Run 2, Brine: passed", "as it was judged", "77 MB an hour", "<title>live heap of minion ×3, Brine</title>")
	// Python Salt has no live heap or goroutines.
	if got, want := strings.Count(page, "<svg"), 3*(2*len(verdict.Resources)-2); got != want {
		t.Errorf("there are %d plots, not %d", got, want)
	}
	if !regexp.MustCompile(`RSS of master, Brine<.*RSS of master, Salt 3008<`).MatchString(page) {
		t.Error("the masters' RSS is not side by side")
	}
	if outside := regexp.MustCompile(`<script|src=|url\(|href="[^#]|ZgotmplZ`).FindString(page); outside != "" {
		t.Errorf("the page has %s", outside)
	}
}

func TestTextStaysText(t *testing.T) {
	const text = `"><b id=x>&`
	s := scenario(text, text, 1, 3, 0)
	s.About, s.Error, s.Series[0].Name, s.Work[0].Name, s.Checks[0].Detail = text, text, text, text, text
	r := run(s)
	r.Machine = text
	var page, picture strings.Builder
	if err := errors.Join(Page(&page, r), Picture(&picture, text, r)); err != nil {
		t.Fatal(err)
	}
	for _, out := range []string{page.String(), picture.String()} {
		if contains(t, out, "&lt;b id=x&gt;&amp;"); strings.Contains(out, "<b id") {
			t.Error("text became markup")
		}
	}
}

func TestPictureIsSmallAndWellFormed(t *testing.T) {
	r := run(scenario("flood", brine, 3, 500, 0), scenario("flood", "3008", 3, 500, 25))
	var out strings.Builder
	if err := Picture(&out, "flood", r); err != nil || out.Len() > 32_000 {
		t.Errorf("%d bytes, %v", out.Len(), err)
	}
	contains(t, out.String(), ">Brine master<", ">Salt 3008 API<", ">peak 42.4 MB<")
	if err := xml.Unmarshal([]byte(out.String()), new(struct{})); err != nil {
		t.Error(err)
	}
	contains(t, fmt.Sprint(Picture(io.Discard, "floods", r)), `"floods"`, `["flood"]`)
}
