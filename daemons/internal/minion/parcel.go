package minion

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"github.com/brine/brine/daemons/internal/minion/journal"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// requestOverhead is room for a request's envelope, proof and signature.
	requestOverhead = 16 << 10
	// smallReturn is a size that no master refuses, and that an outline with an
	// error stays below.
	smallReturn = 16 << 10
	// outlineBytes bounds each of an outline's two maps.
	outlineBytes = 2 << 10
)

// parcel is one result on its way to a master.
type parcel struct {
	route   *route
	jid     string
	outline journal.Record // the record without its result, and without what is large
	killed  atomic.Bool

	// These belong to whoever is sending the parcel or has claimed it.
	entry   *journal.Entry
	record  *journal.Record // nil while it is only on disk
	saved   bool            // the entry has the record
	strikes int             // failures that were not the master's or the link's
	acks    int64           // the route's count at the last failure

	// These are guarded by the outbox's lock.
	size    int
	claimed bool
	tries   int
}

func newParcel(r *route, entry *journal.Entry, record *journal.Record) *parcel {
	return &parcel{
		route: r, jid: value.Str(record.Job.Get("jid")), entry: entry, record: record, acks: r.acks.Load(),
		outline: journal.Record{
			Master: record.Master, Finished: record.Finished, Extra: abridge(record.Extra),
			Job: abridge(record.Job),
		},
	}
}

// abridge returns the fields of m that fit in outlineBytes, jid and fun first.
func abridge(m *value.Map) *value.Map {
	ordered, short, room := value.NewMap(), value.NewMap(), outlineBytes
	copyFields(ordered, m, "jid", "fun")
	ordered.Update(m)
	for key, v := range ordered.All() {
		if packed, err := pack.Encode(value.NewMap(key, v)); err == nil && len(packed) <= room {
			short.Set(key, v)
			room -= len(packed)
		}
	}
	return short
}

// save writes a record, which stays in memory too.
func (p *parcel) save(record *journal.Record) {
	err := p.entry.Save(record)
	if p.record, p.saved = record, err == nil; err != nil {
		p.route.outbox.log.Error("Cannot write a result, which is kept in memory only", "jid", p.jid, "error", err)
	}
}

// secure readies the parcel for a long wait.
func (p *parcel) secure() {
	if !p.saved {
		p.save(p.record)
	}
	if p.saved {
		if err := p.entry.Sync(); err != nil {
			p.saved = false
			p.route.outbox.log.Error("A result may not have reached the disk, and is kept in memory", "jid", p.jid, "error", err)
		}
	}
	p.leaveMemory()
}

func (p *parcel) leaveMemory() {
	if p.saved {
		p.record = nil
	}
}

// replace puts an error in place of the result, so that the master still learns of the job.
func (p *parcel) replace(why error) {
	record := p.outline
	record.Result = failure(why)
	p.save(&record)
}

// load returns the fields of the _return request. It fails only for want of
// something that may come free, which is no fault of the file's.
func (p *parcel) load() (*value.Map, error) {
	record := p.record
	if record == nil {
		var err error
		if record, err = p.entry.Read(); err == nil && record.Result == nil {
			err = errors.New("its result is missing")
		}
		if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) {
			return nil, err
		}
		if err != nil {
			p.route.outbox.log.Error("Set aside a held result that cannot be read", "jid", p.jid, "file", p.entry.SetAside(), "reason", err)
			p.replace(fmt.Errorf("the job ran, but the file that held its result cannot be read: %w", err))
			record = p.record
		}
	}
	return returnLoad(record.Job, record.Result, record.Extra), nil
}

// fit returns why no master could take a load, if none could.
func fit(load *value.Map, maxRequest int) error {
	packed, err := pack.Encode(load)
	if err == nil {
		err = pack.Check(packed, pack.Limits{MaxBytes: max(maxRequest-requestOverhead, 1), MaxNodes: pack.DefaultMaxNodes - 64})
	}
	if err != nil {
		return fmt.Errorf("the job ran, but its return cannot be sent (see max_request_size): %w", err)
	}
	return nil
}
