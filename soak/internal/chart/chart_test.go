package chart

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func points(values ...float64) (all []Point) {
	for i, v := range values {
		all = append(all, Point{time.Duration(i) * time.Second, v})
	}
	return all
}

func TestEnvelopeKeepsTheExtremesInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.Float64Range(0, 1000), 1, 300).Draw(t, "values")
		spans := rapid.IntRange(1, 20).Draw(t, "spans")
		highs, lows := envelope(points(values...), time.Duration(len(values))*time.Second, spans)
		byValue := func(a, b Point) int { return cmp.Compare(a.Value, b.Value) }
		byTime := func(a, b Point) int { return cmp.Compare(a.At, b.At) }
		if len(highs) > spans || !slices.IsSortedFunc(highs, byTime) || !slices.IsSortedFunc(lows, byTime) ||
			slices.MaxFunc(highs, byValue).Value != slices.Max(values) || slices.MinFunc(lows, byValue).Value != slices.Min(values) {
			t.Fatalf("kept %v and %v", highs, lows)
		}
	})
}

// corners follows the first load's path, and returns where it turns.
func corners(t *testing.T, svg string) (all [][2]int) {
	t.Helper()
	path := regexp.MustCompile(`class="load[^>]* d="M([^"]*)"`).FindStringSubmatch(svg)
	if path == nil {
		t.Fatalf("there is no line in %s", svg)
	}
	var at [2]int
	for i, field := range strings.Fields(strings.Replace(path[1], "l0 0", "", 1)) {
		step, err := strconv.Atoi(field)
		if err != nil {
			t.Fatal(err)
		}
		if at[i%2] += step; i%2 == 1 {
			all = append(all, [2]int{at[0] / 10, at[1] / 10})
		}
	}
	return all
}

func TestLineIsDrawnToScale(t *testing.T) {
	svg := Chart{Unit: "MB", Length: 4 * time.Second, Limit: 45, Lines: []Line{{Load: points(0, 0, 0, 25, 0)}}}.SVG(0, 0)
	want := [][2]int{{left, bottom}, {left + (right-left)/2, bottom}, {left + (right-left)*3/4, (top + bottom) / 2}, {right, bottom}}
	if got := corners(t, svg); !slices.Equal(got, want) {
		t.Errorf("the line turns at %v, not %v", got, want)
	}
	for _, label := range []string{">50<", ">MB<", ">seconds of load<", ">limit 45<"} {
		if !strings.Contains(svg, label) {
			t.Errorf("%s is missing from %s", label, svg)
		}
	}
}

func TestOneSampleInThousandsIsStillSeen(t *testing.T) {
	values := make([]float64, 5000)
	values[2500] = 45
	svg := Chart{Unit: "MB", Length: 5000 * time.Second, Lines: []Line{{Load: points(values...)}}}.SVG(0, 0)
	if got := corners(t, svg); len(got) > 10 || !slices.Contains(got, [2]int{(left + right) / 2, top + (bottom-top)/10}) {
		t.Errorf("the line turns at %v", got)
	}
}

func TestFarLimitDoesNotFlattenTheLine(t *testing.T) {
	svg := Chart{Length: time.Second, Limit: 9000, Lines: []Line{{Load: points(9, 9)}}}.SVG(0, 0)
	if y := corners(t, svg)[0][1]; y > (top+bottom)/2 || !strings.Contains(svg, "limit 9000 ↑") {
		t.Errorf("the line is at %d in %s", y, svg)
	}
}

func TestNothingMeasuredStillDraws(t *testing.T) {
	for _, c := range []Chart{{}, {Unit: "s", Lines: []Line{{}, {Load: points(0)}}}} {
		if svg := c.SVG(0, 0); strings.Contains(svg, "NaN") || strings.Contains(svg, "Inf") {
			t.Errorf("%+v gives %s", c, svg)
		}
	}
}
