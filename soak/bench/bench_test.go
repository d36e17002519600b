package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func environment(vars map[string]string) func(string) string {
	return func(name string) string { return vars[name] }
}

func TestOptions(t *testing.T) {
	o, err := readOptions(environment(nil))
	if err != nil || o.alone || o.smoke || o.minions != fullFleet || len(o.benches) != len(benches) {
		t.Errorf("the defaults are %+v, %v", o, err)
	}
	o, err = readOptions(environment(map[string]string{"SMOKE": "1", "ROUNDS": "2", "BENCHES": "api, events"}))
	if err != nil || !o.alone || o.rounds != 2 || len(o.benches) != 2 || o.benches[0].name != "api" {
		t.Errorf("got %+v, %v", o, err)
	}
	for name, bad := range map[string]string{"ROUNDS": "0", "MINIONS": "many", "ALONE": "yes", "TRANSPORT": "ws", "BENCHES": "event"} {
		_, err := readOptions(environment(map[string]string{name: bad}))
		if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), bad) {
			t.Errorf("%s=%s gave %v", name, bad, err)
		}
	}
}

func TestTargetsJudgeMedians(t *testing.T) {
	for name, c := range map[string]struct {
		unit         unit
		target       target
		ours, theirs float64
		want         verdict
	}{
		"cheap enough":   {seconds, beats(pythonSide, 10), 1, 10, met},
		"too dear":       {seconds, beats(pythonSide, 10), 1, 9.9, missed},
		"free":           {seconds, beats(pythonSide, 10), 0, 10, missed},
		"fast enough":    {perSecond, beats(pythonSide, 10), 10, 1, met},
		"too slow":       {perSecond, beats(pythonSide, 10), 1, 10, missed},
		"no rival":       {seconds, beats(natsSide, 1), 1, 10, notJudged},
		"at the limit":   {octets, atMost(brineSide, 5), 5, 9, met},
		"over the limit": {octets, atMost(brineSide, 5), 6, 1, missed},
		"smaller fleet":  {octets, atMost(fullSide, 5), 1, 1, notJudged},
		"linear":         {seconds, inProportion, 1, 10, met},
		"more than that": {seconds, inProportion, 1, 12, missed},
	} {
		f := &figure{measure: newMeasure(name, c.unit, c.target)}
		for _, outlier := range []float64{1000, 1, 0.5} {
			f.add(brineSide, c.ours*outlier)
			f.add(pythonSide, c.theirs/outlier)
		}
		f.summarise(true)
		r := report{Benches: []outcome{{Figures: []*figure{f}}}}
		if err := r.verdict(io.Discard); f.Checks[0].Verdict != c.want || (err != nil) != (c.want == missed) {
			t.Errorf("%s: got %+v, %v", name, f.Checks[0], err)
		}
	}
}

func TestAWrongAnswerFailsTheRun(t *testing.T) {
	r := report{Benches: []outcome{{Name: "pillar", Error: "another minion's"}}}
	if err := r.verdict(io.Discard); err == nil || !strings.Contains(err.Error(), "pillar: another minion's") {
		t.Errorf("got %v", err)
	}
}

func TestSidesAlternateAfterAWarmUp(t *testing.T) {
	r, order, played := rig{options: options{rounds: 3}, out: io.Discard}, "", 0.0
	round := func(name string) side {
		return side{name: name, round: func(_ context.Context, take note) error {
			order, played = order+name, played+1
			take(pingTime, played)
			return nil
		}}
	}
	if err := r.alternate(t.Context(), round("a"), round("b")); err != nil || order != "ababbaab" {
		t.Fatalf("the order was %s, %v", order, err)
	}
	if a := r.figures[0].side("a"); a.Low != 3 || a.Median != 6 || a.High != 7 {
		t.Errorf("got %+v", a)
	}
}

// relay is a broker that passes its 70th numbered message through spoil.
func relay(t *testing.T, spoil func([]byte) []byte) broker {
	b := broker{sent: []byte("<" + numberMark + ">"), aside: []byte("ping")}
	b.delivered = b.sent
	ln, err := net.Listen("unix", filepath.Join(t.TempDir(), "s"))
	if err != nil {
		t.Fatal(err)
	}
	b.sender = func(context.Context) (net.Conn, error) { return net.Dial("unix", ln.Addr().String()) }
	b.subscriber = b.sender
	var serving sync.WaitGroup
	t.Cleanup(func() {
		ln.Close()
		serving.Wait()
	})
	serving.Go(func() {
		var conns []net.Conn
		for range subscribers + 1 {
			conn, err := ln.Accept()
			if err != nil {
				return
			}
			defer conn.Close()
			conns = append(conns, conn)
		}
		for {
			message := make([]byte, len(b.sent))
			if _, err := io.ReadFull(conns[subscribers], message); err != nil {
				return
			}
			if message[8] == 70 {
				message = spoil(message)
			}
			for _, conn := range conns[:subscribers] {
				_, _ = conn.Write(message) // a subscriber that has failed hangs up
			}
		}
	})
	return b
}

func TestFanOutNoticesALostRepeatedOrDamagedMessage(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func([]byte) []byte
		fault string
	}{
		"sound":    {func(m []byte) []byte { return append([]byte("ping"), m...) }, ""},
		"lost":     {func([]byte) []byte { return nil }, "message 70 is missing or damaged"},
		"repeated": {func(m []byte) []byte { return bytes.Repeat(m, 2) }, "message 71 is missing or damaged"},
		"damaged":  {func(m []byte) []byte { return append(m[:9], '!') }, "message 70 is missing or damaged"},
	} {
		err := relay(t, c.spoil).run(t.Context(), 2, func(work func() error) error { return work() })
		if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
