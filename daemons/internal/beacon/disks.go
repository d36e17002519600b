package beacon

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/brine/brine/daemons/internal/sys"
)

// mountPatience is how long a file system has to answer.
const mountPatience = 5 * time.Second

// disks serves the whole process, so that a beacon that is replaced does not ask again.
var disks = &diskProber{statfs: sys.Statfs}

// A diskProber measures file systems without hanging on a dead one. Nothing can
// interrupt statfs, so each call has a goroutine that nobody joins, and a mount
// has at most one at a time.
type diskProber struct {
	statfs  func(string, *sys.Statfs_t) error
	pending sync.Map // a *diskProbe for each mount that has yet to answer
}

type diskProbe struct {
	deadline time.Time
	done     chan struct{}
	fs       sys.Statfs_t
	err      error
}

// usage counts as df does, without the blocks that are kept for root. It is not ok
// for a mount that is closed even to root, such as a user's FUSE, and fails for one that hangs.
func (d *diskProber) usage(ctx context.Context, mount string) (percentUsed float64, ok bool, err error) {
	if err := ctx.Err(); err != nil {
		return 0, false, err
	}
	found, asked := d.pending.LoadOrStore(mount, &diskProbe{deadline: time.Now().Add(mountPatience), done: make(chan struct{})})
	p := found.(*diskProbe)
	if !asked {
		go func() {
			defer close(p.done)
			defer d.pending.Delete(mount)
			p.err = d.statfs(mount, &p.fs)
		}()
	}
	select {
	case <-p.done:
		used := float64(p.fs.Blocks - p.fs.Bfree)
		return percent(used, used+float64(p.fs.Bavail)), p.err == nil, nil
	case <-time.After(time.Until(p.deadline)):
		return 0, false, fmt.Errorf("the file system at %s has not answered within %v", mount, mountPatience)
	case <-ctx.Done():
		return 0, false, ctx.Err()
	}
}
