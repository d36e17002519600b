package conformance

import (
	"errors"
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

// testsInModule gives, for each test's name, the folders that have such a test.
func testsInModule(t *testing.T) map[string][]string {
	tests := map[string][]string{}
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, m := range testFunc.FindAllSubmatch(source, -1) {
			tests[string(m[1])] = append(tests[string(m[1])], filepath.Dir(path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return tests
}

func readSpec(t *testing.T) string {
	spec, err := os.ReadFile("../SPEC.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(spec)
}

func TestEveryClauseIsNumberedAndNamesItsTests(t *testing.T) {
	tests := testsInModule(t)
	var section string
	var clause, total int
	for line := range strings.SplitSeq(readSpec(t), "\n") {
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
			if tests[name] == nil {
				t.Errorf("clause %s names %s, which does not exist", number, name)
			}
		}
	}
	if total < 50 {
		t.Errorf("found only %d clauses", total)
	}
}

// testsOfLimits returns the tests that the tables of section 28 name in their last column.
func testsOfLimits(spec string, tests map[string][]string) (names []string, err error) {
	_, section, _ := strings.Cut(spec, "\n## 28. ")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		if len(cells) < 3 || cells[1] == " What " || cells[1] == "---" {
			continue
		}
		for name := range strings.SplitSeq(strings.TrimSpace(cells[len(cells)-2]), ", ") {
			if names = append(names, name); tests[name] == nil {
				err = errors.Join(err, fmt.Errorf("the limit %q ends in %q, which is no test", strings.TrimSpace(cells[1]), name))
			}
		}
	}
	return names, err
}

func TestEveryLimitNamesItsTests(t *testing.T) {
	tests := testsInModule(t)
	if names, err := testsOfLimits(readSpec(t), tests); err != nil || len(names) < 50 {
		t.Errorf("found %d tests: %v", len(names), err)
	}
	for _, row := range []string{"| A | 1 |", "| A | 1 | |", "| A | 1 | TestLimits, TestThatIsGone |"} {
		if _, err := testsOfLimits("\n## 28. Limits\n  "+row, tests); err == nil {
			t.Errorf("the row %s passes", row)
		}
	}
}
