package archives

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/pyre"
)

// options say which members are extracted, and with what of their attributes.
type options struct {
	strip        int      // leading parts to drop from each name
	globs        []string // members to leave out, as for tar's --exclude
	names        []string // members to leave out, by their exact names
	noOwner      bool
	numericOwner bool
	noMode       bool // give files the usual mode
	maskMode     bool // apply the umask
	noTime       bool
	maxBytes     int64 // of the members together, unless it is 0
}

// parseOptions reads those of the options of tar or unzip that Brine can honour.
func parseOptions(text, format string) (options, error) {
	var o options
	words, err := modules.SplitWords(text)
	if err != nil {
		return o, err
	}
	if format == "tar" && len(words) > 0 && !strings.HasPrefix(words[0], "-") {
		words[0] = "-" + strings.ReplaceAll(words[0], "f", "") // the old style, whose f is implied
	}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		name, arg, hasArg := strings.Cut(word, "=")
		switch {
		case format == "zip":
			err = errors.ErrUnsupported
			if strings.HasPrefix(word, "-") && strings.Trim(word[1:], "oq") == "" {
				err = nil // overwrite without asking, and say nothing
			}
		case !slices.Contains([]string{"--strip", "--strip-components", "--exclude", "--use-compress-program", "-I"}, name):
			err = o.setFlag(word)
		case hasArg:
			err = o.setValue(name, arg)
		case len(words) == 0:
			err = errors.New("needs a value")
		default:
			err, words = o.setValue(name, words[0]), words[1:]
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return o, fmt.Errorf("the option '%s' is not supported by Brine, which extracts archives itself", word)
		} else if err != nil {
			return o, fmt.Errorf("the option '%s' %w", word, err)
		}
	}
	return o, nil
}

func (o *options) setValue(name, arg string) error {
	switch name {
	case "--exclude":
		o.globs = append(o.globs, strings.TrimRight(arg, "/"))
	case "--strip", "--strip-components":
		n, err := strconv.ParseUint(arg, 10, 16)
		if err != nil {
			return errors.New("needs a whole number")
		}
		o.strip = int(n)
	default:
		return checkDecompressor(arg)
	}
	return nil
}

// checkDecompressor accepts a command that only does what decompress does.
func checkDecompressor(command string) error {
	words := strings.Fields(command)
	known := strings.Fields("gzip gunzip zcat pigz unpigz bzip2 bunzip2 bzcat pbzip2 lbzip2 xz unxz xzcat zstd unzstd zstdcat pzstd")
	if len(words) > 0 && !slices.Contains(known, path.Base(words[0])) {
		return errors.New("names a compression other than gzip, bzip2, xz and zstd")
	}
	return nil
}

func (o *options) setFlag(word string) error {
	if letters, ok := strings.CutPrefix(word, "-"); ok && len(letters) > 1 && letters[0] != '-' {
		for _, letter := range letters {
			if letter == '-' {
				return errors.ErrUnsupported
			}
			if err := o.setFlag("-" + string(letter)); err != nil {
				return err
			}
		}
		return nil
	}
	switch word {
	case "-", "-x", "--extract", "--get", "-v", "--verbose", "--overwrite", "--no-xattrs", "--no-acls", "--no-selinux":
		// These are how it is always done.
	case "-a", "--auto-compress", "-z", "--gzip", "--gunzip", "--ungzip", "-j", "--bzip2", "-J", "--xz", "--zstd":
		// The compression is told from the content.
	case "-o", "--no-same-owner":
		o.noOwner = true
	case "--same-owner":
		o.noOwner = false
	case "--numeric-owner":
		o.numericOwner = true
	case "--no-same-permissions":
		o.maskMode = true
	case "-p", "--preserve-permissions", "--same-permissions":
		o.maskMode = false
	case "-m", "--touch":
		o.noTime = true
	default:
		return errors.ErrUnsupported
	}
	return nil
}

// stripped returns what is left of a name without its leading parts, if anything is.
func (o options) stripped(name string) (string, bool) {
	name = strings.TrimLeft(name, "/")
	for range o.strip {
		_, name, _ = strings.Cut(name, "/")
		name = strings.TrimLeft(name, "/")
	}
	return name, name != ""
}

// place returns an entry with the names that it has in the target, if it is wanted.
func (o options) place(e entry) (_ entry, wanted bool) {
	if o.excludes(e) {
		return e, false
	}
	if e.Kind == hardLink {
		e.Link, _ = o.stripped(e.Link)
	}
	e.Name, wanted = o.stripped(e.Name)
	return e, wanted
}

// excludes takes a glob as tar does: it may match any run of a name's parts.
func (o options) excludes(e entry) bool {
	for _, glob := range o.globs {
		if name := "/" + e.Name + "/"; pyre.Glob("*/"+glob+"/*", name) {
			return true
		}
	}
	return slices.Contains(o.names, e.shown())
}
