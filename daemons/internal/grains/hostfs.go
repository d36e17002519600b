package grains

import (
	"io"
	"os"
	"path/filepath"
	"strings"
)

// maxHostFile is enough for /proc/cpuinfo on a host with thousands of cores.
const maxHostFile = 16 << 20

// hostFS is the folder that stands for /. A file that is absent or cannot be
// read is a fact the host does not have, not an error.
type hostFS string

func (h hostFS) path(name string) string { return filepath.Join(string(h), name) }

func (h hostFS) exists(name string) bool {
	_, err := os.Stat(h.path(name))
	return err == nil
}

// lookup returns the trimmed text of the first of the files that can be read.
func (h hostFS) lookup(names ...string) (string, bool) {
	for _, name := range names {
		f, err := os.Open(h.path(name))
		if err != nil {
			continue
		}
		text, err := io.ReadAll(io.LimitReader(f, maxHostFile))
		f.Close()
		if err == nil {
			return strings.ToValidUTF8(strings.TrimSpace(string(text)), "\uFFFD"), true
		}
	}
	return "", false
}

func (h hostFS) read(names ...string) string {
	text, _ := h.lookup(names...)
	return text
}

// assignments parses lines of KEY=value, as in os-release.
func assignments(text string) map[string]string {
	unescape := strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\'`, `'`, `\$`, `$`, "\\`", "`")
	vars := map[string]string{}
	for line := range strings.Lines(text) {
		key, val, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.HasPrefix(key, "#") {
			continue
		}
		if n := len(val); n >= 2 && val[0] == val[n-1] && (val[0] == '"' || val[0] == '\'') {
			val = val[1 : n-1]
		}
		vars[key] = unescape.Replace(val)
	}
	return vars
}
