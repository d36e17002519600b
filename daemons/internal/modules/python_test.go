package modules

import (
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

const recording = "testdata/python.json"

func loadCalls() []any { return loadYAML("testdata/calls.yaml").(*value.List).Items }

// normalized drops what must differ: pids, help texts and tracebacks.
func normalized(result *value.Map) *value.Map {
	result = must(pyjson.Load(must(pyjson.Dump(result, pyjson.Options{})))).(*value.Map)
	if result.Map("return").Has("pid") {
		result.Map("return").Set("pid", 1)
	}
	const crashed = "The minion function caused an exception"
	if text := result.Text("return"); strings.HasPrefix(text, crashed) {
		result.Set("return", crashed)
	} else if strings.HasPrefix(text, "Passed invalid arguments") {
		result.Set("return", strings.Split(text, "\n")[0])
	}
	return result
}

func checkResults(t *testing.T, want []any) {
	env, calls := newEnv(t), loadCalls()
	if len(calls) == 0 || len(calls) != len(want) {
		t.Fatalf("%d calls but %d results; record them again with -tags conformance -update", len(calls), len(want))
	}
	for i, c := range calls {
		words, _ := value.Items(c)
		got := normalized(runJob(t.Context(), env, words[0].(string), words[1:]...).Fields())
		if salt := normalized(want[i].(*value.Map)); !value.Equal(got, salt) {
			t.Errorf("%v\nBrine %v\n Salt %v", c, got, salt)
		}
	}
}

func TestJobsMatchRecordedSalt(t *testing.T) {
	checkResults(t, must(pyjson.Load(must(os.ReadFile(recording)))).(*value.List).Items)
}
