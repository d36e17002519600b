package watch

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/soak/internal/verdict"
)

// leakVariable makes the test program a stand-in for a daemon, with the leak that it names.
const leakVariable = "STAND_IN_LEAK"

func TestMain(m *testing.M) {
	if leak := os.Getenv(leakVariable); leak != "" {
		standIn(leak)
		return
	}
	leakcheck.Main(m)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// touched returns resident memory that is outside Go's heap, as a C library's is.
func touched(size int) []byte {
	memory := must(unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS))
	for i := 0; i < size; i += 4096 {
		memory[i] = 1
	}
	return memory
}

// zombie returns a child that has ended.
func zombie() *exec.Cmd {
	child := exec.Command("true")
	must(0, child.Start())
	for unix.Waitid(unix.P_PID, child.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil) == unix.EINTR {
	}
	return child
}

// burst takes a random amount of everything, until release is called.
func burst(random *rand.Rand) (release func()) {
	memory, heap := touched(1+random.IntN(3*verdict.MB)), make([]byte, random.IntN(verdict.MB))
	undo := []func(){func() { must(0, unix.Munmap(memory)); runtime.KeepAlive(heap) }}
	for range random.IntN(12) {
		socket, stop := must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)), make(chan int)
		go func() { <-stop }()
		undo = append(undo, func() { stop <- must(0, unix.Close(socket)) })
	}
	if random.IntN(8) == 0 {
		child := zombie()
		undo = append(undo, func() { must(0, child.Wait()) })
	}
	return func() {
		for _, f := range undo {
			f()
		}
	}
}

// standIn prints its monitor address, and then answers each line of its input: it
// ends the last burst of work, and for "work" it leaks and begins another.
func standIn(leak string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	http.HandleFunc("/debug/pprof/heap", func(http.ResponseWriter, *http.Request) { runtime.GC() })
	http.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		fmt.Fprintf(w, "go_gc_heap_live_bytes %g\ngo_goroutines %d\n", float64(live[0].Value.Uint64()), runtime.NumGoroutine())
	})
	go func() { must(0, http.Serve(listener, nil)) }()
	fmt.Println(listener.Addr())

	var kept [][]byte
	random, release := rand.New(rand.NewPCG(1, 2)), func() {}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); fmt.Println("done") {
		release()
		if release = func() {}; input.Text() != "work" {
			continue
		}
		switch leak {
		case "heap":
			kept = append(kept, slices.Repeat([]byte{1}, 500_000))
		case "native memory":
			touched(500_000)
		case "descriptor":
			must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
		case "goroutine":
			go func() { select {} }()
		case "zombie":
			must(0, zombie().Process.Release())
		}
		release = burst(random)
		runtime.GC()
	}
	runtime.KeepAlive(kept)
}

// startStandIn returns a stand-in as a subject, and a function that gives it a
// line and waits for the answer.
func startStandIn(t *testing.T, leak string) (Subject, func(line string)) {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stderr = append(os.Environ(), leakVariable+"="+leak, "GORACE=atexit_sleep_ms=0"), os.Stderr
	input, output := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	t.Cleanup(func() {
		must(0, input.Close())
		must(0, cmd.Wait())
	})
	addr := strings.TrimSpace(must(output.ReadString('\n')))
	subject := Subject{
		Name: leak, Impl: "brine", Limits: verdict.Limits{Peak: 200 * verdict.MB, Growth: 8 * verdict.MB, Threads: runtime.NumCPU() + 8},
		Probe: &fleet.Probe{Find: func() (int, string, error) { return cmd.Process.Pid, addr, nil }},
	}
	return subject, func(line string) {
		must(io.WriteString(input, line+"\n"))
		must(output.ReadString('\n'))
	}
}

// The processes, their leaks and the sampling are real. Only the clock is not: it
// stands still while they work, so two minutes take moments on any machine.
func TestPlantedLeaksFailAndNoiseDoesNot(t *testing.T) {
	want := map[string][]string{
		"none":          nil,
		"heap":          {"RSS growth", "live heap growth", "live heap at rest"},
		"native memory": {"RSS growth"},
		"descriptor":    {"descriptors growth", "sockets and pipes"},
		"goroutine":     {"goroutines growth", "goroutines"},
		"zombie":        {"zombies under load", "children growth", "children", "zombies"},
	}
	w := &Watch{pace: 2500 * time.Millisecond, processes: fleet.ReadProcesses}
	var inputs []func(string)
	for leak := range want {
		subject, input := startStandIn(t, leak)
		w.subjects, inputs = append(w.subjects, subject), append(inputs, input)
	}
	tell := func(line string) {
		for _, input := range inputs {
			input(line)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		must(0, w.idle(t.Context()))
		done := make(chan struct{})
		time.AfterFunc(2*time.Minute, func() { close(done) })
		must(0, w.During(t.Context(), 2*time.Minute, done, func(time.Duration) { tell("work") }))
		tell("rest")
		must(w.Rest(t.Context(), 20*time.Second))
	})
	for _, s := range w.Series {
		checks := s.Judge()
		if got := named(checks, verdict.Failed); !slices.Equal(got, want[s.Name]) {
			t.Errorf("with the leak %q, %q failed, not %q:\n%+v", s.Name, got, want[s.Name], checks)
		}
		if got := named(checks, verdict.NotJudged); !slices.Equal(got, []string{"creep"}) {
			t.Errorf("with the leak %q, %q were not judged", s.Name, got)
		}
		if s.Most(verdict.Zombies) == 0 || s.Most(verdict.Goroutines) < float64(s.Idle.Goroutines+8) {
			t.Errorf("with the leak %q, the samples missed the noise", s.Name)
		}
	}
}

func named(checks []verdict.Check, o verdict.Outcome) (names []string) {
	for _, c := range checks {
		if c.Outcome == o {
			names = append(names, c.Name)
		}
	}
	return names
}
