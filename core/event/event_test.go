package event

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/framing/value"
)

var noon = time.Date(2020, 1, 2, 12, 0, 0, 6000, time.UTC)

func roundTrip(t *testing.T, data *value.Map, maxSize int) *value.Map {
	t.Helper()
	body, err := Encode(Event{"tag", data}, noon, maxSize)
	if err != nil || len(body) > maxSize {
		t.Fatalf("%d bytes, %v", len(body), err)
	}
	p, err := Parse(body)
	check(t, err)
	e, err := p.Decode()
	check(t, err)
	return e.Data
}

func TestEncodeStampsACopy(t *testing.T) {
	data := value.NewMap("a", 1)
	body, err := Encode(Event{"x/y", data}, noon, 0)
	if want := "x/y\n\n\x82\xa1a\x01\xa6_stamp\xd9\x202020-01-02T12:00:00.000006+00:00"; string(body) != want || data.Len() != 1 {
		t.Errorf("got %q, %v, and the data is %v", body, err, data)
	}
}

func TestTrimmingAtItsEdge(t *testing.T) {
	data := value.NewMap("id", "a", "return", value.NewMap("big", strings.Repeat("x", 5000), "small", 1))
	body, err := Encode(Event{"tag", data}, noon, 0)
	check(t, err)
	if got := roundTrip(t, data, len(body)); !value.Equal(got.Get("return"), data.Get("return")) {
		t.Error("an event at the limit was trimmed")
	}
	if got := roundTrip(t, data, len(body)-1).Map("return"); !value.Equal(got, value.NewMap("big", trimmed, "small", 1)) {
		t.Errorf("got %v", got)
	}
	if data.Map("return").Get("big") == trimmed {
		t.Error("the caller's data was changed")
	}
}

func TestTrimmingManySmallValuesKeepsTheNamingFields(t *testing.T) {
	many := value.NewMap()
	for i := range 1000 {
		many.Set(i, "small")
	}
	if got := roundTrip(t, value.NewMap("id", "a", "return", many), 1000); got.Text("id") != "a" || got.Get("return") != trimmed {
		t.Errorf("got %v", got)
	}
	if _, err := Encode(Event{"tag", many}, noon, 1000); err == nil {
		t.Error("an event that cannot be trimmed was encoded")
	}
}

func TestBadEventsAreRefused(t *testing.T) {
	for _, tag := range []string{"", "a\n\nb", "a\n", "\xff"} {
		if _, err := Encode(Event{Tag: tag}, noon, 0); err == nil {
			t.Errorf("tag %q was taken", tag)
		}
	}
	for _, body := range []string{"", "tag", "tag\n\n", "tag\n\n\x90", "tag\n\n\x81", "tag\n\n\x80\x80", "\xff\n\n\x80"} {
		if _, err := Parse([]byte(body)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: %v", body, err)
		}
	}
}

func TestMinionPaths(t *testing.T) {
	pub, pull, err := MinionPaths("/run", "abc", "sha256")
	if pub != "/run/minion_event_ba7816bf8f_pub.ipc" || pull != "/run/minion_event_ba7816bf8f_pull.ipc" {
		t.Error(pub, pull, err)
	}
	if _, _, err := MinionPaths("/run", "abc", "crc"); err == nil {
		t.Error("an unknown hash was taken")
	}
}
