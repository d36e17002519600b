package edits

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// A document is a text file as it was when it was read. Every edit reads one,
// works out the new text from the old, and saves that.
type document struct {
	path   string // with its links followed
	text   string // any bytes, not only UTF-8
	exists bool
	attrs  hostfile.Attrs // what it is saved with
	// refusal is set if a user's link led to another's file, which may be searched but not edited.
	refusal error
}

// read reads a file. A missing one is empty.
func read(name string) (*document, error) {
	name = hostfile.ExpandHome(name)
	d := &document{attrs: hostfile.Same}
	var f *os.File
	var err error
	if d.path, d.refusal = hostfile.Follow(name); d.refusal == nil {
		f, err = hostfile.OpenChecked(d.path, os.O_RDONLY)
	} else {
		d.path = hostfile.Resolve(name)
		f, err = hostfile.Open(d.path)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return d, nil
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content, err := hostfile.ReadAll(f, hostfile.MaxText)
	if err != nil {
		return nil, err
	}
	d.text, d.exists = string(content), true
	return d, nil
}

// readText is read for a file that must not be binary.
func readText(name string) (*document, error) {
	d, err := read(name)
	if err == nil && hostfile.IsBinary(d.text) {
		return nil, module.Invalidf("Cannot perform string replacements on a binary file: %s", d.path)
	}
	return d, err
}

// readExisting is readText for an execution function that needs the file.
func readExisting(name string) (*document, error) {
	d, err := readText(name)
	if err == nil && !d.exists {
		return nil, module.Invalidf("File not found: %s", d.path)
	}
	return d, err
}

// readNamed is readText for the file that a state names.
func readNamed(name string, mayLack bool) (*document, error) {
	if !filepath.IsAbs(hostfile.ExpandHome(name)) {
		return nil, module.Failf("Specified file %s is not an absolute path", name)
	}
	d, err := readText(name)
	if err == nil && !d.exists && !mayLack {
		return nil, notFound(name)
	}
	return d, err
}

func notFound(name string) error { return module.Failf("%s: file not found", name) }

// save replaces the file, unless it holds text already. The old text is first
// copied to the file's path plus backup, unless that is empty.
func (d *document) save(ctx context.Context, text string, backup suffix) error {
	if d.exists && text == d.text && d.attrs == hostfile.Same {
		return nil
	}
	if d.refusal != nil {
		return d.refusal
	}
	return hostfile.ReplaceIf(ctx, d.path, d.attrs, writing(text), func() error {
		now, err := read(d.path)
		if err != nil {
			return err
		}
		if now.exists != d.exists || now.text != d.text {
			return fmt.Errorf("%s was changed by something else during the edit, and is left as that made it", d.path)
		}
		if backup == "" || !d.exists {
			return nil
		}
		info, err := os.Lstat(d.path)
		if err != nil {
			return err
		}
		return hostfile.Replace(ctx, d.path+string(backup), hostfile.AttrsOf(info), writing(d.text))
	})
}

func writing(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

// report is what most edits give as their change: the diff, or else whether there is one.
func (d *document) report(text string, show bool) any {
	if !show {
		return text != d.text
	}
	return diff(d.text, text)
}

func diff(before, after string) string {
	if before == after {
		return ""
	}
	return hostfile.DiffText(before, after, "", "")
}

// suffix is added to a file's name to name its backup. False stands for no backup.
type suffix string

// Coerce implements module.Coercer.
func (s *suffix) Coerce(v any) error {
	if *s = ""; value.Truthy(v) {
		*s = suffix(value.Str(v))
	}
	if strings.Contains(string(*s), "/") {
		return errors.New("is an ending for the file's name, and cannot hold a slash")
	}
	return nil
}

// onlyUTF8 is an encoding argument. Files are edited as bytes, which suits only these.
type onlyUTF8 struct{}

// Coerce implements module.Coercer.
func (*onlyUTF8) Coerce(v any) error {
	switch strings.ToLower(value.Str(v)) {
	case "none", "utf-8", "utf8", "utf_8", "ascii":
		return nil
	}
	return errors.New("must be utf-8 or ascii; Brine supports no other encoding here")
}
