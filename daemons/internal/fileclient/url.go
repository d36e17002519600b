package fileclient

import (
	"strings"
)

// Ref names a file of the file server.
type Ref struct{ Saltenv, Path string }

// Parse reads salt://path, whose ?saltenv= wins over the one given. It reports
// false for anything else.
func Parse(url, saltenv string) (Ref, bool) {
	path, ok := strings.CutPrefix(url, "salt://")
	if literal, escaped := strings.CutPrefix(path, "|"); escaped {
		return Ref{saltenv, literal}, ok
	}
	if name, env, found := strings.Cut(path, "?saltenv="); found {
		path, saltenv = name, env
	}
	return Ref{saltenv, path}, ok
}

func (r Ref) String() string { return "salt://" + r.Path }
