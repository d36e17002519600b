package actions

import (
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// reinterpret gives a command's result the comment and changes that its output states.
func reinterpret(ran state.Result) (state.Result, error) {
	res, r := ran.Changes, state.Result{Outcome: ran.Outcome}
	if res.Text("stdout") == "" {
		r.Comment = res.Text("stderr")
		return r, nil
	}
	stated, rest, err := readStatement(res.Text("stdout"))
	if err != nil {
		return ran, err
	}
	if stated == nil {
		return r, module.Failf("script JSON output must be a JSON object (e.g., {})!")
	}
	if comment, ok := stated.Delete("comment"); ok {
		r.Comment = value.Str(comment)
	}
	changed, ok := stated.Lookup("changed")
	switch word := strings.ToLower(value.Str(changed)); {
	case !ok || word == "false" || word == "no" || word == "0":
		return r, nil
	case word != "true" && word != "yes" && word != "1":
		return ran, module.Failf("Failed parsing boolean value: %s", value.Str(changed))
	}
	for key, v := range res.All() {
		if !stated.Has(key) {
			stated.Set(key, v)
		}
	}
	stated.Set("stdout", rest)
	r.Changes = stated
	return r, nil
}

// readStatement reads output that is JSON, or ends in a line of name=value
// pairs. It also returns the lines before that. JSON that is no object gives nil.
func readStatement(output string) (stated *value.Map, rest string, err error) {
	if v, err := pyjson.Load([]byte(output)); err == nil {
		stated, _ = v.(*value.Map)
		return stated, "", nil
	}
	end := strings.LastIndexByte(strings.TrimRight(output, " \t\r\n"), '\n')
	words, err := modules.SplitWords(output[end+1:])
	sound := err == nil
	stated = value.NewMap()
	for _, word := range words {
		name, text, ok := strings.Cut(word, "=")
		sound = sound && ok
		stated.Set(name, text)
	}
	if !sound {
		return nil, "", module.Failf("Failed parsing script output! Stdout must be JSON or a line of name=value pairs.")
	}
	return stated, output[:max(end, 0)], nil
}
