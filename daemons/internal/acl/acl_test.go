package acl

import (
	"testing"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func load(t *testing.T, text string) any {
	v, err := yaml.Load([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func grants(t *testing.T, text string) Grants { return load(t, text).(*value.List).Items }

func call(fun string, words ...string) Call {
	positional, kwargs := args.Parse(words, nil)
	return Call{fun, positional, kwargs}
}

func TestPublish(t *testing.T) {
	const restart = "[{web: [{service.restart: {args: [nginx, null], kwargs: {wait: '[0-9]$'}}}]}]"
	for _, c := range []struct {
		grants string
		call   Call
		want   Reach
	}{
		{"[]", call("test.ping"), Nowhere},
		{"[test.*]", call("test.ping"), Anywhere},
		{"[ping]", call("test.ping"), Nowhere},
		{"[{'*': test.ping}]", call("test.ping"), Anywhere},
		{"[{web: [.*]}]", call("cmd.run"), Selected},
		{"[{web: [.*]}, cmd.run]", call("cmd.run"), Anywhere},
		{"[{db: [.*]}]", call("cmd.run"), Nowhere},
		{"['@runner', {'@wheel': [.*]}]", call("cmd.run"), Nowhere},
		{restart, call("service.restart", "nginx", "x", "wait=5"), Selected},
		{restart, call("service.restart", "sshd", "x", "wait=5"), Nowhere},
		{restart, call("service.restart", "nginx", "wait=5"), Nowhere},
		{restart, call("service.restart", "nginx", "x", "wait=55"), Nowhere},
		{restart, call("service.restart", "nginx", "x"), Nowhere},
		// Mistakes allow nothing.
		{"['(', 7, null, {web: [.*], db: [.*]}]", call("cmd.run"), Nowhere},
		{"[{web: [{cmd.run: {arg: [ls]}}]}]", call("cmd.run", "rm"), Nowhere},
		{"[{web: [{cmd.run: {args: ls}}]}]", call("cmd.run", "rm"), Nowhere},
	} {
		if got := grants(t, c.grants).Publish(c.call, func(target string) bool { return target == "web" }); got != c.want {
			t.Errorf("%s, %v: got %d, want %d", c.grants, c.call, got, c.want)
		}
	}
}

func TestOnMaster(t *testing.T) {
	for text, want := range map[string]bool{
		"['@runner']": true, "['@runners']": true, "['@jobs']": true, "['@wheel']": false, "[.*]": false, "[{'*': [.*]}]": false,
		"[{'@runner': [jobs.list.*]}]": true, "[{'@runner': [manage.*]}]": false, "[{'@jobs': [list_jobs]}]": true, "[{'@jobs': [active]}]": false,
	} {
		if got := grants(t, text).OnMaster("runner", call("jobs.list_jobs")); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestGathering(t *testing.T) {
	table := load(t, "{'web[0-9]': [a], 'w*': [b], '.*': [c], web1: not a list}").(*value.Map)
	for want, got := range map[string]Grants{
		"['a', 'b', 'c']": ForUser(table, "web1"), "['a', 'c']": ForMinion(table, "web1"), "['c']": ForMinion(table, "web12"),
	} {
		if text := value.Repr(value.NewList(got...)); text != want {
			t.Errorf("got %s, want %s", text, want)
		}
	}
}
