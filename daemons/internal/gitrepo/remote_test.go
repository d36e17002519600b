package gitrepo

import (
	"fmt"
	"strings"
	"testing"
)

func TestRemotesInheritAndOverride(t *testing.T) {
	remotes := must(parse("git_pillar", `
git_pillar_root: /pillar/
git_pillar_env: global
remotes:
  - main git@example.invalid:a.git
  - https://me:hunter2@example.invalid/b.git:
    - base: 1.5
    - root: null
    - mountpoint: salt://x/y/
    - ref_types: Tag, sha
    - update_interval: 0.5
    - env: own
`, "env"))
	for i, want := range []string{
		"main|git@example.invalid:a.git|master|pillar||[branch tag sha]|1m0s|{'env': 'global'}",
		"|https://example.invalid/b.git|1.5||x/y|[tag sha]|500ms|{'env': 'own'}",
	} {
		r := remotes[i]
		if got := fmt.Sprintf("%s|%s|%s|%s|%s|%v|%v|%v", r.Branch, r.URL, r.Base, r.Root, r.Mountpoint, r.RefTypes, r.Interval, r.Options); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if printed := fmt.Sprintf("%v %+v %#v", remotes, remotes, remotes); strings.Contains(printed, "hunter2") {
		t.Errorf("a password is printed: %s", printed)
	}
}

func TestBadRemotesAreRefused(t *testing.T) {
	for remote, want := range map[string]string{
		`"ext::sh -c true"`:                   "expected a URL",
		`"fd::3"`:                             "expected a URL",
		`"--upload-pack=true"`:                "expected a URL",
		`"-oProxyCommand=true:x"`:             "expected a URL",
		`"me@-oProxyCommand=true:x"`:          "expected a URL",
		`"host:-x"`:                           "expected a URL",
		`"relative/path"`:                     "expected a URL",
		`"ssh://-oProxyCommand=true/x"`:       "malformed",
		`"ftp://me:hunter2@host/x"`:           "scheme ftp is not allowed",
		`"ssh://me:hunter2@host/x"`:           "cannot hold a password",
		`"https://me:hunter2@host:port/x"`:    "malformed",
		`"https://me:hunter2%0Ahost=x@host/"`: "line break",
		`"/a\nb"`:                             "control character",
		`7`:                                   "expected a URL",
		`{/r: null}`:                          "stray colon",
		`{/r: [hunter2]}`:                     "expected name: value",
		`{/r: [{roots: x}]}`:                  "'roots' is not an option",
		`{/r: [{ref_types: [head]}]}`:         "ref_types",
		`{/r: [{update_interval: 0}]}`:        "update_interval",
		`{/r: [{refspecs: ["--all:x"]}]}`:     "refspecs",
		`{"http://host/r": [{user: me}, {password: hunter2}]}`: "insecure_auth",
		`{"http://host/r": [{insecure_auth: "False"}]}`:        "True or False",
		`{"https://host/r": [{password: hunter2}]}`:            "set together",
	} {
		_, err := parse("gitfs", "remotes: ["+remote+"]")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error that says %q and has no password", remote, err, want)
		}
	}
}
