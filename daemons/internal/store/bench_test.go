package store

import (
	"fmt"
	"testing"

	"github.com/brine/brine/daemons/internal/target"
	"github.com/brine/brine/framing/value"
)

const fleetSize = 9000

func BenchmarkGrainTargetOverFleet(b *testing.B) {
	s, grains := open(b, scratch(b)), value.NewMap("os", "Debian", "cpu_flags", make([]string, 120))
	for i := range 100 {
		grains.Set(fmt.Sprint("grain_number_", i), "a value of some length")
	}
	raw := packed(grains)
	together(b, fleetSize, func(id string) error { return s.PutData(b.Context(), Grains, id, raw, noon) })
	var ids []string
	for id, err := range s.DataIDs(b.Context(), Grains) {
		check(b, err)
		ids = append(ids, id)
	}
	m, err := target.Compile("os:Deb*", "grain", "", nil)
	check(b, err)
	for b.Loop() {
		lookup, stop := NewLookup(b.Context(), s)
		got, _, err := m.Select(b.Context(), ids, lookup, false)
		if stop(); len(got) != fleetSize {
			b.Fatalf("selected %d, %v", len(got), err)
		}
	}
}

func BenchmarkReturnsFromFleet(b *testing.B) {
	s, load := open(b, scratch(b)), value.NewMap("fun", "test.ping", "return", true)
	for jid := 0; b.Loop(); jid++ {
		together(b, fleetSize, func(id string) error {
			_, err := s.SaveReturn(b.Context(), Return{JID: fmt.Sprint(jid), Minion: id, Load: load})
			return err
		})
	}
}
