package verdict

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// noisy returns a daemon that warms up and then stays level, under the sawtooth of
// its collector, bursts, and children that are always passing. It is at each of
// its limits, so that one more of anything is too much.
func noisy(seed uint64, length time.Duration) Series {
	random := rand.New(rand.NewPCG(seed, 0))
	idle := fleet.Usage{RSS: 20 * MB, LiveHeap: 2 * MB, Goroutines: 30, Descriptors: 20, Files: 8, Threads: 8}
	s := Series{
		Name: "master", Impl: "brine", Idle: idle, Length: length,
		Limits: Limits{
			Peak: 100 * MB, Growth: 4 * MB, CacheGrowth: 4 * MB, Rest: 15 * MB, Files: 2, Goroutines: 3, Threads: 4,
			MaxRSS: 120 * MB, MaxDescriptors: 100,
		},
		Rest: fleet.Usage{RSS: 35 * MB, PeakRSS: 120 * MB, LiveHeap: 9 * MB, Goroutines: 33, Descriptors: 22, Files: 10, Threads: 16},
	}
	phase, tooth := time.Duration(random.IntN(30))*time.Second, time.Duration(1100+random.IntN(300))*time.Millisecond
	for at := time.Duration(0); at < length; at += max(500*time.Millisecond, length/1200) {
		at := at + time.Duration(random.Int64N(int64(400*time.Millisecond)))
		u, warm := idle, min(1, 4*at.Seconds()/length.Seconds())
		u.RSS += int64(12*MB*warm) + int64(at%tooth)*2*MB/int64(tooth)
		u.LiveHeap += int64(3*MB*warm) + random.Int64N(MB)
		if (at+phase)%(30*time.Second) < 8*time.Second {
			burst := random.Int64N(60 * MB)
			u.RSS, u.LiveHeap = u.RSS+burst, u.LiveHeap+burst/2
		}
		u.Children, u.Zombies = 1+random.IntN(4), random.IntN(2)
		u.ChildRSS, u.ChildThreads, u.ChildDescriptors = int64(u.Children)*2*MB, u.Children, 3*u.Children
		u.RSS += u.ChildRSS
		u.Threads = 12 + u.ChildThreads
		u.Descriptors += random.IntN(30) + u.ChildDescriptors
		u.Goroutines += random.IntN(30)
		u.CacheBytes, u.CacheInodes = 50*MB+random.Int64N(4*MB), 5
		s.Load = append(s.Load, Sample{at, u})
	}
	return s
}

// grow adds to each sample its share of a total that the load gains.
func (s *Series) grow(total int, add func(u *fleet.Usage, n int)) {
	for i := range s.Load {
		add(&s.Load[i].Usage, i*total/len(s.Load))
	}
}

func addRSS(u *fleet.Usage, n int)  { u.RSS += int64(n) }
func addHeap(u *fleet.Usage, n int) { u.LiveHeap += int64(n) }

func named(checks []Check, o Outcome) (names []string) {
	for _, c := range checks {
		if c.Outcome == o {
			names = append(names, c.Name)
		}
	}
	return names
}

func TestNoisyLevelSeriesPassesAndClaimsNoMoreThanItShows(t *testing.T) {
	for seed := range uint64(100) {
		checks := noisy(seed, MinLoad).Judge()
		if !Pass(checks) || !slices.Equal(named(checks, NotJudged), []string{"creep"}) {
			t.Fatalf("seed %d: %+v", seed, checks)
		}
	}
	// 4 MB in the 90 s after warm-up would have passed.
	s := noisy(1, 2*time.Minute)
	s.grow(0, func(u *fleet.Usage, _ int) { u.RSS = 30 * MB })
	if c := s.trend(RSS, 4, RSSCreep); !strings.HasSuffix(c.Detail, "rules out more than 160.0 MB an hour") {
		t.Error(c.Detail)
	}
}

