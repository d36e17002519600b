package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
	"github.com/brine/brine/soak/internal/sim"
)

const (
	inFlight      = 8 // requests
	pillarEntries = 200
	servedFiles   = 16
	fileSize      = 64 << 10
)

var (
	returnsBench = bench{"returns", "simulated minions return 1 KiB each, which the master stores", requests(25*inFlight, returnCPU, sendReturns)}
	pillarBench  = bench{"pillar", "a Jinja pillar of 200 entries, with other grains each time", requests(inFlight, pillarCPU, askPillars)}
	filesBench   = bench{"files", "the hash and the content of a file of 64 KiB", requests(inFlight, fileCPU, fetchFiles)}
	signInsBench = bench{"sign-ins", "minions with accepted keys sign in", requests(25*inFlight, signInCPU, signInAgain)}

	returnCPU = newMeasure("Master's CPU for a return", seconds, beats(pythonSide, 10))
	pillarCPU = newMeasure("Master's CPU for a pillar", seconds, beats(pythonSide, 10))
	fileCPU   = newMeasure("Master's CPU for a file", seconds, beats(pythonSide, 8))
	signInCPU = newMeasure("Master's CPU for a sign-in", seconds, beats(pythonSide, 1.5))
)

// A counter is a master, with the simulated minions that send it requests.
type counter struct {
	options
	master  *fleet.Master
	meter   *meter
	ids     []string
	minions []*sim.Minion
}

// A requestRound returns the master's processor seconds for each of its requests.
type requestRound func(context.Context, counter) (float64, error)

// requests returns a bench in which so many minions, a multiple of inFlight, play rounds.
func requests(minions int, cpu *measure, round requestRound) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		var all []*sim.Minion
		defer func() {
			for _, m := range all {
				m.Close()
			}
		}()
		return r.compare(ctx, func(ctx context.Context, impl fleet.Impl) (_ side, err error) {
			c := counter{options: r.options, ids: sim.IDs("sim", minions)}
			if r.smoke {
				c.ids = c.ids[:inFlight]
			}
			if c.master, c.meter, err = r.startMaster(ctx, impl); err != nil {
				return side{}, err
			}
			if err := writePillar(c.master, pillarEntries, "rack"); err != nil {
				return side{}, err
			}
			for _, id := range c.ids {
				m, err := sim.NewMinion(c.master, id)
				if err != nil {
					return side{}, err
				}
				c.minions, all = append(c.minions, m), append(all, m)
			}
			if _, err := c.each(ctx, len(c.minions), c.signIn); err != nil {
				return side{}, err
			}
			return side{daemons: []*fleet.Daemon{c.master.Daemon}, round: func(ctx context.Context, take note) error {
				each, err := round(ctx, c)
				if err == nil {
					take(cpu, each)
				}
				return err
			}}, nil
		})
	}
}

// each has the minions take count steps in turn, and returns what one cost the master.
func (c counter) each(ctx context.Context, count int, step func(ctx context.Context, m *sim.Minion, i int) error) (float64, error) {
	_, cpu, err := c.meter.cost(ctx, func() error {
		return together(ctx, inFlight, count, func(ctx context.Context, _, i int) error {
			return step(ctx, c.minions[i%len(c.minions)], i)
		})
	})
	return cpu / float64(count), err
}

// signIn checks little, since the client verifies the reply's signatures and opens its keys.
func (c counter) signIn(ctx context.Context, m *sim.Minion, _ int) error {
	port, err := m.SignIn(ctx)
	if err == nil && port != c.master.PublishPort {
		err = fmt.Errorf("a sign-in named the publish port %d, not %d", port, c.master.PublishPort)
	}
	return err
}

func signInAgain(ctx context.Context, c counter) (float64, error) {
	return c.each(ctx, c.count(c.master.Impl(), 200, 400), c.signIn)
}

