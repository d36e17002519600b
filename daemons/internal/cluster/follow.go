package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

const (
	// A row is passed on, and kept, for at most rowLife. The outbox is also cut to mostRows.
	rowLife  = time.Minute
	mostRows = 100_000
	pageRows = 256
	// silence is how long either end of the following connection waits for the other.
	silence = 10 * time.Second
)

// A Follower is told what the cluster does, in order, by one goroutine. It must not wait.
type Follower interface {
	// Key is called with the first shared key, and with each that replaces it.
	Key(shared *crypt.Secret) error
	Job(serial int64, load *value.Map, only []string) error
	// Event gets the body of another master's event.
	Event(body []byte) error
}

// A place is how far a master has followed.
type place struct {
	*Node
	to     Follower
	begun  bool
	passed int64 // the serial of the last row that was dealt with
	head   head
}

// Follow passes on all that is written from now on, until ctx ends. It outlasts
// the database. Await tells when it has begun.
func (n *Node) Follow(ctx context.Context, to Follower) error {
	p := &place{Node: n, to: to}
	for {
		err := p.listen(ctx)
		if n.renew(time.Time{}, 0, false); ctx.Err() != nil {
			return nil //nolint:nilerr // it was told to stop
		}
		n.log.Error("Out of touch with the database; minions' requests wait", "error", pg.Explain(err))
		n.db.Reset()
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
	}
}

func (p *place) listen(ctx context.Context) error {
	// The server ends a silent session, and so frees the lock of a frozen master.
	conn, err := p.db.Connect(ctx, map[string]string{"idle_session_timeout": fmt.Sprint(silence.Milliseconds())})
	if err != nil {
		return err
	}
	defer func() {
		p.renew(time.Time{}, 0, false) // before the lock goes
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = conn.Close(closing) // the socket is closed even so
	}()
	for listening, leads := false, false; ; listening = true {
		limited, cancel := context.WithTimeout(ctx, silence)
		if !listening {
			_, err = conn.Exec(limited, "LISTEN brine")
		}
		if err == nil {
			leads, err = p.step(limited, conn, leads)
		}
		if cancel(); err != nil {
			return err
		}
		if p.passed >= p.head.Serial {
			if err := awaitNotice(ctx, conn); err != nil {
				return err
			}
		}
	}
}

// awaitNotice waits until there may be something new, and discards the notices so far.
func awaitNotice(ctx context.Context, conn *pgx.Conn) error {
	limited, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	for {
		notice, err := conn.WaitForNotification(limited)
		if notice == nil && limited.Err() != nil && !conn.IsClosed() {
			return ctx.Err()
		} else if notice == nil {
			return err
		}
		cancel() // those that have been read already are still returned
	}
}

// readOutbox gives the cluster's row beside each of a page of the outbox's, from one
// snapshot. So no job that follows a rotation is sent under the key before it.
const readOutbox = `SELECT c.serial, c.version, c.salt::text, CASE WHEN $4 THEN true ELSE pg_try_advisory_lock($5, $6) END, o.serial, o.origin IS NULL, o.body
	FROM brine_cluster c LEFT JOIN (
		SELECT *, sum(octet_length(body)) OVER (ORDER BY serial) - octet_length(body) AS before FROM (
			SELECT serial, origin, CASE WHEN origin = $2 THEN '' WHEN stored > now() - $3::interval THEN body END AS body
			FROM brine_outbox WHERE serial > $1 ORDER BY serial LIMIT $7
		) page
	) o ON coalesce(o.before, 0) < $8 ORDER BY o.serial`

type outboxRow struct {
	Serial, Version int64
	Salt            string
	Leads           bool
	Place           *int64 // nil if there is no row
	IsJob           bool
	Body            []byte // nil if it is too old, and empty if it is this master's events
}

func (p *place) step(ctx context.Context, conn *pgx.Conn, leads bool) (bool, error) {
	began, after, limit := time.Now(), p.passed, pageRows
	if !p.begun {
		limit = 0
	}
	query, _ := conn.Query(ctx, readOutbox, after, p.name, rowLife, leads, pg.LockSpace, pg.LeaderLock, limit, batchBytes) // it has the error
	rows, err := pgx.CollectRows(query, pgx.RowToStructByPos[outboxRow])
	if err != nil {
		return false, err
	} else if len(rows) == 0 {
		return false, errors.New("the table brine_cluster has lost its row")
	}
	now, leads := head{rows[0].Serial, rows[0].Version, rows[0].Salt}, rows[len(rows)-1].Leads
	if now.Serial < p.head.Serial || now.Version < p.head.Version {
		// Minions would drop the serials that they have seen, and a removed one may know that key.
		p.log.Error("The database has gone back in time, as after a restore; replacing the shared key")
		return leads, p.rotate(ctx, p.head.Serial, p.head.Version)
	}
	if now.Salt != p.head.Salt {
		if err := p.to.Key(p.sharedKey(now)); err != nil {
			return false, err
		}
	}
	if !p.begun {
		p.begun, p.passed = true, now.Serial
	}
	p.head = now
	p.renew(began, now.Version, leads)
	for _, row := range rows {
		if row.Place == nil {
			p.miss(now.Serial)
		} else if row.Body == nil {
			p.miss(*row.Place)
		} else {
			p.miss(*row.Place - 1)
			p.passed = *row.Place
			if err := p.pass(row); err != nil {
				p.log.Error("Cannot pass on a row of the outbox", "serial", p.passed, "error", err)
			}
		}
	}
	return leads, nil
}

// miss passes over the rows up to a serial.
func (p *place) miss(upTo int64) {
	if upTo > p.passed {
		p.log.Error("Missed jobs or events of other masters", "total", p.Missed.Add(uint64(upTo-p.passed)))
		p.passed = upTo
	}
}

func (p *place) pass(row outboxRow) error {
	if row.IsJob {
		job, err := pack.AsMap(pack.Decode(row.Body, pack.Limits{}))
		if err != nil {
			return err
		}
		var only []string
		if job.Has("only") {
			only = append([]string{}, job.Strings("only")...)
		}
		return p.to.Job(*row.Place, job.Map("load"), only)
	}
	var fault error
	for rest := row.Body; len(rest) > 0; {
		if len(rest) < lengthBytes || int64(binary.BigEndian.Uint32(rest)) > int64(len(rest)-lengthBytes) {
			return errors.New("it is damaged")
		}
		end := lengthBytes + int(binary.BigEndian.Uint32(rest))
		fault, rest = cmp.Or(fault, p.to.Event(rest[lengthBytes:end])), rest[end:]
	}
	return fault
}

// Prune deletes what no master will read.
func (n *Node) Prune(ctx context.Context) error {
	_, err := n.db.Exec(ctx, `WITH absent AS (DELETE FROM brine_presence WHERE stored < now() - $1::interval)
		DELETE FROM brine_outbox WHERE stored < now() - $1::interval OR serial <= (SELECT serial - $2 FROM brine_cluster)`, rowLife, mostRows)
	return err
}
