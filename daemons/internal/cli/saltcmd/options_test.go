package saltcmd

import (
	"io"
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/framing/value"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestCommandLinesBecomeJobs(t *testing.T) {
	for line, want := range map[string]string{
		"*|f.g|1|a=[b]":                       "('glob', '*', 'f.g', [1, {'__kwarg__': True, 'a': ['b']}], {})",
		"*|f.g|a=1|--no-parse=b, a":           "('glob', '*', 'f.g', [{'__kwarg__': True, 'a': '1'}], {})",
		"-L|a, b|f.g|--|-l":                   "('list', ['a', 'b'], 'f.g', ['-l'], {})",
		"a b|f.g|-L|--metadata={k: 1}":        "('list', ['a', 'b'], 'f.g', [], {'metadata': {'k': 1}})",
		"-P|os:.*|f.g":                        "('grain_pcre', 'os:.*', 'f.g', [], {})",
		"*|f.g,h.i|a,b|,|c":                   "('glob', '*', ['f.g', 'h.i'], [['a,b'], ['c']], {})",
		"*|f.g,h.i,j.k|a,|,c":                 "('glob', '*', ['f.g', 'h.i', 'j.k'], [['a'], [], ['c']], {})",
		"*|f.g,h.i|a,b+c|--args-separator=+":  "('glob', '*', ['f.g', 'h.i'], [['a,b'], ['c']], {})",
		"-d":                                  "('glob', '*', 'sys.doc', [], {})",
		"-d|web|cmd":                          "('glob', 'web', 'sys.doc', ['cmd'], {})",
		"*|f.g|--args-stdin|--return_config=": "('pcre', '*', 'f.g', ['two words'], {})",
	} {
		o := newOptions()
		if _, done := o.Parse(strings.Split(line, "|"), io.Discard, io.Discard); done {
			t.Fatalf("%s was not parsed", line)
		}
		words, _ := o.args.Words(strings.NewReader("-E\ntwo words\n"))
		r, err := o.request(words)
		if got := value.Repr(value.Tuple{r.Target.Type, r.Target.Expr, r.Fun, r.Arg, r.Options}); err != nil || got != want {
			t.Errorf("%s gives %s, %v", line, got, err)
		}
	}
}

func TestMistakesAreRefusedBeforeAnythingIsSent(t *testing.T) {
	for _, c := range []struct {
		line, complaint string
		code            int
	}{
		{"*", "a target and a function", 42},
		{"*|f.g,h.i", "without defining all arguments", 42},
		{"*|f.g,h.i|a,b,c", "more arguments than commands", 42},
		{"-E|-L|*|f.g", "mutually exclusive", 64},
		{"-b|0|*|f.g", "positive number", 64},
		{"-b|NaN%|*|f.g", "positive number", 64},
		{"-b|1|--async|*|f.g", "cannot be combined", 64},
		{"--subset=-1|*|f.g", "cannot be negative", 64},
		{"--username=ann|*|f.g", "need --auth", 64},
		{"-T|*|f.g", "need --auth", 64},
		{"--out=nope|*|f.g", "unknown outputter", 64},
	} {
		var stderr strings.Builder
		code := Main(t.Context(), append(strings.Split(c.line, "|"), "-c", t.TempDir()), nil, io.Discard, &stderr)
		if code != c.code || !strings.Contains(stderr.String(), c.complaint) {
			t.Errorf("%s exits with %d: %s", c.line, code, &stderr)
		}
	}
}

func TestBatchSize(t *testing.T) {
	for text, want := range map[string]int{"3": 3, "25%": 2, "%25": 2, "1%": 1, "1e30%": 10} {
		var b client.BatchSize
		if err := b.Set(text); err != nil || b.Of(10) != want {
			t.Errorf("%s of 10 is %d, %v", text, b.Of(10), err)
		}
	}
}
