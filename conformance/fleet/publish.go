package fleet

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/value"
)

// Job is a published job, and the minions that the master expects to run it.
type Job struct {
	JID     string
	Minions []string
}

// ReturnTag returns the tag of a minion's return.
func (j Job) ReturnTag(id string) string { return "salt/job/" + j.JID + "/ret/" + id }

// Publish publishes a job as the master's own user, over a client of its request
// port. With no jid, the master makes one.
func (m *Master) Publish(ctx context.Context, conn *transport.Client, jid, targetType string, target, fun any, args []any) (Job, error) {
	me, err := user.Current()
	if err != nil {
		return Job{}, err
	}
	key, err := os.ReadFile(filepath.Join(m.CacheDir, "."+me.Username+"_key"))
	if err != nil {
		return Job{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	reply, err := channel.CallClear(ctx, conn, value.NewMap("cmd", "publish", "tgt", target, "tgt_type", targetType,
		"fun", fun, "arg", value.NewList(args...), "key", string(key), "user", me.Username, "ret", "", "jid", jid))
	if err != nil {
		return Job{}, err
	}
	answer, _ := reply.(*value.Map)
	load := answer.Map("load")
	if load.Text("jid") == "" {
		return Job{}, fmt.Errorf("the master did not publish %v to %v: %v", fun, target, reply)
	}
	return Job{JID: load.Text("jid"), Minions: slices.Sorted(slices.Values(load.Strings("minions")))}, nil
}
