package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

var targetKinds = []struct{ short, flag, help string }{
	{"E", "pcre", "the target is a regular expression over ids"},
	{"L", "list", "the target is a list of ids, apart by commas or spaces"},
	{"G", "grain", "the target is GRAIN:GLOB"},
	{"P", "grain-pcre", "the target is GRAIN:REGEX"},
	{"N", "nodegroup", "the target is the name of a nodegroup"},
	{"C", "compound", "the target combines others, as in 'G@os:Debian and web*'"},
	{"I", "pillar", "the target is KEY:GLOB in the pillar"},
	{"J", "pillar-pcre", "the target is KEY:REGEX in the pillar"},
	{"S", "ipcidr", "the target is an address or a network"},
}

// TargetFlags are the flags that say how a target is read.
type TargetFlags struct {
	chosen    []*bool // one for each of targetKinds
	delimiter string
}

// AddTargetFlags adds -E, -L, -G, -P, -N, -C, -I, -J, -S and --delimiter.
func AddTargetFlags(fs *pflag.FlagSet) *TargetFlags {
	f := &TargetFlags{}
	for _, kind := range targetKinds {
		f.chosen = append(f.chosen, fs.BoolP(kind.flag, kind.short, false, kind.help))
	}
	fs.StringVar(&f.delimiter, "delimiter", ":", "`TEXT` between the levels of a grain or pillar target")
	Unsupported(fs, "range", "R", false, "range targets are not supported")
	Unsupported(fs, "hosts", "H", false, "it belongs to salt-ssh, which is not supported")
	return f
}

// Target returns the target that a word of the command line spells.
func (f *TargetFlags) Target(word string) (roster.Target, error) {
	t := roster.Target{Expr: word, Type: "glob", Delimiter: f.delimiter}
	var given []string
	for i, kind := range targetKinds {
		if *f.chosen[i] {
			t.Type = strings.ReplaceAll(kind.flag, "-", "_")
			given = append(given, "--"+kind.flag)
		}
	}
	switch {
	case len(given) > 1:
		return t, fmt.Errorf("the options %s are mutually exclusive", strings.Join(given, "/"))
	case t.Type == "list" && strings.Contains(word, ","):
		t.Expr = value.Of(strings.Split(strings.ReplaceAll(word, " ", ""), ","))
	case t.Type == "list":
		t.Expr = value.Of(strings.Fields(word))
	}
	return t, nil
}