func sendReturns(ctx context.Context, c counter) (float64, error) {
	conn := dial(c.master)
	defer conn.Close()
	result := func(jid, id string) string { return strings.Repeat(jid+id, 1024/len(jid))[:1024] }
	jids := make([]string, c.count(c.master.Impl(), 1, 10))
	for i := range jids {
		job, err := c.master.Publish(ctx, conn, "", "list", strings.Join(c.ids, ","), "test.ping", nil)
		if err != nil {
			return 0, err
		}
		jids[i] = job.JID
	}
	cpu, err := c.each(ctx, len(jids)*len(c.ids), func(ctx context.Context, m *sim.Minion, i int) error {
		jid := jids[i/len(c.ids)]
		return m.Return(ctx, jid, "test.ping", nil, result(jid, m.ID))
	})
	if err != nil {
		return 0, err
	}
	for _, jid := range jids {
		var stored map[string]any
		if _, err := command(ctx, c.master, &stored, "salt-run", "jobs.lookup_jid", jid); err != nil {
			return 0, err
		}
		for _, id := range c.ids {
			if stored[id] != result(jid, id) {
				return 0, fmt.Errorf("the job cache holds %.100s as the return of %s for %s", fmt.Sprint(stored[id]), id, jid)
			}
		}
	}
	return cpu, nil
}

// dial returns a client of a master's request port. Follow it with Close.
func dial(m *fleet.Master) *transport.Client {
	return transport.NewClient(transport.ClientConfig{Kind: transport.Kind(m.Transport), Host: m.Host, Port: m.RetPort})
}

func askPillars(ctx context.Context, c counter) (float64, error) {
	return c.each(ctx, c.count(c.master.Impl(), 16, 160), func(ctx context.Context, m *sim.Minion, _ int) error {
		rack := "rack" + rand.Text()[:12]
		m.Grains.Set("rack", rack)
		pillar, err := m.Pillar(ctx)
		if err != nil {
			return err
		}
		return checkPillar(pillar.Len(), pillarEntries, rack, func(key, field string) any { return pillar.Map(key).Get(field) })
	})
}

// fetchFiles first changes one of the files, so that a stale answer would show.
func fetchFiles(ctx context.Context, c counter) (float64, error) {
	var contents [servedFiles][]byte
	var hashes [servedFiles]string
	for n := range servedFiles {
		path := filepath.Join(c.master.FileRoot, fmt.Sprint("file", n))
		content, err := os.ReadFile(path)
		if err != nil || n == 0 {
			content = make([]byte, fileSize)
			rand.Read(content)
			if err := os.WriteFile(path, content, 0o644); err != nil {
				return 0, err
			}
		}
		contents[n], hashes[n] = content, fmt.Sprintf("%x", sha256.Sum256(content))
	}
	return c.each(ctx, c.count(c.master.Impl(), 200, 1600), func(ctx context.Context, m *sim.Minion, i int) error {
		n := i % servedFiles
		hash, content, err := fetch(ctx, m, fmt.Sprint("file", n))
		if err == nil && (hash != hashes[n] || !bytes.Equal(content, contents[n])) {
			err = fmt.Errorf("file%d came with the hash %q for %s, or with other content (%d bytes)", n, hash, hashes[n], len(content))
		}
		return err
	})
}

// fetch asks as a minion does: for the hash, and then for pieces until one is empty.
func fetch(ctx context.Context, m *sim.Minion, path string) (hash string, content []byte, err error) {
	sum, err := pack.AsMap(m.Call(ctx, "_file_hash", value.NewMap("path", path, "saltenv", "base")))
	for err == nil && len(content) <= fileSize {
		var piece *value.Map
		piece, err = pack.AsMap(m.Call(ctx, "_serve_file", value.NewMap("path", path, "saltenv", "base", "loc", len(content))))
		if len(piece.Bytes("data")) == 0 {
			break
		}
		content = append(content, piece.Bytes("data")...)
	}
	return sum.Text("hsum"), content, err
}
