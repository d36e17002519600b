package main

import (
	"strings"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestEveryProgramAnswersByLinkAndByArgument(t *testing.T) {
	for _, p := range programs {
		for _, start := range [][]string{{"/usr/bin/" + p.name}, {"brine", p.name}} {
			for flag, want := range map[string]string{"--help": "Usage", "--version": "(Brine "} {
				var out strings.Builder
				if code := run(append(start, flag), nil, &out, &out); code != 0 || !strings.Contains(out.String(), want) || !strings.Contains(out.String(), p.name) {
					t.Errorf("%v %s: exit %d, %q", start, flag, code, &out)
				}
			}
		}
	}
}

func TestAnUnknownProgramIsNamed(t *testing.T) {
	var out strings.Builder
	if code := run([]string{"brine", "salt-ssh"}, nil, &out, &out); code != 64 || !strings.Contains(out.String(), `no program "salt-ssh"`) {
		t.Errorf("exit %d, %q", code, &out)
	}
}
