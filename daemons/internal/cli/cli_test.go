package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

// printed returns what the flags make of a result, or their complaint.
func printed(t *testing.T, settings *value.Map, out string, flags ...string) string {
	t.Helper()
	cfg, err := config.LoadMaster(t.TempDir(), settings)
	if err != nil {
		t.Fatal(err)
	}
	fs := pflag.NewFlagSet("test", pflag.ContinueOnError)
	f := AddOutputFlags(fs)
	if err := fs.Parse(flags); err != nil {
		t.Fatal(err)
	}
	var stdout strings.Builder
	p, err := f.Printer(&cfg.Common, &stdout)
	if err == nil {
		err = p.Print(value.NewMap("a", 1), out, 0)
	}
	if err != nil {
		return err.Error()
	}
	return stdout.String()
}

func TestOutputFlagsWinOverSettingsAndThoseOverTheReturn(t *testing.T) {
	yaml := value.NewMap("output", "yaml")
	for _, c := range [][2]string{
		{printed(t, nil, ""), "a:\n    1\n"},
		{printed(t, nil, "a minion's own"), "a:\n    1\n"},
		{printed(t, nil, "raw"), "{'a': 1}\n"},
		{printed(t, nil, "raw", "--out=highstate"), "{'a': 1}\n"},
		{printed(t, yaml, "raw"), "a: 1\n"},
		{printed(t, yaml, "raw", "--output=json", "--out-indent=-1"), `{"a": 1}` + "\n"},
		{printed(t, nil, "", "--force-colour"), "\x1b["},
		{printed(t, nil, "", "--out=table"), `unknown outputter "table"`},
		{printed(t, nil, "", "--out-indent=x"), "--out-indent and output_indent take"},
		{printed(t, nil, "", "--state-output=loud"), "--state-output and state_output take"},
		{printed(t, nil, "", "--state-verbose=maybe"), "--state-verbose takes"},
		{printed(t, nil, "", "--out-file="+t.TempDir()), "--out-file: "},
	} {
		if !strings.HasPrefix(c[0], c[1]) {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestOutFileIsReplacedUnlessAppended(t *testing.T) {
	file := filepath.Join(t.TempDir(), "out")
	stdout := printed(t, nil, "json", "--out-file", file) + printed(t, nil, "raw", "--out-file", file) +
		printed(t, nil, "yaml", "--out-file", file, "--out-file-append")
	if got, err := os.ReadFile(file); string(got) != "{'a': 1}\na: 1\n" || stdout != "" {
		t.Errorf("the file holds %q (%v), and stdout %q", got, err, stdout)
	}
}