func TestPlantedGrowthFails(t *testing.T) {
	grow := func(total int, add func(*fleet.Usage, int)) func(*Series) {
		return func(s *Series) { s.grow(total, add) }
	}
	for want, plant := range map[string]func(*Series){
		"RSS growth":            grow(20*MB, addRSS),
		"live heap growth":      grow(20*MB, addHeap),
		"children's RSS growth": grow(20*MB, func(u *fleet.Usage, n int) { u.RSS += int64(n); u.ChildRSS += int64(n) }),
		"cache size growth":     grow(20*MB, func(u *fleet.Usage, n int) { u.CacheBytes += int64(n) }),
		"goroutines growth":     grow(60, func(u *fleet.Usage, n int) { u.Goroutines += n }),
		"descriptors growth": func(s *Series) {
			s.Limits.MaxDescriptors = 0
			s.grow(60, func(u *fleet.Usage, n int) { u.Descriptors += n })
		},
		"threads growth":              grow(20, func(u *fleet.Usage, n int) { u.Threads += n }),
		"children growth":             grow(20, func(u *fleet.Usage, n int) { u.Children += n }),
		"peak memory":                 func(s *Series) { s.Limits.Peak-- },
		"peak RSS":                    func(s *Series) { s.Limits.MaxRSS-- },
		"peak memory, peak RSS":       func(s *Series) { s.Load[70].PeakRSS = 121 * MB },
		"peak descriptors":            func(s *Series) { s.Load[70].Descriptors = 101 },
		"zombies under load":          func(s *Series) { s.Load[70].ZombieAge = zombieLife },
		"memory at rest":              func(s *Series) { s.Rest.RSS++ },
		"live heap at rest":           func(s *Series) { s.Rest.LiveHeap = 21 * MB },
		"goroutines":                  func(s *Series) { s.Rest.Goroutines++ },
		"sockets and pipes":           func(s *Series) { s.Rest.Files-- },
		"open files":                  func(s *Series) { s.Rest.Descriptors++; s.Rest.Files++ },
		"sockets and pipes, children": func(s *Series) { s.Rest.Descriptors++; s.Rest.Children++ },
		"threads":                     func(s *Series) { s.Rest.Threads++ },
		"children, zombies":           func(s *Series) { s.Rest.Children++; s.Rest.Zombies++ },
	} {
		for seed := range uint64(10) {
			s := noisy(seed, 2*time.Minute)
			plant(&s)
			checks := s.Judge()
			if got := strings.Join(named(checks, Failed), ", "); got != want || Pass(checks) {
				t.Errorf("seed %d: %q failed, want %q: %v", seed, got, want, s.Slopes())
				break
			}
		}
	}
}

func TestPythonIsJudgedAsATree(t *testing.T) {
	s := noisy(1, 2*time.Minute)
	s.Load[70].RSS, s.Load[70].ChildRSS = 500*MB, 450*MB
	if got := s.Peak(); got != 120*MB {
		t.Errorf("Brine's peak is %d", got)
	}
	s.Impl, s.Idle.Children = "3008", 4
	s.grow(40*MB, func(u *fleet.Usage, n int) { u.RSS += int64(n); u.ChildRSS += int64(n) })
	if s.Peak() < 500*MB || !slices.Contains(named(s.Judge(), Failed), "RSS growth") {
		t.Errorf("Python's peak is %d: %+v", s.Peak(), s.Judge())
	}
}

func TestWhatCouldNotBeJudgedIsSaid(t *testing.T) {
	short, mute := noisy(1, MinLoad-time.Second), noisy(1, MinLoad)
	short.grow(20*MB, addRSS)
	for i := range mute.Load[:len(mute.Load)*2/3] {
		mute.Load[i].LiveHeap = 0
	}
	for want, s := range map[string]Series{"growth": short, "live heap growth, creep": mute} {
		checks := s.Judge()
		if got := strings.Join(named(checks, NotJudged), ", "); got != want || !Pass(checks) {
			t.Errorf("not judged: %v, in %+v", got, checks)
		}
		s.Rest.Descriptors++
		if Pass(s.Judge()) {
			t.Error("it passed with a leaked socket")
		}
	}
	if got := short.Slopes(); got != nil {
		t.Errorf("a short run has the slopes %v", got)
	}
}

func TestWorkMustBeDoneAndThereMustBeSome(t *testing.T) {
	for w, want := range map[Work]Outcome{
		{Begun: 5, Done: 5}:                 Passed,
		{Begun: 5, Done: 4}:                 Failed,
		{Begun: 5, Done: 6}:                 Failed,
		{Begun: 5, Done: 5, Fault: "wrong"}: Failed,
		{}:                                  Failed,
	} {
		if got := w.Judge(); got.Outcome != want {
			t.Errorf("%+v: %+v", w, got)
		}
	}
	if Pass(nil) || Pass([]Check{{Outcome: NotJudged}}) {
		t.Error("a run in which nothing was judged passed")
	}
	level := []Series{noisy(1, MinLoad)}
	if Pass(Judge(level, nil)) || !Pass(Judge(level, []Work{{Begun: 1, Done: 1}})) {
		t.Error("a level run must pass if, and only if, it did some work")
	}
}

func TestAHugePageOfCodeIsNotGrowth(t *testing.T) {
	for mapped, want := range map[int64]bool{1: true, 0: false} {
		s := Series{Limits: Limits{Growth: 2 * MB}, Length: MinLoad}
		for at := time.Duration(0); at < s.Length; at += time.Second {
			pages := int64(at/(20*time.Second)) * 2 << 20
			s.Load = append(s.Load, Sample{at, fleet.Usage{RSS: pages, HugeMapped: mapped * pages}})
		}
		if got := s.growth(); Pass(got) != want {
			t.Errorf("with %d of it mapped: %+v", mapped, got)
		}
	}
}

func TestOutcomesAreWordsInJSON(t *testing.T) {
	want := []Outcome{Passed, Failed, NotJudged}
	text, err := json.Marshal(want)
	var got []Outcome
	if err != nil || string(text) != `["passed","failed","not judged"]` || json.Unmarshal(text, &got) != nil || !slices.Equal(got, want) {
		t.Errorf("%s gave %v, %v", text, got, err)
	}
	if json.Unmarshal([]byte(`["fine"]`), &got) == nil {
		t.Error("an unknown outcome was read")
	}
}
