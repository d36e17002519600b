// Package returner records a master's events outside it, as Salt's event_return
// does, and a minion's results, as --return does.
//
// On a master each returner has its own bounded queue and its own goroutine, so one that is
// slow or broken holds up neither the bus nor another returner. Events reach it
// in order, at most once; those that do not are counted and logged.
package returner

import (
	"context"
	"errors"
	"time"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

// patience is how long a returner waits for a lock, or for one write.
const patience = 5 * time.Second

// A Returner stores records. It follows a file that is rotated or a server that
// restarts. One that holds anything open between calls is an [io.Closer].
type Returner interface {
	// Return reports how many of the records it stored, and why not all. It gives
	// up within a few seconds of the end of ctx.
	Return(ctx context.Context, records []*value.Map) (stored int, err error)
}

// New returns the returner that Salt calls name.
func New(name, masterID string, cfg *config.MasterEventReturn) (Returner, error) {
	switch name {
	case "rawfile_json":
		return rawfile(cfg.RawfileName), nil
	case "syslog":
		return newSyslog(cfg)
	case "pgjsonb":
		return newEventTable(cfg, masterID)
	}
	return nil, errors.New("there is no such returner; Brine has rawfile_json, syslog and pgjsonb")
}

// toJSON returns a record as one line. What JSON has no form for becomes its repr.
func toJSON(record any) ([]byte, error) {
	return pyjson.Dump(record, pyjson.Options{Repr: true})
}
