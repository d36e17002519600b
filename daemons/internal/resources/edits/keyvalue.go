package edits

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type keyvalueArgs struct {
	fileName
	Key       module.Opt[string] `salt:"key" doc:"The key."`
	Value     any                `salt:"value" doc:"Its value."`
	KeyValues *value.Map         `salt:"key_values" doc:"Several keys and values, in place of key and value."`
	Separator string             `salt:"separator" default:"=" doc:"What stands between a key and its value."`
	placed
	_ bool `salt:"search_only,unsupported" default:"false"`
	shown
	mayBeMissing
	Count           int    `salt:"count" default:"1" doc:"How many lines may hold a key, the rest being removed; -1 for any number."`
	Uncomment       string `salt:"uncomment" doc:"Characters to drop from the start of a line that holds the key."`
	KeyIgnoreCase   bool   `salt:"key_ignore_case" default:"false" doc:"Match keys in any case."`
	ValueIgnoreCase bool   `salt:"value_ignore_case" default:"false" doc:"Accept a value in any case."`
	CreateIfMissing bool   `salt:"create_if_missing" default:"false" doc:"Make the file if there is none."`
	Prune           bool   `salt:"prune" default:"false" doc:"Remove every line that does not begin with one of the keys."`
}

// A setting is one key that is wanted.
type setting struct {
	key   string
	value any
	left  int // how many more lines should hold it; negative for any number
	seen  bool
}

func (a keyvalueArgs) settings() ([]*setting, error) {
	pairs := a.KeyValues
	switch single := a.Key.Set && a.Value != nil; {
	case single && pairs != nil:
		return nil, module.Failf("file.keyvalue can not combine key_values with key and value")
	case single:
		pairs = value.NewMap(a.Key.Value, a.Value)
	case pairs.Len() == 0:
		return nil, module.Failf("file.keyvalue key and value not supplied and key_values is empty")
	}
	if a.Separator == "" {
		return nil, module.Failf("The separator cannot be empty")
	}
	var all []*setting
	for key, v := range pairs.All() {
		s := &setting{key: value.Str(key), value: v, left: a.Count}
		if err := errors.Join(oneLine("A key", s.key), oneLine("The value of "+s.key, chomp(value.Str(v)))); err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// keyEdit is one pass of file.keyvalue over a text. Its diff has a form of its own.
type keyEdit struct {
	keyvalueArgs
	wanted           []*setting
	diff             []string
	changed, deleted int
}

func (e *keyEdit) apply(text string) string {
	var kept strings.Builder
	var pruned []string
	for line := range strings.Lines(text) {
		bare := strings.TrimLeft(line, cmp.Or(e.Uncomment, space))
		begins := func(s *setting) bool {
			return strings.HasPrefix(fold(bare, e.KeyIgnoreCase), fold(s.key, e.KeyIgnoreCase))
		}
		if e.Prune && !slices.ContainsFunc(e.wanted, begins) {
			pruned = append(pruned, "- "+line)
		} else {
			kept.WriteString(e.revise(line, bare))
		}
	}
	text = e.addMissing(kept.String())
	for _, line := range pruned {
		e.diff = slices.Insert(e.diff, min(1, len(e.diff)), line)
	}
	e.deleted = len(pruned)
	return text
}

func fold(text string, ignoreCase bool) string {
	if ignoreCase {
		return strings.ToLower(text)
	}
	return text
}

// revise returns what becomes of a line. bare is the line without its comment marks.
func (e *keyEdit) revise(line, bare string) string {
	key, held, ok := strings.Cut(bare, e.Separator)
	i := slices.IndexFunc(e.wanted, func(s *setting) bool { return fold(s.key, e.KeyIgnoreCase) == fold(key, e.KeyIgnoreCase) })
	if !ok || i < 0 {
		return line
	}
	s, commented := e.wanted[i], bare != line
	left := s.left
	if left > 0 {
		s.left--
	}
	s.seen = s.seen || !commented
	same := fold(strings.TrimSpace(held), e.ValueIgnoreCase) == fold(strings.TrimSpace(value.Str(s.value)), e.ValueIgnoreCase)
	if commented && left <= 0 || !commented && same && left != 0 {
		return line
	}
	e.changed++
	e.diff = append(e.diff, "- "+line)
	if left == 0 {
		return ""
	}
	line = key + e.Separator + value.Str(s.value) + cmp.Or(ending(line), "\n")
	if _, isText := s.value.(string); isText {
		e.diff = append(e.diff, "+ "+line)
	} else {
		e.diff = append(e.diff, fmt.Sprintf("+ %s (from %s type)\n", strings.TrimRight(line, space), value.TypeName(s.value)))
	}
	return line
}

func (e *keyEdit) addMissing(text string) string {
	var lines, added []string
	for _, s := range e.wanted {
		if s.left > 0 || s.left < 0 && !s.seen {
			line := s.key + e.Separator + value.Str(s.value)
			lines, added = append(lines, line), append(added, "+ "+line+"\n")
		}
	}
	if len(lines) == 0 || !e.Append && !e.Prepend {
		return text
	}
	e.changed += len(lines)
	if e.Append {
		e.diff = slices.Concat(e.diff, []string{"- <EOF>\n"}, added, []string{"+ <EOF>\n"})
		return terminated(text, "\n") + joinLines(lines)
	}
	slices.Reverse(lines) // each goes to the very start in its turn
	slices.Reverse(added)
	e.diff = slices.Concat([]string{"  <SOF>\n"}, added, e.diff)
	return joinLines(lines) + text
}

func planKeyvalue(_ context.Context, _ *state.Call, a keyvalueArgs) (state.Plan, error) {
	wanted, err := a.settings()
	if err != nil {
		return state.Plan{}, err
	}
	d, err := readNamed(a.Name, true)
	switch {
	case err != nil:
		return state.Plan{}, err
	case d.exists:
	case a.CreateIfMissing:
		a.Append = true
	case a.IgnoreIfMissing:
		return state.Done("unable to open " + a.Name)
	default:
		return state.Plan{}, module.Failf("unable to open %s", a.Name)
	}
	e := keyEdit{keyvalueArgs: a, wanted: wanted}
	text := e.apply(d.text)
	if e.changed+e.deleted == 0 {
		return state.Done("")
	}
	foreseen := fmt.Sprintf("File %s is set to be changed (%d lines modified, %d deleted)", a.Name, e.changed, e.deleted)
	var changes *value.Map
	if a.ShowChanges {
		foreseen += "\nPredicted diff:\n\r\t\t" + strings.Join(e.diff, "\r\t\t")
		changes = value.NewMap("diff", strings.Join(e.diff, ""))
	}
	return d.plan(text, "", said(foreseen, changes), said(fmt.Sprintf("Changed %d, deleted %d lines", e.changed, e.deleted), changes))
}
