package catalog

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/modules"
)

var update = flag.Bool("update", false, "rewrite the generated pages")

const functionsPage = "../../../docs/functions.md"

const functionsIntro = `# Execution functions

This page lists every function that a job, ` + "`salt-call`" + ` or a template can call.
` + "`sys.doc`" + ` gives the same help on a minion.

Arguments have Salt's names and positions. One marked "not supported" keeps its position, and any value but its default is an error.
An unknown keyword argument is an error too, unless the function takes ` + "`**kwargs`" + `.

To generate this page, run ` + "`go test ./daemons/internal/catalog -run TestFunctionsPageIsCurrent -update`" + `.
`

func renderFunctions(table *modules.Table) string {
	var b strings.Builder
	b.WriteString(functionsIntro)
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
		var items, above []string
		for _, p := range f.Params {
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
		if names := f.Unsupported(); len(names) > 0 {
			items = append(items, "- Not supported: `"+strings.Join(names, "`, `")+"`.")
		}
		if len(items) > 0 {
			fmt.Fprintf(&b, "\n%s\n", strings.Join(items, "\n"))
		}
	}
	return b.String()
}

func TestFunctionsPageIsCurrent(t *testing.T) {
	want := renderFunctions(Functions())
	if *update {
		if err := os.WriteFile(functionsPage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(functionsPage); err != nil || string(got) != want {
		t.Errorf("%s is stale; run this test with -update", functionsPage)
	}
}
