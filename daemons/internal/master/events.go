package master

import (
	"context"
	"strings"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/daemons/internal/jid"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/framing/value"
)

const maxTagBytes = 4096

type eventState struct {
	events *event.Server
}

func (m *master) startEvents(context.Context) (err error) {
	pub, pull := event.MasterPaths(m.cfg.SockDir)
	cfg := link.Events(&m.cfg.Common, pub, pull, m.log, m.reclaimer.OnDrop)
	if m.cfg.OthersUseBus() {
		cfg.PubMode = 0o660 // those users read their returns from the bus
	}
	cfg.Relays = m.cluster != nil
	if m.events, err = event.Listen(cfg); err != nil {
		return err
	}
	m.scope.Go("event bus", m.events.Serve)
	m.sealed["_minion_event"] = channel.Route{Pool: m.newPool("events", m.cfg.WorkerThreads), Handle: m.minionEvent}
	return nil
}

// fire puts an event on the bus. Nothing that the master does waits for, or
// depends on, an event's listeners.
func (m *master) fire(tag string, data *value.Map) {
	if err := m.events.Fire(tag, data); err != nil {
		m.log.Error("Cannot fire an event", "tag", tag, "error", err)
	}
}

// minionEvent takes one event, whose data is the whole request, or a list.
func (m *master) minionEvent(_ context.Context, req *channel.Request) (any, error) {
	if !req.Load.Has("events") {
		m.fireAsMinion(req.ID, req.Load.Text("tag"), req.Load)
		return nil, nil
	}
	for _, item := range req.Load.List("events") {
		e, _ := item.(*value.Map)
		data := e
		if e.Has("data") {
			if data = e.Map("data"); data == nil {
				data = value.NewMap("data", e.Get("data"))
			}
		}
		if pretag, ok := req.Load.Get("pretag").(string); ok {
			m.fireAsMinion(req.ID, pretag+"/"+e.Text("tag"), data)
		}
		m.fireAsMinion(req.ID, e.Text("tag"), data)
	}
	return nil, nil
}

// fireAsMinion fires an event whose tag and data a minion chose.
func (m *master) fireAsMinion(id, tag string, data *value.Map) {
	if !mayFire(id, tag) {
		m.log.Warn("Refused a minion's event with a reserved or malformed tag", "id", id, "tag", tag[:min(len(tag), 200)])
		return
	}
	// Reactors take data.id for the sender.
	if claimed, ok := data.Lookup("id"); ok && claimed != id {
		data = data.Copy()
		data.Update(value.NewMap("id", id, "claimed_id", claimed))
	}
	m.fire(tag, data)
}

// mayFire reports whether a minion may use a tag. Listeners trust the master's
// own tags, and those that hold a minion's id, to mean what they say.
func mayFire(id, tag string) bool {
	if tag == "" || len(tag) > maxTagBytes || strings.ContainsAny(tag, "\n\r\x00") {
		return false
	}
	parts := append(strings.SplitN(tag, "/", 6), "", "", "", "")
	switch parts[0] {
	case "salt":
	case "key", "syndic", "cluster", "rotate_aes_key", "rotate_cluster_aes_key":
		return false
	case "minion":
		return parts[1] != "refresh"
	default:
		return !jid.Valid(parts[0])
	}
	switch parts[1] {
	case "job":
		return (parts[3] == "prog" || parts[3] == "start") && parts[4] == id
	case "state_result": // after the jid
		return parts[3] == id
	case "minion", "beacon":
		return parts[2] == id
	case "auth", "batch", "cloud", "cluster", "event", "fileserver", "key", "netapi", "presence",
		"queue", "reactors", "run", "stats", "syndic", "wheel":
		return false
	}
	return true
}
