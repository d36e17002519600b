package takeover

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// eachName visits the names in a folder, which need not exist, a page at a time.
func eachName(dir string, visit func(name string)) error {
	f, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	for {
		names, err := f.Readdirnames(1024)
		for _, name := range names {
			visit(name)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
