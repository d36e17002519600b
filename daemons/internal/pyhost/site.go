package pyhost

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/brine/brine/daemons/internal/config"
)

// Dirs returns the folders that hold a kind of the site's code. Of two files
// with one name, that in the earlier folder counts.
func Dirs(cfg *config.Common, kind Kind) (dirs []string) {
	for _, dir := range slices.Backward(cfg.ModuleDirs) {
		dirs = append(dirs, filepath.Join(dir, string(kind)), filepath.Join(dir, "_"+string(kind)))
	}
	if cfg.ExtensionModules != "" {
		dirs = append(dirs, filepath.Join(cfg.ExtensionModules, string(kind)))
	}
	return append(dirs, map[Kind][]string{
		Modules: cfg.ModuleDirs, States: cfg.StatesDirs, Grains: cfg.GrainsDirs, Utils: cfg.UtilsDirs,
		Renderers: cfg.RenderDirs, Pillar: cfg.PillarDirs, Runners: cfg.RunnerDirs,
	}[kind]...)
}

// dirs is Dirs without those that would depend on the working folder.
func (h *Host) dirs(kind Kind) []string {
	return slices.DeleteFunc(Dirs(h.cfg, kind), func(dir string) bool {
		relative := !filepath.IsAbs(dir)
		if relative {
			h.log.Warn("A folder of Python code is not used, because its path is not absolute", "folder", dir)
		}
		return relative
	})
}

// An Outline is what a module's text tells of the names under which it may load.
type Outline struct {
	Names []string
	// Open says that it may compute another.
	Open bool
}

var (
	virtualName  = pattern(`(?m)^__virtual(?:name|_aliases)__\b[^=\n]*=(.*)`)
	virtualBody  = pattern(`(?m)^def __virtual__\b.*\n(?:(?:[ \t#\r].*)?\n)*.*`)
	returnedName = pattern(`\breturn\s+\(?["']([\w-]+)["']`)
	quotedName   = pattern(`["']([\w-]+)["']`)
	// A function's name is only ever compared with those that modules turn out to have.
	functionName = pattern(`^[\w-]{1,128}\.[^\W_][\w-]{0,128}$`)
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// OutlineOf reads the source of the module in the file stem.py.
func OutlineOf(stem string, source []byte) Outline {
	o := Outline{Names: []string{stem}}
	if !bytes.Contains(source, []byte("__virtual")) {
		return o
	}
	for _, line := range virtualName().FindAllSubmatch(source, -1) {
		for _, name := range quotedName().FindAllSubmatch(line[1], -1) {
			o.Names = append(o.Names, string(name[1]))
		}
	}
	body := virtualBody().Find(source)
	o.Open = body != nil && len(o.Names) == 1
	for _, name := range returnedName().FindAllSubmatch(body, -1) {
		o.Names = append(o.Names, string(name[1]))
	}
	return o
}

// siteFile is one module of the site's: a file, or the __init__.py of a package.
type siteFile struct {
	stem, path string
	Outline
	fault error // why it cannot be read
}

type fileVersion struct {
	path           string
	size, modified int64
}

// siteFiles lists the modules of a kind.
func (h *Host) siteFiles(kind Kind) (files []siteFile) {
	disabled := h.cfg.Opts.Strings("disable_" + string(kind))
	for _, dir := range h.dirs(kind) {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			h.log.Warn("Cannot read a folder of Python code", "error", err)
		}
		for _, entry := range entries {
			stem, isSource := strings.CutSuffix(entry.Name(), ".py")
			path := filepath.Join(dir, entry.Name())
			if !isSource {
				path = filepath.Join(path, "__init__.py")
			}
			if strings.HasPrefix(stem, "_") || strings.Contains(stem, ".") || slices.Contains(disabled, stem) ||
				slices.ContainsFunc(files, func(f siteFile) bool { return f.stem == stem }) {
				continue
			}
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				files = append(files, h.examine(stem, path, info))
			}
		}
	}
	return files
}

func (h *Host) examine(stem, path string, info fs.FileInfo) siteFile {
	f := siteFile{stem: stem, path: path}
	version := fileVersion{path, info.Size(), info.ModTime().UnixNano()}
	var known bool
	if f.Outline, known = h.outlines.Get(version); !known {
		source, err := os.ReadFile(path)
		if f.Outline = OutlineOf(stem, source); err != nil {
			f.fault = err
		} else {
			h.outlines.Put(version, f.Outline, len(path))
		}
	}
	return f
}
