package verdict

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/brine/brine/conformance/fleet"
)

// noisy returns a daemon that warms up and then stays level, under the sawtooth
// of its collector, bursts, and passing children.
func noisy(seed uint64, length time.Duration) Series {
	random := rand.New(rand.NewPCG(seed, 0))
	idle := fleet.Usage{RSS: 20 * MB, Descriptors: 20, Files: 8, Threads: 8}
	s := Series{
		Name: "master", Idle: idle, Length: length,
		Limits: Limits{Peak: 100 * MB, Growth: 4 * MB, Rest: 15 * MB, Files: 2, Threads: 4},
		Rest:   fleet.Usage{RSS: 35 * MB, PeakRSS: 120 * MB, Descriptors: 22, Files: 10, Threads: 16},
	}
	phase := time.Duration(random.IntN(30)) * time.Second
	for at := time.Duration(0); at < length; at += 500 * time.Millisecond {
		u := idle
		u.RSS += int64(12*MB*min(1, 4*at.Seconds()/length.Seconds())) + random.Int64N(6*MB)
		if (at+phase)%(30*time.Second) < 8*time.Second {
			u.RSS += random.Int64N(60 * MB)
		}
		u.Children = max(0, random.IntN(8)-4)
		u.RSS += int64(u.Children) * 5 * MB
		u.Threads = 12 + u.Children
		u.Descriptors += random.IntN(30)
		s.Load = append(s.Load, Sample{at, u})
	}
	return s
}

func named(checks []Check, o Outcome) (names []string) {
	for _, c := range checks {
		if c.Outcome == o {
			names = append(names, c.Name)
		}
	}
	return names
}

func leakMemory(s *Series) {
	for i := range s.Load {
		s.Load[i].RSS += int64(i) * 14 * MB / int64(len(s.Load))
	}
}

func TestNoisyLevelSeriesPasses(t *testing.T) {
	for seed := range uint64(200) {
		checks := noisy(seed, MinLoad).Judge()
		if !Pass(checks) || named(checks, NotJudged) != nil {
			t.Fatalf("seed %d: %+v", seed, checks)
		}
	}
}

// The level series is at each limit, so that one more of anything is too much.
func TestPlantedGrowthFails(t *testing.T) {
	for _, c := range []struct {
		want  []string
		plant func(*Series)
	}{
		{[]string{"memory growth"}, leakMemory},
		{[]string{"peak memory"}, func(s *Series) { s.Rest.PeakRSS++ }},
		{[]string{"peak memory"}, func(s *Series) { s.Load[70].PeakRSS = 121 * MB }},
		{[]string{"memory at rest"}, func(s *Series) { s.Rest.RSS++ }},
		{[]string{"sockets and pipes"}, func(s *Series) { s.Rest.Descriptors++ }},
		{[]string{"sockets and pipes"}, func(s *Series) { s.Rest.Files-- }},
		{[]string{"open files"}, func(s *Series) { s.Rest.Descriptors++; s.Rest.Files++ }},
		{[]string{"threads"}, func(s *Series) { s.Rest.Threads++ }},
		{[]string{"children"}, func(s *Series) { s.Rest.Children++ }},
		{[]string{"children", "zombies"}, func(s *Series) { s.Rest.Children++; s.Rest.Zombies++ }},
	} {
		for seed := range uint64(50) {
			s := noisy(seed, 2*time.Minute)
			c.plant(&s)
			checks := s.Judge()
			if got := named(checks, Failed); !slices.Equal(got, c.want) || Pass(checks) {
				t.Fatalf("seed %d: %v failed, want %v", seed, got, c.want)
			}
		}
	}
}

func TestPassingChildrenAreNeitherGrowthNorItsCover(t *testing.T) {
	crowd := func(quarter []Sample) {
		for i := range quarter[:len(quarter)*4/5] {
			quarter[i].Children++
			quarter[i].RSS += 20 * MB
		}
	}
	level, leaky := noisy(1, 20*time.Minute), noisy(1, 20*time.Minute)
	n := len(level.Load) / 4
	crowd(level.Load[3*n:])
	crowd(leaky.Load[n : 2*n])
	leakMemory(&leaky)
	if a, b := level.growth(), leaky.growth(); a.Outcome != Passed || b.Outcome != Failed {
		t.Errorf("level: %+v; leaky: %+v", a, b)
	}
}

func TestShortRunSaysWhatItCouldNotJudge(t *testing.T) {
	short, sparse := noisy(1, MinLoad-time.Second), noisy(1, MinLoad)
	sparse.Load = sparse.Load[:len(sparse.Load)*3/4+minSamples-1]
	for _, s := range []Series{short, sparse} {
		leakMemory(&s)
		checks := s.Judge()
		if got := named(checks, NotJudged); !slices.Equal(got, []string{"memory growth"}) || !Pass(checks) {
			t.Errorf("not judged: %v, in %+v", got, checks)
		}
		s.Rest.Descriptors++
		if Pass(s.Judge()) {
			t.Error("a short run passed with a leaked socket")
		}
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
}

func TestAHugePageOfCodeIsNotGrowth(t *testing.T) {
	const page = 2 << 20
	for mapped, want := range map[int64]Outcome{page: Passed, 0: Failed} {
		s := Series{Limits: Limits{Growth: 2 * MB}, Length: MinLoad}
		for at := time.Duration(0); at < s.Length; at += time.Second {
			sample := Sample{At: at}
			if at > s.Length/2 {
				sample.RSS, sample.HugeMapped = page, mapped
			}
			s.Load = append(s.Load, sample)
		}
		if got := s.growth(); got.Outcome != want {
			t.Errorf("with %d bytes mapped: %+v", mapped, got)
		}
	}
}
