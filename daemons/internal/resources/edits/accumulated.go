package edits

import (
	"sync"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// accumulators holds what the file.accumulated states of one run have gathered.
type accumulators struct {
	mu     sync.Mutex
	byFile map[string]*value.Map // an accumulator's name to its list of texts
}

// Accumulated returns a copy of what this run has gathered for a file, as a
// list of texts under each accumulator's name, or nil if there is nothing.
func Accumulated(c *state.Call, filename string) *value.Map {
	all := modules.Shared[accumulators](c.Env)
	all.mu.Lock()
	defer all.mu.Unlock()
	if gathered := all.byFile[filename]; gathered != nil {
		return gathered.Clone()
	}
	return nil
}
