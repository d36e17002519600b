package load

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

const (
	// ReactionRound is how many events Reactions fires at once.
	ReactionRound = 10

	causeTag, effectTag = "soak/cause", "soak/effect"
	echoReaction        = `echo:
  runner.event.send:
    - args:
      - tag: ` + effectTag + `
      - data: {'n': {{ data['n'] }}}
`
)

// React gives a master, from its next start, a reactor file for each tag, beside
// the one that Reactions and Trigger need.
func React(m *fleet.Master, files map[string]string) (err error) {
	all := map[string]string{causeTag: echoReaction}
	maps.Copy(all, files)
	var rules []fleet.Config
	for tag, sls := range all {
		path := filepath.Join(m.Dir, "reactor", tag+".sls")
		rules, err = append(rules, fleet.Config{tag: []string{path}}), errors.Join(err, fleet.WriteFile(path, sls))
	}
	return errors.Join(err, m.Configure(fleet.Config{"reactor": rules}))
}

// Trigger fires one event, once the master's reactor is listening.
func Trigger(ctx context.Context, m *fleet.Master, tag string, data *value.Map) error {
	r, err := OpenReactions(ctx, m)
	if err != nil {
		return err
	}
	defer r.Close()
	return r.sender.Fire(ctx, tag, data)
}

// Reactions fires numbered events that a master's reactor maps to a runner. The
// runner fires the number back, so only a run that was made is counted.
type Reactions struct {
	sender   *event.Sender
	listener *event.Listener
}

// OpenReactions waits until a running master reacts. Follow it with Close.
func OpenReactions(ctx context.Context, m *fleet.Master) (*Reactions, error) {
	listener, err := listen(ctx, m.SockDir, causeTag, effectTag)
	if err != nil {
		return nil, err
	}
	_, pull := event.MasterPaths(m.SockDir)
	return &Reactions{event.NewSender(pull, 0), listener}, nil
}

// Close disconnects.
func (r *Reactions) Close() {
	r.sender.Close()
	r.listener.Close()
}

// Round fires its events, and counts each run. It fails on one that is missing or repeated.
func (r *Reactions) Round(ctx context.Context, round int, runs *Tally) error {
	awaited := map[int64]bool{}
	for n := round * ReactionRound; n < (round+1)*ReactionRound; n++ {
		runs.Add(1, 0)
		awaited[int64(n)] = true
		if err := r.sender.Fire(ctx, causeTag, value.NewMap("n", n)); err != nil {
			return err
		}
	}
	for len(awaited) > 0 {
		n, err := r.next(ctx)
		if err != nil {
			return fmt.Errorf("%d runs were not made: %w", len(awaited), err)
		}
		if !awaited[n] {
			return fmt.Errorf("the runner ran again for event %d", n)
		}
		delete(awaited, n)
		runs.Add(0, 1)
	}
	return nil
}

// Quiet fails if a further run comes within a second.
func (r *Reactions) Quiet(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	n, err := r.next(ctx)
	if err == nil {
		return fmt.Errorf("the runner ran again for event %d", n)
	} else if ctx.Err() == nil {
		return err
	}
	return nil
}

// next passes over the runs that listen caused.
func (r *Reactions) next(ctx context.Context) (int64, error) {
	for {
		data, err := nextWith(ctx, r.listener, effectTag)
		if n := data.Int("n"); err != nil || n >= 0 {
			return n, err
		}
	}
}
