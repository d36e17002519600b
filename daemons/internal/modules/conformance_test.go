//go:build conformance

package modules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

func askSalt(t *testing.T, env *Env) *value.Map {
	venv := os.Getenv("BRINE_SALT_3008")
	if venv == "" {
		t.Fatal("BRINE_SALT_3008 must name a virtual environment with Salt 3008")
	}
	root := t.TempDir()
	opts := env.Opts.Clone()
	opts.Update(value.NewMap("root_dir", root, "master", "127.0.0.1", "file_client", "local",
		"pillar_roots", value.NewMap("base", []string{root}), "file_roots", value.NewMap("base", []string{root})))
	for name, text := range map[string][]byte{
		"minion":   must(yaml.Dump(opts, yaml.Options{})),
		"top.sls":  []byte("base: {'*': [main]}"),
		"main.sls": must(os.ReadFile("testdata/pillar.yaml")),
	} {
		if err := os.WriteFile(filepath.Join(root, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	request := value.NewMap("config", filepath.Join(root, "minion"), "calls", loadCalls(), "functions", env.Funcs.Names())
	res, err := proc.Run(t.Context(), proc.Cmd{
		Args:  []string{filepath.Join(venv, "bin", "python"), "testdata/ask_salt.py"},
		Stdin: must(pyjson.Dump(request, pyjson.Options{})), Timeout: 5 * time.Minute,
	})
	if err != nil || res.ExitCode != 0 {
		t.Fatalf("Python: %v\n%s", err, res.Stderr)
	}
	return must(pyjson.Load(res.Stdout)).(*value.Map)
}

func TestAgainstSalt(t *testing.T) {
	programs := t.TempDir() // Salt loads its module dig only if it finds the program
	if err := os.WriteFile(filepath.Join(programs, "dig"), []byte("#!/bin/false\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", os.Getenv("PATH")+":"+programs)
	env := newEnv(t)
	salt := askSalt(t, env)
	if *update {
		var lines []string
		for _, result := range salt.List("results") {
			lines = append(lines, string(must(pyjson.Dump(normalized(result.(*value.Map)), pyjson.Options{}))))
		}
		if err := os.WriteFile(recording, []byte("[\n"+strings.Join(lines, ",\n")+"\n]\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	t.Run("jobs", func(t *testing.T) { checkResults(t, salt.List("results")) })
	t.Run("signatures", func(t *testing.T) {
		for _, name := range env.Funcs.Names() {
			f, _ := env.Funcs.Lookup(name)
			checkSignature(t, f, salt.Map("signatures").Map(name))
		}
	})
	t.Run("grains", func(t *testing.T) { checkGrains(t, env.Grains.All(t.Context()), salt.Map("grains")) })
}

func checkSignature(t *testing.T, f *module.Function[*Env], salt *value.Map) {
	if got := f.Argspec().Strings("args"); !slices.Equal(got, salt.Strings("positional")) || (f.VarArgs != "") != salt.Bool("varargs") {
		t.Errorf("%s takes %s, but in Salt %v", f.Name, f.Usage(), salt)
		return
	}
	for _, name := range slices.Concat(salt.Strings("positional"), salt.Strings("keyword")) {
		i := slices.IndexFunc(f.Params, func(p module.Param) bool { return p.Name == name })
		if i < 0 {
			t.Errorf("%s neither takes nor refuses %s", f.Name, name)
			continue
		}
		want, optional := salt.Map("defaults").Lookup(name)
		// Salt reads $SHELL into its signatures as it starts; Brine reads it for each call.
		if p := f.Params[i]; p.Required == optional || name != "shell" && !value.Equal(p.Default, want) {
			t.Errorf("%s: %s defaults to %s, but in Salt to %s", f.Name, name, value.Repr(p.Default), value.Repr(want))
		}
	}
}

func checkGrains(t *testing.T, brine, salt *value.Map) {
	// These describe Python or one process, or Brine does not collect them.
	ignored := strings.Fields(`pid master pythonexecutable pythonpath pythonversion saltpath zmqversion package
		ca_truststore gpus num_gpus fibre_channel_host`)
	brine = must(pyjson.Load(must(pyjson.Dump(brine, pyjson.Options{})))).(*value.Map)
	if !salt.Has("os") {
		t.Fatalf("Salt gave no core grains: %v", salt)
	}
	for name, want := range salt.All() {
		if got := brine.Get(name); !slices.Contains(ignored, value.Str(name)) && !value.Equal(got, want) {
			t.Errorf("%s is %s, but in Salt %s", name, value.Repr(got), value.Repr(want))
		}
	}
}
