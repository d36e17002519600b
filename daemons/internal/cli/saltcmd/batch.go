package saltcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

// runBatches prints each return of a batch run as it arrives.
func (c *command) runBatches(ctx context.Context, r client.Request) (code int, err error) {
	ran, err := c.inBatches(ctx, r, c.stdout, func(ret client.Return) error {
		if ret.Load == nil {
			code = max(code, daemon.ExitFailure)
			fmt.Fprintf(c.stdout, "Minion '%s' failed to respond to job sent\n", ret.Minion)
			return nil
		}
		if retcode := ret.Retcode(); retcode != 0 {
			code = max(code, min(retcode, 255), daemon.ExitFailure)
		}
		shown := value.NewMap("retcode", ret.Load.Get("retcode"), "jid", c.jid, ret.Minion, ret.Load.Get("return"))
		return c.printer.Print(shown, ret.Load.Text("out"), 0)
	})
	if err == nil && !ran {
		fmt.Fprintln(c.stderr, "ERROR: No return received")
		return exitNoReturn, nil
	}
	return code, err
}

// runStatic prints all returns as one map. As in Salt, its exit code says only
// whether there were any.
func (c *command) runStatic(ctx context.Context, r client.Request) (int, error) {
	all := value.NewMap()
	keep := func(ret client.Return) error {
		if ret.Load == nil {
			c.log.Warn("Minion did not return: " + ret.Minion)
		} else {
			all.Set(ret.Minion, ret.Load.Get("return"))
		}
		return nil
	}
	var err error
	if c.batch.Given() {
		_, err = c.inBatches(ctx, r, io.Discard, keep)
	} else {
		err = c.atOnce(ctx, r, keep)
	}
	if err != nil {
		return 0, err
	}
	if fun, _ := r.Fun.(string); strings.HasPrefix(fun, "state.") {
		return c.printWhole(all, "highstate")
	}
	return c.printWhole(all, "")
}

func (c *command) atOnce(ctx context.Context, r client.Request, take func(client.Return) error) error {
	job, err := c.start(ctx, r)
	if err != nil {
		return err
	}
	defer job.Close()
	for ret, err := range job.Returns(ctx) {
		if err == nil {
			err = take(ret)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inBatches runs a job on the minions that answer a ping, a few at a time and
// all under one id. It reports whether there were any.
func (c *command) inBatches(ctx context.Context, r client.Request, notes io.Writer, take func(client.Return) error) (bool, error) {
	var queue []string
	err := c.atOnce(ctx, client.Request{Target: r.Target, Fun: "test.ping", Timeout: r.Timeout}, func(ret client.Return) error {
		if ret.Load == nil {
			fmt.Fprintf(notes, "Minion %s did not respond. No job will be sent.\n", ret.Minion)
		} else {
			queue = append(queue, ret.Minion)
		}
		return nil
	})
	if c.jid = ""; err != nil || len(queue) == 0 {
		return false, err
	}
	slices.Sort(queue)
	b := &client.Batch{
		Start: c.start, Request: r, Queue: queue, Size: c.batch.Of(len(queue)), Rest: client.Seconds(c.batchWait),
		Sending: func(next []string) { fmt.Fprintf(notes, "\nExecuting run on %s\n\n", value.Repr(value.Of(next))) },
	}
	defer b.Close()
	return true, c.drive(ctx, b, take)
}

func (c *command) drive(ctx context.Context, b *client.Batch, take func(client.Return) error) (err error) {
	var returns []client.Return
	for {
		halt := (c.failhard || c.cfg.Opts.Bool("failhard")) && slices.ContainsFunc(returns, client.Return.Failed)
		if err == nil && !halt {
			err = b.Fill(ctx)
		}
		for _, ret := range returns {
			err = errors.Join(err, take(ret))
		}
		if halt {
			c.log.Error("Batch run stopped due to failhard")
		}
		if err != nil && len(b.Queue) > 0 {
			fmt.Fprintln(c.stderr, "Minions still to run:", strings.Join(b.Queue, " "))
		}
		if err != nil || halt || b.Done() {
			return err
		}
		returns, err = b.Collect(ctx)
	}
}
