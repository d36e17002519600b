package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"sync"
	"sync/atomic"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/pack"
)

const (
	childMode = "simulated-minions"
	// startingAtOnce is how many of a process's minions make their first
	// connection at a time, since the hosts of a fleet do not boot in step.
	startingAtOnce = 8
)

// orders is what a child reads from its standard input.
type orders struct {
	Master  address
	IDs     []string
	Keys    [len(keyRing{})][]byte // PEM
	Control string                 // the socket on which its parent listens
}

// Main runs the simulated minions and exits, if [Start] started this process.
// A program that calls Start must call it first, in main or TestMain.
func Main() {
	if len(os.Args) != 2 || os.Args[1] != childMode {
		return
	}
	if err := runCrew(os.Stdin); err != nil {
		fmt.Fprintln(os.Stderr, "simulated minions:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// A crew is the minions of one process.
type crew struct {
	members []*member
	cut     atomic.Bool

	mu        sync.Mutex
	masterKey *crypt.PublicKey
	verified  [8][]byte // the last publishes whose signatures were good
	next      int
}

// runCrew returns when the parent hangs up.
func runCrew(input io.Reader) error {
	var o orders
	err := json.NewDecoder(input).Decode(&o)
	var keys keyRing
	for i := 0; i < len(keys) && err == nil; i++ {
		keys[i], err = crypt.ParsePrivateKey(o.Keys[i])
	}
	if err != nil {
		return err
	}
	c := new(crew)
	for _, id := range o.IDs {
		m, err := newMinion(&line{at: o.Master, cut: &c.cut}, id, keys, channel.Trust{Pin: c.pin})
		if err != nil {
			return err
		}
		c.members = append(c.members, &member{Minion: m, crew: c})
	}
	server := rpc.NewServer()
	if err := server.RegisterName("crew", c); err != nil {
		return err
	}
	parent, err := net.Dial("unix", o.Control)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		starting := make(chan struct{}, startingAtOnce)
		for _, m := range c.members {
			starting <- struct{}{}
			running.Go(func() { m.run(ctx, func() { <-starting }) })
		}
	})
	server.ServeConn(parent)
	stop()
	running.Wait()
	return nil
}

func (c *crew) pin(key *crypt.PublicKey) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.masterKey != nil && !key.Equal(c.masterKey) {
		return errors.New("another minion was given a different one")
	}
	c.masterKey = key
	return nil
}

// verify checks the signature of a publish, once for all who get it.
func (c *crew) verify(payload pack.Raw) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, good := range c.verified {
		if bytes.Equal(good, payload) {
			return nil
		}
	}
	scheme, _ := payload.Field("sig_algo").Bytes()
	load, _ := payload.Field("load").Bytes()
	sig, _ := payload.Field("sig").Bytes()
	if err := c.masterKey.Verify(crypt.Signing(scheme), load, sig); err != nil {
		return fmt.Errorf("the signature of a publish: %w", err)
	}
	c.verified[c.next] = payload
	c.next = (c.next + 1) % len(c.verified)
	return nil
}

// Counts serves [Fleet.Counts].
func (c *crew) Counts(_ bool, reply *map[string]Counts) error {
	*reply = make(map[string]Counts, len(c.members))
	for _, m := range c.members {
		m.count(func(counts *Counts) {
			counts.GivenUp, counts.SignIns = int(m.line.givenUp.Load()), int(m.line.signIns.Load())
			(*reply)[m.ID] = *counts
		})
	}
	return nil
}

// Cut serves [Fleet.Cut].
func (c *crew) Cut(bool, *bool) error {
	c.cut.Store(true)
	return nil
}
