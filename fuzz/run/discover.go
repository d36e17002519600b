package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
)

type fuzzPackage struct {
	Dir, ImportPath           string
	TestGoFiles, XTestGoFiles []string

	targets        []string
	binary, corpus string
}

// targetName is go test's rule for the name of a fuzz target.
var targetName = regexp.MustCompile(`^Fuzz($|\P{Ll})`)

// discover returns the packages that have targets, without compiling any.
func discover(ctx context.Context, patterns []string) ([]*fuzzPackage, error) {
	list, err := goCommand(ctx, append([]string{"list", "-json=Dir,ImportPath,TestGoFiles,XTestGoFiles"}, patterns...)...)
	if err != nil {
		return nil, err
	}
	var found []*fuzzPackage
	for dec := json.NewDecoder(bytes.NewReader(list)); dec.More(); {
		p := new(fuzzPackage)
		if err := dec.Decode(p); err != nil {
			return nil, fmt.Errorf("reading go list: %w", err)
		}
		for _, name := range slices.Concat(p.TestGoFiles, p.XTestGoFiles) {
			file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
			if err != nil {
				return nil, err
			}
			for _, decl := range file.Decls {
				if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil && targetName.MatchString(fn.Name.Name) {
					p.targets = append(p.targets, fn.Name.Name)
				}
			}
		}
		if len(p.targets) > 0 {
			found = append(found, p)
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("no fuzz target in %v", patterns)
	}
	return found, nil
}
