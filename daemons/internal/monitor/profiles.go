package monitor

import (
	"fmt"
	"net/http"
	"net/http/pprof"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	maxProfileSeconds = 60
	heapSampleBytes   = 512 << 10 // Go's default
)

// profileNames are those that hold only function names, source lines and
// counts. The command line and the execution trace are left out.
var profileNames = []string{"allocs", "goroutine", "heap", "profile", "threadcreate"}

// StopHeapSampling saves the memory that samples take, until a monitor is started
// with profiles. A program calls it first.
func StopHeapSampling() { sampleHeap(0) }

// sampleHeap leaves alone a rate that GODEBUG has set.
func sampleHeap(bytes int) {
	if !strings.Contains(os.Getenv("GODEBUG"), "memprofilerate=") {
		runtime.MemProfileRate = bytes
	}
}

// profiles serves /debug/pprof/{name}.
func profiles(enabled bool) http.HandlerFunc {
	if !enabled {
		return func(w http.ResponseWriter, _ *http.Request) {
			reply(w, http.StatusNotFound, "profiles are off; set monitor_pprof: True")
		}
	}
	sampleHeap(heapSampleBytes)
	// A timed profile does not keep out those that are taken at once.
	var timed, instant sync.Mutex
	return func(w http.ResponseWriter, r *http.Request) {
		name, query := r.PathValue("name"), r.URL.Query()
		r.Form = query // pprof would also take its arguments from a body
		if name == "" {
			reply(w, http.StatusOK, strings.Join(profileNames, "\n"))
			return
		}
		if !slices.Contains(profileNames, name) {
			reply(w, http.StatusNotFound, "no such profile; there are: "+strings.Join(profileNames, ", "))
			return
		}
		if debug := query.Get("debug"); debug != "" && debug != "0" && debug != "1" {
			reply(w, http.StatusBadRequest, "debug must be 0 or 1: a full dump would show the values of arguments")
			return
		}
		if n, err := strconv.Atoi(query.Get("seconds")); query.Has("seconds") && (err != nil || n < 1 || n > maxProfileSeconds) {
			reply(w, http.StatusBadRequest, fmt.Sprintf("seconds must be a whole number from 1 to %d", maxProfileSeconds))
			return
		}
		if name != "profile" && !query.Has("seconds") {
			instant.Lock()
			defer instant.Unlock()
		} else if timed.TryLock() {
			defer timed.Unlock()
		} else {
			reply(w, http.StatusTooManyRequests, "another timed profile is being taken")
			return
		}
		if name == "profile" {
			pprof.Profile(w, r)
		} else {
			pprof.Handler(name).ServeHTTP(w, r)
		}
	}
}
