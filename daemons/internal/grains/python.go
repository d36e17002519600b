package grains

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// pythonVersion describes the system's Python, if it has one. In Salt these
// grains describe the minion's own, and formulas choose packages by them. It is
// not run, since a site without Python code starts none: its file's name gives
// the release, and the program or its library holds the whole version as text.
func pythonVersion(h hostFS) *value.Map {
	const python = "/usr/bin/python3"
	program, _ := filepath.EvalSymlinks(h.path(python))
	_, release, _ := strings.Cut(filepath.Base(program), "python3.")
	minor, err := strconv.Atoi(release)
	if err != nil {
		return nil
	}
	files, micro := []string{program}, 0
	for _, dir := range []string{"/usr/lib64", "/usr/lib", "/usr/lib/*-linux-*"} {
		libraries, _ := filepath.Glob(filepath.Join(h.path(dir), "libpython3."+release+"*.so.1.0"))
		files = append(files, libraries...)
	}
	for _, file := range files {
		if n, ok := numberAfter(file, "3."+release+"."); ok {
			micro = n
			break
		}
	}
	return value.NewMap("pythonexecutable", python, "pythonversion", value.NewList(3, minor, micro, "final", 0))
}

// numberAfter finds a C string in a file that ends with prefix and a number.
func numberAfter(path, prefix string) (int, bool) {
	f, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer f.Close()
	const overlap = 32 // more than any match
	buf := make([]byte, 32<<10)
	for at := int64(0); ; at += int64(len(buf)) - overlap {
		size, err := f.ReadAt(buf, at)
		for _, rest, found := bytes.Cut(buf[:size], []byte(prefix)); found; _, rest, found = bytes.Cut(rest, []byte(prefix)) {
			digits, _, ended := bytes.Cut(rest, []byte{0})
			if n, err := strconv.Atoi(strings.TrimSuffix(string(digits), "+")); ended && err == nil {
				return n, true
			}
		}
		if err != nil {
			return 0, false
		}
	}
}
