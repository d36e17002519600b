package archives

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/sys"
)

// An ownership finds what lacks an owner, under some names in a folder. It follows no link.
type ownership struct {
	root  *os.Root
	owner hostfile.Attrs
	fix   bool
	found bool
	// A file with several names waits until all are seen, since one may be outside.
	linked map[[2]uint64]*linkedFile
}

type linkedFile struct {
	name   string
	unseen uint64
}

// enforce reports whether anything under names lacks the owner, and if fix is set gives it that.
func enforce(ctx context.Context, root *os.Root, names []string, owner hostfile.Attrs, fix bool) (bool, error) {
	o := &ownership{root: root, owner: owner, fix: fix, linked: map[[2]uint64]*linkedFile{}}
	for _, name := range names {
		info, err := root.Lstat(name)
		if err == nil {
			err = o.visit(ctx, name, info)
		}
		if err != nil {
			return o.found, err
		}
	}
	for _, f := range o.linked {
		return o.found, fmt.Errorf("%q keeps its owner, as it has hard links elsewhere", f.name)
	}
	return o.found, nil
}

func (o *ownership) visit(ctx context.Context, name string, info fs.FileInfo) error {
	if err := errors.Join(ctx.Err(), o.own(name, info)); err != nil || !info.IsDir() {
		return err
	}
	dir, err := o.root.OpenFile(name, os.O_RDONLY|sys.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	children, err := dir.Readdir(-1)
	dir.Close()
	for i := 0; err == nil && i < len(children); i++ {
		err = o.visit(ctx, path.Join(name, children[i].Name()), children[i])
	}
	return err
}

func (o *ownership) own(name string, info fs.FileInfo) error {
	st := sys.StatOf(info)
	has := func(wanted int, held uint32) bool { return wanted == hostfile.Keep || wanted == int(held) }
	if has(o.owner.UID, st.Uid) && has(o.owner.GID, st.Gid) {
		return nil
	}
	if o.found = true; !o.fix {
		return nil
	}
	if st.Nlink > 1 && !info.IsDir() {
		id := [2]uint64{st.Dev, st.Ino}
		if o.linked[id] == nil {
			if len(o.linked) == maxMembers {
				return errors.New("too many files have hard links")
			}
			o.linked[id] = &linkedFile{name, uint64(st.Nlink)} //nolint:unconvert // Nlink is narrower on some processors
		}
		if o.linked[id].unseen--; o.linked[id].unseen > 0 {
			return nil
		}
		delete(o.linked, id)
	}
	return o.root.Lchown(name, o.owner.UID, o.owner.GID)
}
