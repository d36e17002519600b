package conformance

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	testFunc    = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz)\w+)\(`)
	specSection = regexp.MustCompile(`^## (\d+)\. `)
	specTests   = regexp.MustCompile(` \[([\w, ]+)\]$`)
)

func testsInModule(t *testing.T) map[string]bool {
	tests := map[string]bool{}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, m := range testFunc.FindAllSubmatch(source, -1) {
			tests[string(m[1])] = true
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tests
}

func TestEveryClauseIsNumberedAndNamesItsTests(t *testing.T) {
	spec, err := os.ReadFile("../SPEC.md")
	if err != nil {
		t.Fatal(err)
	}
	tests := testsInModule(t)
	var section string
	var clause, total int
	for line := range strings.SplitSeq(string(spec), "\n") {
		if m := specSection.FindStringSubmatch(line); m != nil {
			section, clause = m[1], 0
		}
		if !strings.HasPrefix(line, "- ") {
			continue
		}
		clause, total = clause+1, total+1
		number := fmt.Sprintf("%s.%d", section, clause)
		named := specTests.FindStringSubmatch(line)
		if !strings.HasPrefix(line, "- **"+number+"** ") || named == nil {
			t.Errorf("want clause %s, ending in its tests: %.60s", number, line)
			continue
		}
		for name := range strings.SplitSeq(named[1], ", ") {
			if !tests[name] {
				t.Errorf("clause %s names %s, which does not exist", number, name)
			}
		}
	}
	if total < 50 {
		t.Errorf("found only %d clauses", total)
	}
}
