package check

import (
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/beacon"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/framing/value"
)

// periodic reads a key of a minion's settings or pillar, if it is one that makes the minion act.
func (r *reader) periodic(n *node) {
	if !slices.Contains([]string{"schedule", "mine_functions", "beacons"}, n.key) {
		return
	}
	if computed(n.text) {
		r.add(Undecided, n.key, "", "the entries are computed", n.at)
	}
	for _, entry := range n.children {
		switch {
		case !entry.keyed && computed(entry.key):
			r.add(Undecided, n.key, "", "the entries are computed", entry.at)
		case n.key == "schedule":
			r.scheduled(entry)
		case n.key == "beacons":
			r.beacon(entry, []*node{{at: entry.at, text: entry.key}})
		case entry.called("mine_function") != nil:
			r.namedBy(entry.called("mine_function"), functionKind)
		default:
			r.function(functionKind, entry.key, entry.at)
		}
	}
}

func (r *reader) scheduled(entry *node) {
	if schedule.IsShared(entry.key) {
		return
	}
	r.namedBy(entry.called("function", "func", "fun"), functionKind)
	r.returners(entry.called("returner"))
	// Each key is tried alone, since the values of a template's entry are not known.
	for _, field := range entry.children {
		entries, _ := schedule.ParseMinion(value.NewMap("entry", value.NewMap(field.key, nil, "function", "test.ping")))
		if len(entries) > 0 && entries[0].Ignored != nil && !computed(field.key) {
			r.add(Unsupported, "schedule option", field.key, "has no effect", field.at)
		}
	}
}

// beacon judges a beacon with some options, which is of the kind that they or its names give.
func (r *reader) beacon(options *node, names []*node) {
	if kinds := options.called("beacon_module"); kinds != nil {
		names = kinds
	}
	for _, n := range names {
		for _, kind := range n.scalars() {
			if kind != "enabled" {
				r.plugin("beacon", kind, slices.Contains(beacon.Available(nil), kind), n.at)
			}
		}
	}
}

func (r *reader) returners(nodes []*node) {
	for _, n := range nodes {
		for _, list := range n.scalars() {
			for name := range strings.SplitSeq(list, ",") {
				r.returner(strings.TrimSpace(name), n.at)
			}
		}
	}
}

func (r *reader) returner(name string, at Place) {
	if name == "" || name == "None" {
		return
	}
	own := map[Role]string{Minion: "local", Master: "pgjsonb"}[r.role]
	r.plugin("returner", name, slices.Contains([]string{"rawfile_json", "syslog", own}, name), at)
}

// plugin judges something that Brine either has or lacks, with no Python to fall back on.
func (r *reader) plugin(kind, name string, native bool, at Place) {
	switch {
	case computed(name):
		r.add(Undecided, kind, name, "the name is computed", at)
	case native:
		r.add(Native, kind, name, "", at)
	default:
		r.add(Unsupported, kind, name, "", at)
	}
}
