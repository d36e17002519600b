package modules

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
)

// maxFileRead bounds a file that is returned whole.
const maxFileRead = 32 << 20

func fileModule() module.Module[*Env] {
	ofPath := func(name, doc string, fn func(string) any) module.Function[*Env] {
		return module.Func(name, doc, func(_ context.Context, _ *Env, a pathArg) (any, error) { return fn(a.Path), nil })
	}
	return module.New("file",
		ofPath("file_exists", "Report whether a path leads to a regular file.", func(p string) any { return isFile(expandHome(p)) }),
		ofPath("directory_exists", "Report whether a path leads to a folder.", func(p string) any { return isDir(expandHome(p)) }),
		ofPath("basename", "Return what follows a path's last slash.", func(p string) any { return p[strings.LastIndex(p, "/")+1:] }),
		ofPath("dirname", "Return what comes before a path's last slash.", func(p string) any {
			dir, _ := filepath.Split(p)
			return cmp.Or(strings.TrimRight(dir, "/"), dir)
		}),
		module.Func("join", "Join the parts of a path. An absolute part starts it afresh.", fileJoin),
		module.Func("read", "Return the contents of a regular file of up to 32 MiB.", fileRead),
		module.Func("readdir", "List a folder, with . and .. first.", fileReaddir),
	)
}

type pathArg struct {
	Path string `salt:"path,required"`
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func expandHome(path string) string { return hostfile.ExpandHome(path) }

func fileJoin(_ context.Context, _ *Env, a struct {
	Parts []any `salt:"args,varargs"`
}) (string, error) {
	path := ""
	for _, part := range texts(a.Parts) {
		switch {
		case strings.HasPrefix(part, "/"):
			path = part
		case path == "" || strings.HasSuffix(path, "/"):
			path += part
		default:
			path += "/" + part
		}
	}
	return path, nil
}

func readFile(path string) ([]byte, error) { return hostfile.Read(path, maxFileRead) }

func fileRead(_ context.Context, _ *Env, a struct {
	pathArg
	Binary bool `salt:"binary" default:"false" doc:"Return bytes, and leave line endings as they are."`
}) (any, error) {
	raw, err := readFile(a.Path)
	if err != nil || a.Binary {
		return raw, err
	}
	if !utf8.Valid(raw) {
		return nil, fmt.Errorf("%s is not UTF-8: use binary=True", a.Path)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw)), nil
}

func fileReaddir(_ context.Context, _ *Env, a pathArg) ([]string, error) {
	path := expandHome(a.Path)
	if !filepath.IsAbs(path) {
		return nil, module.Invalidf("Dir path must be absolute.")
	}
	if !isDir(path) {
		return nil, module.Invalidf("A valid directory was not specified: %s", path)
	}
	entries, err := os.ReadDir(path)
	names := []string{".", ".."}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
