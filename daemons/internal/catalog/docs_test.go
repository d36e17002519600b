package catalog_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/catalog"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/runner"
)

var update = flag.Bool("update", false, "rewrite the generated pages")

const functionsIntro = `# Execution functions

This page lists every function that a job, ~salt-call~ or a template can call.
~sys.doc~ gives the same help on a minion.

Arguments have Salt's names and positions. Those under "Not supported" are Salt's: each keeps its position, and any value but its default is an error.
An unknown keyword argument is an error too, unless the function takes ~**kwargs~.
`

const statesIntro = `# State functions

This page lists every state function. ~sys.state_doc~ gives the same help on a minion.
[States](states.md) has the arguments that all of them take, and says which providers have never been run against their real tool.

Arguments under "Not supported" are Salt's, and any value but the default fails the state.
An unknown argument fails it too, unless the function takes ~**kwargs~; the result then has a warning if the argument had no effect.
`

func renderPage[E any](intro string, table *module.Table[E]) string {
	var b strings.Builder
	b.WriteString(strings.ReplaceAll(intro+"\nTo generate this page, run ~go test ./daemons/internal/catalog -run TestReferenceIsCurrent -update~.\n", "~", "`"))
	current := ""
	var explained map[string]bool // an argument is explained once in a module
	for _, name := range table.Names() {
		if mod, _, _ := strings.Cut(name, "."); mod != current {
			current, explained = mod, map[string]bool{}
			fmt.Fprintf(&b, "\n## %s\n", mod)
		}
		f, _ := table.Lookup(name)
		fmt.Fprintf(&b, "\n### %s\n\n", name)
		if f.AliasOf != "" {
			fmt.Fprintf(&b, "Another name for `%s`.\n", f.AliasOf)
			continue
		}
		fmt.Fprintf(&b, "%s\n\n```\n%s\n```\n", f.Doc, strings.TrimSpace(name+" "+f.Usage()))
		if items := explain(&f.Signature, explained); len(items) > 0 {
			fmt.Fprintf(&b, "\n%s\n", strings.Join(items, "\n"))
		}
	}
	return b.String()
}

func explain(s *module.Signature, explained map[string]bool) (items []string) {
	var above []string
	for _, p := range s.Params {
		if explained[p.Name+p.Doc] {
			above = append(above, p.Name)
		} else if p.Doc != "" {
			explained[p.Name+p.Doc] = true
			items = append(items, fmt.Sprintf("- `%s`: %s", p.Name, p.Doc))
		}
	}
	if len(above) > 0 {
		items = append(items, "- As above: `"+strings.Join(above, "`, `")+"`.")
	}
	if names := s.Unsupported(); len(names) > 0 {
		items = append(items, "- Not supported: `"+strings.Join(names, "`, `")+"`.")
	}
	return items
}

func TestReferenceIsCurrent(t *testing.T) {
	for page, want := range map[string]string{
		"../../../docs/functions.md":       renderPage(functionsIntro, catalog.Functions()),
		"../../../docs/state-functions.md": renderPage(statesIntro, catalog.States(new(runner.Env).Steps(""))),
	} {
		if *update {
			if err := os.WriteFile(page, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(page); err != nil || string(got) != want {
			t.Errorf("%s is stale; run this test with -update", page)
		}
	}
}
