package master

import (
	"runtime/debug"
	"testing"
)

func TestALargeFleetNarrowsTheRoomForGarbageWhileItLasts(t *testing.T) {
	const usual = 120
	defer debug.SetGCPercent(debug.SetGCPercent(usual))
	var room garbageRoom
	for _, step := range [][2]int{{largeFleet - 1, usual}, {largeFleet, largeFleetGarbage}, {largeFleet - 1, largeFleetGarbage}, {0, usual}} {
		room.fit(step[0])
		if got := debug.SetGCPercent(step[1]); got != step[1] {
			t.Errorf("with %d subscribers it is %d%%, not %d%%", step[0], got, step[1])
		}
	}
}
