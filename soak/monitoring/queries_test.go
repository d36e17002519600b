package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestSelectorsAreFoundWhateverTheirNames(t *testing.T) {
	got := selectors(`sum without (a, b) (rate(typo_total{status=~"[45].."}[5m] offset 1h)) / on (x) online > 2e6 and up`)
	if want := []string{`typo_total{status=~"[45].."}`, "online", "up"}; !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestEveryAlertHasACase(t *testing.T) {
	alerts, err := readAlerts()
	cases, _ := shipped.ReadFile("alerts_test.yml")
	if err != nil || len(alerts) == 0 {
		t.Fatalf("read %d alerts: %v", len(alerts), err)
	}
	for _, a := range alerts {
		if !strings.Contains(string(cases), fmt.Sprintf("alertname=%q", a.Alert)) || len(selectors(a.Expr)) == 0 {
			t.Errorf("%s has no case in alerts_test.yml, or no selector", a.Alert)
		}
	}
}

func TestOnlyANumberAnswersAQuery(t *testing.T) {
	for reply, want := range map[string][2]bool{ // for a panel, and for an alert
		`{"status":"success","data":{"result":[{"value":[1,"0"]}]}}`:   {true, true},
		`{"status":"success","data":{"result":[{"value":[1,"NaN"]}]}}`: {false, true},
		`{"status":"success","data":{"result":[]}}`:                    {false, true},
		`{"status":"error","error":"parse error"}`:                     {false, false},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) }))
		p := &prometheus{url: server.URL}
		if got := [2]bool{p.answer(t.Context(), query{}) == nil, p.answer(t.Context(), query{mayBeEmpty: true}) == nil}; got != want {
			t.Errorf("%s: accepted %v, want %v", reply, got, want)
		}
		server.Close()
	}
}
