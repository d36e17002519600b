package cluster

import (
	"context"
	"time"

	"github.com/brine/brine/daemons/internal/pg"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// ReportInterval is how often a master should call Report. Its word counts for three.
const ReportInterval = 5 * time.Second

// Subscribers are those on publish ports.
type Subscribers struct {
	Proven    map[string]string // addresses by id
	Anonymous map[string]bool   // the addresses of the others
}

// Report tells the other masters who is connected to this one.
func (n *Node) Report(ctx context.Context, here Subscribers) error {
	proven, anonymous := value.MakeMap(len(here.Proven)), value.NewList()
	for id, address := range here.Proven {
		proven.Set(id, address)
	}
	for address := range here.Anonymous {
		anonymous.Append(address)
	}
	body, err := pack.Encode(value.NewMap("proven", proven, "anonymous", anonymous))
	if err == nil {
		_, err = n.db.Exec(ctx, `INSERT INTO brine_presence VALUES ($1, now(), $2) ON CONFLICT (master) DO UPDATE SET stored = now(), body = excluded.body`, n.name, body)
	}
	return err
}

// AddOthers adds those that the other masters have lately reported.
func (n *Node) AddOthers(ctx context.Context, to Subscribers) error {
	rows, err := pg.Rows[blob](ctx, n.db, `SELECT body FROM brine_presence WHERE master <> $1 AND stored > now() - $2::interval`, n.name, 3*ReportInterval)
	for _, row := range rows {
		report, err := pack.AsMap(pack.Decode(row.Bytes, pack.Limits{}))
		if err != nil {
			return err
		}
		for id, address := range report.Map("proven").All() {
			to.Proven[value.Str(id)] = value.Str(address)
		}
		for _, address := range report.Strings("anonymous") {
			to.Anonymous[address] = true
		}
	}
	return err
}
