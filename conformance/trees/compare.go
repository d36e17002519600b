package trees

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Compare returns a line for each way in which Brine's outcome differs from
// Salt's, and for each file that Brine's test run changed.
func Compare(salt, brine *Outcome) (lines []string) {
	for _, name := range keys(brine.Before, brine.Test.Files) {
		if brine.Before.at(name) != brine.Test.Files.at(name) {
			lines = append(lines, "test: "+name+": changed by Brine's test run")
		}
	}
	first := compareFiles(salt.Before, salt.First.Files, brine.Before, brine.First.Files)
	second := slices.DeleteFunc(compareFiles(salt.Before, salt.Second.Files, brine.Before, brine.Second.Files),
		func(line string) bool { return slices.Contains(first, line) })
	return slices.Concat(lines,
		prefixed("test", compareResults(salt.Test, brine.Test)),
		prefixed("first", append(compareResults(salt.First, brine.First), first...)),
		prefixed("second", append(compareResults(salt.Second, brine.Second), second...)))
}

func prefixed(prefix string, lines []string) []string {
	for i := range lines {
		lines[i] = prefix + ": " + lines[i]
	}
	return lines
}

func keys[M ~map[string]V, V any](a, b M) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}

// compareFiles leaves out what neither side touched, so a setup need not be reproducible.
func compareFiles(saltBefore, salt, brineBefore, brine Files) (lines []string) {
	for _, name := range keys(salt, brine) {
		s, b := salt.at(name), brine.at(name)
		switch {
		case s == saltBefore.at(name) && b == brineBefore.at(name):
		case s.Kind != b.Kind:
			lines = append(lines, difference(name+": kind", s.Kind, b.Kind))
		case s.Content != b.Content:
			lines = append(lines, difference(name+": content", s.Content, b.Content))
		}
	}
	return lines
}

func compareResults(salt, brine Run) (lines []string) {
	if salt.Status != brine.Status {
		lines = append(lines, difference("exit status", salt.Status, brine.Status))
	}
	s, b := order(salt, brine), order(brine, salt)
	for i := range s {
		if s[i] != b[i] {
			lines = append(lines, difference(fmt.Sprint("order at ", i), s[i], b[i]))
			break
		}
	}
	for _, key := range keys(salt.Results, brine.Results) {
		switch s, b := salt.Results[key], brine.Results[key]; {
		case s == nil:
			lines = append(lines, key+": only Brine has it")
		case b == nil:
			lines = append(lines, key+": only Salt has it")
		default:
			lines = append(lines, compareValues(key+": ", s, b)...)
		}
	}
	return lines
}

// order returns the states of r that other has too, as they ran.
func order(r, other Run) []string {
	ran := slices.DeleteFunc(keys(r.Results, nil), func(key string) bool { return other.Results[key] == nil })
	slices.SortStableFunc(ran, func(a, b string) int {
		x, _ := r.Results[a]["__run_num__"].(float64)
		y, _ := r.Results[b]["__run_num__"].(float64)
		return cmp.Compare(x, y)
	})
	return ran
}

// varying are the keys whose values differ from run to run. They must still be there.
var varying = []string{"start_time", "duration", "pid", "__run_num__"}

func compareValues(at string, salt, brine map[string]any) (lines []string) {
	for _, key := range keys(salt, brine) {
		s, inSalt := salt[key]
		b, inBrine := brine[key]
		sMap, _ := s.(map[string]any)
		bMap, _ := b.(map[string]any)
		switch {
		case key == "warnings": // of Salt's deprecations, and of arguments that Brine did not read
		case !inSalt:
			lines = append(lines, fmt.Sprintf("%s%s: only Brine has it: %s", at, key, show(b)))
		case !inBrine:
			lines = append(lines, fmt.Sprintf("%s%s: only Salt has it: %s", at, key, show(s)))
		case sMap != nil && bMap != nil:
			lines = append(lines, compareValues(at+key+".", sMap, bMap)...)
		case !slices.Contains(varying, key) && !reflect.DeepEqual(s, b):
			lines = append(lines, difference(at+key, s, b))
		}
	}
	return lines
}

// difference shows long texts from a little before the place where they part.
func difference(what string, salt, brine any) string {
	s, b := show(salt), show(brine)
	same := 0
	for same < min(len(s), len(b)) && s[same] == b[same] {
		same++
	}
	if same > 150 {
		s, b = "..."+s[same-80:], "..."+b[same-80:]
	}
	return fmt.Sprintf("%s: Salt %.500s; Brine %.500s", what, s, b)
}

func show(v any) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(v) // it came from JSON
	return strings.TrimSpace(b.String())
}

// Unexplained returns the lines that the text of a differs file does not accept.
func Unexplained(lines []string, differs string) ([]string, error) {
	explained := false
	for pattern := range strings.Lines(differs) {
		if pattern = strings.TrimSpace(pattern); pattern == "" || pattern[0] == '#' {
			explained = pattern != ""
			continue
		}
		accepted, err := regexp.Compile(pattern)
		if err != nil {
			return nil, err
		}
		if !explained {
			return nil, fmt.Errorf("no comment says why %s is accepted", pattern)
		}
		lines = slices.DeleteFunc(slices.Clone(lines), accepted.MatchString)
	}
	return lines, nil
}
