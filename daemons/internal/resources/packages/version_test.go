package packages

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/module"
)

// randomVersions returns versions in the given order, which differ in small ways.
func randomVersions(n int, compare ordering, parts ...string) []string {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() string {
		s := fmt.Sprint(random.IntN(2))
		for range random.IntN(4) {
			s += parts[random.IntN(len(parts))]
		}
		return s
	}
	all := make([]string, n)
	for i := range all {
		all[i] = []string{"", "", "0:", "1:"}[random.IntN(4)] + text() + "-" + text()
	}
	slices.SortFunc(all, compare)
	return all
}

func TestDebianVersionsSortAsDpkgSortsThem(t *testing.T) {
	all := randomVersions(200, compareDeb, "0", "1", "10", "99999999999999999999", ".", "~", "+", "a", "Z")
	var script strings.Builder
	for i, b := range all[1:] {
		fmt.Fprintf(&script, "dpkg --compare-versions '%s' %s '%s' || echo '%[1]s %[2]s %[3]s'\n", all[i], either(compareDeb(all[i], b) == 0, "eq", "lt"), b)
	}
	res, err := proc.Run(t.Context(), proc.Cmd{Args: []string{"sh"}, Stdin: []byte(script.String()), MergeStderr: true})
	if err != nil || len(res.Stdout) > 0 {
		t.Errorf("dpkg disagrees: %v\n%s", err, res.Stdout)
	}
}

func TestRPMVersions(t *testing.T) {
	ascending := strings.Fields("1.0~~ 1.0~rc1 1.0~rc2 1.0 1.0^ 1.0^git1 1.0.A 1.0a 1.0.0 1.0.1 1.2 1.10 99999999999999999999 1:0.1-1 1:0.1-1.el9 1:0.1-2")
	for i, a := range ascending {
		for j, b := range ascending {
			if got := compareRPM(a, b); got != cmp.Compare(i, j) {
				t.Errorf("%s against %s gives %d", a, b, got)
			}
		}
	}
	for a, b := range map[string]string{"1.01": "1_1", "0:1.0": "1.0.", "1.0-7": "1.0"} {
		if compareRPM(a, b) != 0 {
			t.Errorf("%s differs from %s", a, b)
		}
	}
}

func TestConstraints(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "1.5-1": true, "2:1.5-1": true, "1:1.5-1": false, "=1.5": false, "1.*": true, "2:1.*": true, "2*": false,
		">=3": true, "<3": false, ">= 2:1, << 2:2": true, ">2:1, !=1.5*": false, "!=1.6": true, "<=2:1.5-1": true,
	} {
		c, err := parseConstraint(text)
		if got := c.admits("2:1.5-1", compareDeb, module.Opt[bool]{}); got != want || err != nil {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
	if !(constraint{{"<", "3"}}).admits("2:1.5-1", compareDeb, module.Some(true)) {
		t.Error("the epoch was not ignored")
	}
	for _, text := range []string{"=>1", ">=", "1 2", "1,", "--force"} {
		if _, err := parseConstraint(text); err == nil {
			t.Errorf("%q passed", text)
		}
	}
}
