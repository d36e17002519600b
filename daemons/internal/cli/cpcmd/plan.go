package cpcmd

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// An item is a file or an empty folder to send.
type item struct {
	source, dest string
	info         fs.FileInfo
}

func (it item) mode() uint32 { return it.info.Sys().(*syscall.Stat_t).Mode & 0o7777 }

// plan finds all that is to be sent, so that a mistake shows before anything is.
// Links are followed.
func plan(sources []string, dest string, chunked bool) (items []item, err error) {
	for _, source := range sources {
		if source, err = filepath.Abs(source); err == nil {
			source, err = filepath.EvalSymlinks(source)
		}
		if err != nil {
			return nil, err
		}
		if info, err := os.Stat(source); err == nil && info.IsDir() && !chunked {
			return nil, fmt.Errorf("%s is a folder, which needs --chunked", source)
		}
		// The minion's separator may differ, so the destination is kept as it is written.
		into := dest
		if !strings.HasSuffix(dest, "/") && !strings.HasSuffix(dest, `\`) {
			into += "/"
		}
		if items, err = collect(items, source, into+filepath.Base(source)); err != nil {
			return nil, err
		}
		if len(sources) == 1 && into != dest && items[0].source == source && !items[0].info.IsDir() {
			items[0].dest = dest
		}
	}
	return items, nil
}

func collect(items []item, source, dest string) ([]item, error) {
	info, err := os.Stat(source)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return append(items, item{source, dest, info}), nil
	case !info.IsDir():
		return nil, fmt.Errorf("%s is neither a file nor a folder", source)
	}
	entries, err := os.ReadDir(source)
	if err != nil {
		return nil, err
	} else if len(entries) == 0 {
		return append(items, item{source, dest, info}), nil
	}
	for _, entry := range entries {
		if items, err = collect(items, filepath.Join(source, entry.Name()), dest+"/"+entry.Name()); err != nil {
			return nil, err
		}
	}
	return items, nil
}
