package minion

import (
	"context"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

// A line is a source of jobs, files and a pillar, served by one master at a
// time. Masters that are used all at once have a line each, and those that stand
// in for each other share one. Without a master there is one line, with none.
type line struct {
	masters []*uplink // in order of preference
	term    atomic.Pointer[term]
	up      atomic.Bool           // the daemon is subscribed to the current master
	fault   atomic.Pointer[error] // why it was last not up
	taking  daemon.Loop           // the loop that takes its jobs

	refreshing chan struct{} // a lock, so that an older pillar never replaces a newer one
	pillar     atomic.Pointer[value.Map]
	stale      atomic.Bool // a refresh of the pillar is owed

	mining atomic.Int32 // updates of the mine that have yet to end
}

// A term is one master's time as the current one.
type term struct {
	master *uplink
	ctx    context.Context
	end    context.CancelFunc
}

func newLine(masters []*uplink) *line {
	return &line{masters: masters, refreshing: make(chan struct{}, 1)}
}

// newLines shares out the masters. With inTurn they make one line, whatever master_type says.
func newLines(cfg *config.Minion, masters []*uplink, inTurn bool) (lines []*line) {
	groups := [][]*uplink{preferred(cfg, masters)}
	if !inTurn && !cfg.Failover() {
		groups = slices.Collect(slices.Chunk(masters, 1))
	}
	for _, group := range groups {
		l := newLine(group)
		l.moveTo(group[0])
		lines = append(lines, l)
	}
	return lines
}

// preferred returns masters in the order in which to try them.
func preferred[T any](cfg *config.Minion, masters []T) []T {
	order := slices.Clone(masters)
	if cfg.MasterType == "distributed" {
		i := int(crc32.ChecksumIEEE([]byte(cfg.ID)) % uint32(len(order)))
		order = slices.Insert(slices.Delete(order, i, i+1), 0, masters[i])
	}
	if rest := order; cfg.RandomMaster {
		if cfg.MasterFailback {
			rest = order[1:]
		}
		rand.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	}
	return order
}

// current returns the master in use, or last in use. It is nil if the line has none.
func (l *line) current() *uplink {
	if t := l.term.Load(); t != nil {
		return t.master
	}
	return nil
}

// moveTo makes a master the current one, and cuts off the requests to the last.
func (l *line) moveTo(u *uplink) {
	if l.current() == u {
		return
	}
	next := &term{master: u}
	next.ctx, next.end = context.WithCancel(context.Background())
	if last := l.term.Swap(next); last != nil {
		last.end()
	}
}

type callFunc func(c *channel.Client, ctx context.Context, cmd string, fields *value.Map) (any, error)

// request sends a command, and again if it gets no reply or the master has
// changed meanwhile, up to request_channel_tries times.
func (l *line) request(ctx context.Context, call callFunc, cmd string, fields *value.Map) (reply any, err error) {
	for range l.current().cfg.RequestChannelTries {
		asked := l.current()
		reply, err = l.once(ctx, call, cmd, fields)
		if err == nil || ctx.Err() != nil || !errors.Is(err, transport.ErrNoReply) && asked == l.current() {
			break
		}
	}
	return reply, err
}

// once sends a command to the current master, within request_channel_timeout.
func (l *line) once(ctx context.Context, call callFunc, cmd string, fields *value.Map) (any, error) {
	t := l.term.Load()
	ctx, cancel := context.WithTimeout(ctx, t.master.cfg.RequestChannelTimeout)
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()
	return call(t.master.Client, ctx, cmd, fields)
}

type lineKey struct{}

// onLine returns a context in which requests for the master go to l.
func onLine(ctx context.Context, l *line) context.Context {
	return context.WithValue(ctx, lineKey{}, l)
}

// lineOf returns the line that ctx is on, or else the main one.
func (h *host) lineOf(ctx context.Context) *line {
	if l, ok := ctx.Value(lineKey{}).(*line); ok {
		return l
	}
	return h.mainLine()
}

// mainLine returns the line for work that no master asked for: the first that
// is up or, failing that, has been.
func (h *host) mainLine() *line {
	i := slices.IndexFunc(h.lines, func(l *line) bool { return l.up.Load() })
	if i < 0 {
		i = slices.IndexFunc(h.lines, func(l *line) bool { return l.pillar.Load() != nil })
	}
	return h.lines[max(i, 0)]
}

// lineFor returns the line of a master's host:port. One that has left the
// configuration was most likely renamed, and the first line stands in for it.
func (h *host) lineFor(master string) *line {
	i := slices.IndexFunc(h.lines, func(l *line) bool {
		return slices.ContainsFunc(l.masters, func(u *uplink) bool { return u.at.String() == master })
	})
	return h.lines[max(i, 0)]
}
