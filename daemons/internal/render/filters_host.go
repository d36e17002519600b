package render

import (
	"bytes"
	"io"
	"io/fs"
	"path/filepath"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

// saltKey holds a render's *functions in its context.
type saltKey struct{}

// hostFilters look at the host that renders.
func hostFilters() jinja.Funcs {
	return jinja.Funcs{
		"which":        jinja.Def("exe", func(s *jinja.State, a []any) any { return callSalt(s, "cmd.which", jinja.Args{Pos: a}) }),
		"http_query":   jinja.Variadic("http_query", func(s *jinja.State, a jinja.Args) any { return callSalt(s, "http.query", a) }),
		"is_text_file": jinja.Def("path", func(s *jinja.State, a []any) any { return fileKind(s.Text(a[0])) == "text" }),
		"is_bin_file":  jinja.Def("path", func(s *jinja.State, a []any) any { return fileKind(s.Text(a[0])) == "binary" }),
		"list_files":   jinja.Def("directory", listFiles),
		"file_hashsum": jinja.Def("path form='sha256'", func(s *jinja.State, a []any) any {
			sum, err := hostfile.Hash(s.Context(), s.Text(a[0]), s.Text(a[1]))
			s.Check(err)
			return sum.Hex
		}),
	}
}

func callSalt(s *jinja.State, fun string, a jinja.Args) any {
	salt, _ := s.Context().Value(saltKey{}).(*functions)
	if salt == nil || !salt.Contains(s, fun) {
		s.Failf("this filter needs the function %s, which is not available", fun)
	}
	return salt.run(s, fun, a)
}

// fileKind tells text from binary by a file's start. It is "" for what cannot be read.
func fileKind(path string) string {
	f, err := hostfile.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	const sample = 2048
	start, _ := io.ReadAll(io.LimitReader(f, sample))
	for cut := 1; len(start) == sample && cut < utf8.UTFMax; cut++ { // the sample may end inside a character
		if utf8.Valid(start[:sample-cut]) {
			start = start[:sample-cut]
		}
	}
	if utf8.Valid(start) && bytes.IndexByte(start, 0) < 0 {
		return "text"
	}
	return "binary"
}

func listFiles(s *jinja.State, a []any) any {
	paths := value.NewList()
	_ = filepath.WalkDir(s.Text(a[0]), func(path string, _ fs.DirEntry, err error) error {
		if err == nil { // as in Salt, what cannot be read is left out
			s.Tick()
			paths.Append(s.Import(path))
		}
		return nil
	})
	return paths
}
