// Command corpus runs brine check on the public trees in trees.tsv, and prints
// how many Brine covers, what each lacks, and the gaps by the trees they block.
//
//	go run ./conformance/corpus BRINE PYTHON FOLDER
//
// PYTHON is an interpreter that has Python Salt. FOLDER holds a checkout of each
// repository, under its name and at the listed commit.
package main

import (
	"cmp"
	"context"
	_ "embed" // for the list of trees
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/core/proc"
)

//go:embed trees.tsv
var trees string

type report struct {
	Verdict    string
	PythonSalt string `json:"python_salt"`
	Files      int
	Findings   []struct {
		Support, Kind, Name string
		Places              []json.RawMessage
	}
}

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "Usage: corpus BRINE PYTHON FOLDER")
		os.Exit(64)
	}
	if err := measure(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "corpus:", err)
		os.Exit(1)
	}
}

func measure(brine, python, folder string) error {
	brine, err := filepath.Abs(brine)
	if err != nil {
		return err
	}
	verdicts, blocked := map[string]int{}, map[string][]string{}
	fmt.Println("| Tree | Files | Needs | Undecided | Through Python Salt | Unsupported |\n|---|---|---|---|---|---|")
	for line := range strings.Lines(trees) {
		cells := strings.Split(strings.TrimSpace(line), "\t")
		name := path.Base(cells[0])
		r, err := check(filepath.Join(folder, name), append([]string{brine, "check", "--out=json", "--python", python}, strings.Fields(cells[2])...))
		if err != nil {
			return fmt.Errorf("%s, which is commit %s of github.com/%s: %w", name, cells[1], cells[0], err)
		}
		verdicts[r.Verdict]++
		undecided, gaps := 0, map[string][]string{}
		for _, f := range r.Findings {
			switch gap := cmp.Or(f.Name, f.Kind); f.Support {
			case "undecided":
				undecided += len(f.Places)
			case "python-salt", "unsupported":
				gaps[f.Support] = append(gaps[f.Support], gap)
				if gap = f.Kind + " " + f.Name; !slices.Contains(blocked[gap], name) {
					blocked[gap] = append(blocked[gap], name)
				}
			}
		}
		fmt.Printf("| %s | %d | %s | %d | %s | %s |\n", name, r.Files, r.Verdict, undecided, brief(gaps["python-salt"]), brief(gaps["unsupported"]))
	}
	native, plain, salt := verdicts["native"], verdicts["python3"], verdicts["python-salt"]
	fmt.Printf("\nCovered natively: %d. With python3: %d. With Python Salt: %d. Not covered: %d.\n\n", native, native+plain, native+plain+salt, verdicts["unsupported"])
	for _, gap := range slices.SortedFunc(maps.Keys(blocked), func(a, b string) int { return cmp.Or(len(blocked[b])-len(blocked[a]), cmp.Compare(a, b)) }) {
		fmt.Printf("%d\t%s\t%s\n", len(blocked[gap]), gap, strings.Join(blocked[gap], " "))
	}
	return nil
}

func check(dir string, args []string) (r report, err error) {
	res, err := proc.Run(context.Background(), proc.Cmd{Args: args, Dir: dir, Timeout: 5 * time.Minute, MaxOutput: 64 << 20})
	if err != nil {
		return r, err
	}
	if res.ExitCode > 1 {
		return r, fmt.Errorf("exit status %d: %s", res.ExitCode, res.Stderr)
	}
	if err = json.Unmarshal(res.Stdout, &r); err == nil && r.PythonSalt == "" {
		err = fmt.Errorf("the interpreter has no Python Salt")
	}
	return r, err
}

// brief lists names, with one entry for all those of a module.
func brief(names []string) string {
	byModule := map[string][]string{}
	for _, name := range names {
		module, _, _ := strings.Cut(name, ".")
		if !slices.Contains(byModule[module], name) {
			byModule[module] = append(byModule[module], name)
		}
	}
	var words []string
	for _, module := range slices.Sorted(maps.Keys(byModule)) {
		if len(byModule[module]) > 2 {
			byModule[module] = []string{module + ".*"}
		}
		words = append(words, "`"+strings.Join(byModule[module], "`, `")+"`")
	}
	return strings.Join(words, ", ")
}
