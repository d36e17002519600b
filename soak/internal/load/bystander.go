package load

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/event"
	"github.com/brine/brine/framing/value"
)

const (
	reactTag  = "soak/react"
	reactText = "reaction-"
	reaction  = `echo:
  local.test.echo:
    - tgt: {{ data['minion'] | json }}
    - arg: [{{ data['text'] | json }}]
`
)

// BeaconSettings make a minion fire two beacons every second.
func BeaconSettings() fleet.Config {
	return fleet.Config{"beacons": fleet.Config{
		"status":   []fleet.Config{{"loadavg": []string{"all"}}, {"interval": 1}},
		"memusage": []fleet.Config{{"percent": "0%"}, {"interval": 1}},
	}}
}

// A Bystander follows the events that pass beside a Stream, to check the work that
// no command asks for: beacons, reactions and the event returner.
type Bystander struct {
	master   *fleet.Master
	minions  []string
	returned string // the returner's file
	turn     int
	echoes   chan string
	missed   string // the last echo to be counted as lost, which may yet come

	mu      sync.Mutex
	seen    int            // events, from the stream's beginning to its end
	beacons map[string]int // by minion and beacon, since the last check
}

// NewBystander gives a master that has yet to start a reactor, and an event
// returner that takes all but the stream itself.
func NewBystander(m *fleet.Master, minions []string) (*Bystander, error) {
	b := &Bystander{
		master: m, minions: minions, returned: filepath.Join(m.Dir, "events.json"),
		echoes: make(chan string, 16), beacons: map[string]int{},
	}
	sls := filepath.Join(m.Dir, "react.sls")
	return b, errors.Join(fleet.WriteFile(sls, reaction), fleet.WriteFile(b.returned, ""), m.Configure(fleet.Config{
		"reactor":                []fleet.Config{{reactTag: []string{sls}}},
		"event_return":           "rawfile_json",
		"event_return_blacklist": []string{streamTag},
		"rawfile_json.filename":  b.returned,
	}))
}

// See is for a Stream's Others.
func (b *Bystander) See(packed event.Packed) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen++
	switch parts := strings.Split(packed.Tag, "/"); {
	case len(parts) > 3 && parts[1] == "beacon":
		b.beacons[parts[2]+"/"+parts[3]]++
	case len(parts) > 3 && parts[1] == "job" && parts[3] == "ret":
		// A return that cannot be read is missed by whoever waits for it.
		if e, err := packed.Decode(); err == nil && strings.HasPrefix(e.Data.Text("return"), reactText) {
			select {
			case b.echoes <- e.Data.Text("return"):
			default: // React has failed already, on those before it
			}
		}
	}
}

// Loops returns the checks of the reactor and the beacons.
func (b *Bystander) Loops() []Loop {
	return []Loop{{"reactions", 500 * time.Millisecond, b.react}, {"rounds of beacons", 5 * time.Second, b.hearBeacons}}
}

// react fires an event, and waits for the one job that the reactor makes of it.
func (b *Bystander) react(ctx context.Context) error {
	_, pull := event.MasterPaths(b.master.SockDir)
	sender := event.NewSender(pull, 0)
	defer sender.Close()
	b.turn++
	text := fmt.Sprint(reactText, b.turn)
	if err := sender.Fire(ctx, reactTag, value.NewMap("minion", b.minions[b.turn%len(b.minions)], "text", text)); err != nil {
		return err
	}
	for {
		select {
		case got := <-b.echoes:
			if got != b.missed {
				return expect("the reactor's job", got, text)
			}
		case <-ctx.Done():
			b.missed = text
			return fmt.Errorf("no job came of %s: %w", text, context.Cause(ctx))
		}
	}
}

// hearBeacons waits until each beacon of each minion has fired again.
func (b *Bystander) hearBeacons(ctx context.Context) error {
	return fleet.Wait(ctx, "beacons", func(context.Context) error {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, id := range b.minions {
			for _, beacon := range []string{"status", "memusage"} {
				if b.beacons[id+"/"+beacon] == 0 {
					return fmt.Errorf("%s has fired no %s beacon", id, beacon)
				}
			}
		}
		clear(b.beacons)
		return nil
	})
}

// FollowReturner reads the returner's file up to the stream's end, and counts its
// events against those seen on the bus. The caller closes ended after the stream.
func (b *Bystander) FollowReturner(ctx context.Context, ended <-chan struct{}, tally *Tally) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var written int
	var reading sync.WaitGroup
	reading.Go(func() {
		var err error
		written, err = countReturned(ctx, b.returned)
		tally.Fault(err)
	})
	<-ended
	late := time.AfterFunc(fleet.Patience, func() { cancel(errors.New("the returner did not write the stream's last event")) })
	defer late.Stop()
	reading.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	tally.Add(b.seen, written)
}

func countReturned(ctx context.Context, path string) (count int, err error) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	lines, begun := bufio.NewReaderSize(file, 64<<10), false
	var line []byte
	for read := int64(0); ctx.Err() == nil; {
		part, err := lines.ReadBytes('\n')
		if line = append(line, part...); errors.Is(err, io.EOF) {
			// What has been read gives its blocks back, where the file system can do that.
			_ = unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, read)
			SleepUntil(ctx, time.Now().Add(250*time.Millisecond))
			continue
		} else if err != nil {
			return count, err
		}
		var e struct{ Tag string }
		if err := json.Unmarshal(line, &e); err != nil {
			return count, fmt.Errorf("the returner wrote %.200q: %w", bytes.TrimSpace(line), err)
		}
		read, line = read+int64(len(line)), line[:0]
		switch {
		case e.Tag == endTag:
			return count, nil
		case begun:
			count++
		}
		begun = begun || e.Tag == beginTag
	}
	return count, context.Cause(ctx)
}
