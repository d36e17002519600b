package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/brine/brine/soak/internal/load"
	"github.com/brine/brine/soak/internal/verdict"
)

const (
	eventsPerRow = 10_000
	rows         = 15
	eventRate    = 20_000
)

// stall floods the bus beside a subscriber that never reads, and charts the
// master's memory.
func (d demo) stall(ctx context.Context) error {
	fmt.Print(`Events of 1 KiB now flood the master's event bus. Two programs subscribe: a
healthy one reads everything, and a stalled one reads nothing. The master queues
up to 32 MiB for a subscriber and then disconnects it. Two seconds later it hands
the memory back to the system, and stays level while the flood goes on.

  events read   master's memory
`)
	subscriber, err := load.Stall(d.master)
	if err != nil {
		return err
	}
	defer subscriber.Close()
	tally := load.NewTally("events")
	idle, err := d.row(0, "")
	if err != nil {
		return err
	}
	now, logLine := idle, ""
	for range rows {
		load.Stream{SockDir: d.master.SockDir, Count: eventsPerRow, Rate: eventRate, Tally: tally}.Run(ctx)
		if check := tally.Work().Judge(); check.Outcome != verdict.Passed {
			return errors.New("the healthy subscriber lost events: " + check.Detail)
		}
		remark := ""
		if logLine == "" {
			if logLine, err = subscriber.Cut(); err == nil {
				remark = "  <- the stalled subscriber is cut off"
			}
		}
		if now, err = d.row(tally.Work().Done, remark); err != nil {
			return err
		}
	}
	if logLine == "" {
		return errors.New("the stalled subscriber was never cut off")
	}
	fmt.Printf("\nThe master logged:\n\n  %s\n\n", logLine)
	fmt.Printf("The healthy subscriber got all %d events, in order. The master began\nat %s and ends at %s, and its minions still answer:\n\n",
		tally.Work().Done, verdict.Megabytes(idle), verdict.Megabytes(now))
	ping := []string{"salt", "*", "test.ping", "--out=txt"}
	fmt.Printf("  $ %s\n", quote(ping...))
	return d.command(ctx, ping)
}

// row prints one bar of the chart, and returns the master's memory.
func (d demo) row(events int64, remark string) (int64, error) {
	u, err := d.master.Sample()
	if err == nil {
		fmt.Printf("  %11d  %8s %s%s\n", events, verdict.Megabytes(u.RSS), strings.Repeat("#", int(u.RSS/(4*verdict.MB))), remark)
	}
	return u.RSS, err
}
