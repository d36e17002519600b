package site

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/brine/brine/framing/value"
)

const (
	// fileLists is about how often a Python minion lists the files in one run.
	fileLists = 20
	// A run reports one state for each file, and one for its certificate.
	statesInRun  = 3*roles + 3 + 1
	mineFunction = "network.ip_addrs"
)

// paths is every file that the master serves, in order.
var paths = slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(gitFiles)), rootFile)))

// apply makes the requests of a Python minion's state.apply, in their order.
func (m *minion) apply(ctx context.Context) (*value.Map, error) {
	m.applying.Lock()
	defer m.applying.Unlock()
	m.runs++
	var pillarRevision int64
	states := value.NewMap()
	report := func(kind, name string, changes *value.Map) {
		states.Set(fmt.Sprintf("%s_|-%s_|-%[2]s_|-managed", kind, name), value.NewMap("name", name, "result", true,
			"changes", changes, "comment", name+" is in the correct state", "__run_num__", states.Len(), "__id__", name))
	}
	manage := func(path string) error {
		old := m.cache[path]
		err := m.fetch(ctx, path)
		changes := value.NewMap()
		if m.cache[path] != old {
			changes.Set("diff", fmt.Sprintf("-%.500s\n+%.500s", old, m.cache[path]))
		}
		report("file", path, changes)
		return err
	}

	if err := m.ask(ctx, "_master_opts", value.NewMap(), fields(func(opts *value.Map) bool {
		return opts.Map("file_roots").Has("base") && opts.Has("state_top")
	})); err != nil {
		return nil, err
	}
	if err := m.ask(ctx, "_pillar", value.NewMap("grains", m.grains(), "saltenv", nil, "pillarenv", nil,
		"pillar_override", value.NewMap(), "extra_minion_data", value.NewMap(), "ver", "2"), fields(func(pillar *value.Map) bool {
		pillarRevision = pillar.Int("revision")
		return m.plausible(pillarRevision) && !pillar.Has("_errors") && pillar.Text("password") == password &&
			pillar.Text("host") == m.id+".example.com" && pillar.Map("users").Len() == pillarUsers
	})); err != nil {
		return nil, err
	}
	if err := m.ask(ctx, "_file_envs", value.NewMap(), equals([]string{"base"})); err != nil {
		return nil, err
	}
	if err := manage("top.sls"); err != nil {
		return nil, err
	}
	if err := m.ask(ctx, "_master_tops", value.NewMap("opts", value.NewMap("id", m.id, "grains", m.grains())), equals(value.NewMap())); err != nil {
		return nil, err
	}
	for range fileLists {
		if err := m.ask(ctx, "_file_list", value.NewMap("saltenv", "base", "prefix", ""), equals(paths)); err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		if path == "top.sls" {
			continue
		}
		if err := manage(path); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(m.sendMine(ctx), m.readMine(ctx), m.renewCertificate(ctx)); err != nil {
		return nil, err
	}
	report("x509", m.id+".crt", value.NewMap("replaced", true))
	m.applied.Store(min(pillarRevision, revisionOf(m.cache["top.sls"])))
	return states, nil
}

// plausible reports whether a revision exists, and is no step back.
func (m *minion) plausible(revision int64) bool {
	return revision >= max(1, m.applied.Load()) && revision <= m.site.revision.Load()
}

// grains are about as many as a real minion's.
func (m *minion) grains() *value.Map {
	grains := value.NewMap("id", m.id, "os", "Debian", "kernel", "Linux")
	for n := range 80 {
		grains.Set(fmt.Sprint("grain", n), "the value of a grain of "+m.id)
	}
	return grains
}

// fetch brings a file into the cache, unless its hash says that it is there.
// A commit may land between two requests, and then the file is fetched again.
func (m *minion) fetch(ctx context.Context, path string) error {
	for range 4 {
		var sum string
		err := m.ask(ctx, "_file_hash", value.NewMap("path", path, "saltenv", "base"), fields(func(hash *value.Map) bool {
			sum = hash.Text("hsum")
			return hash.Text("hash_type") == "sha256"
		}))
		if err != nil {
			return err
		}
		if content, ok := m.cache[path]; ok && sum == fmt.Sprintf("%x", sha256.Sum256([]byte(content))) {
			return m.checkFile(path, content)
		}
		if m.cache[path], err = m.download(ctx, path); err != nil {
			return err
		}
	}
	return fmt.Errorf("%s does not match its hash", path)
}

func (m *minion) download(ctx context.Context, path string) (string, error) {
	err := m.ask(ctx, "_file_find", value.NewMap("path", path, "saltenv", "base"), fields(func(found *value.Map) bool {
		return found.Text("rel") == path
	}))
	var content []byte
	for more := true; more && err == nil; {
		err = m.ask(ctx, "_serve_file", value.NewMap("path", path, "saltenv", "base", "loc", len(content)), fields(func(chunk *value.Map) bool {
			content, more = append(content, chunk.Bytes("data")...), len(chunk.Bytes("data")) > 0
			return chunk.Text("dest") == path && len(content) < 2*len(bundle)
		}))
	}
	return string(content), err
}

// checkFile compares a file with what was committed.
func (m *minion) checkFile(path, content string) error {
	want, revision := motd, revisionOf(content)
	if path != rootFile {
		want = gitFiles[path].at(revision)
	}
	if content != want || revision != 0 && !m.plausible(revision) {
		return fmt.Errorf("%s is stale or was never committed: %.100q", path, content)
	}
	return nil
}

func (m *minion) sendMine(ctx context.Context) error {
	entry := value.NewMap("host", m.id, "run", m.runs)
	return m.ask(ctx, "_mine", value.NewMap("data", value.NewMap(mineFunction, entry), "clear", false), equals(true))
}

func (m *minion) readMine(ctx context.Context) error {
	return m.ask(ctx, "_mine_get", value.NewMap("tgt", "*", "tgt_type", "glob", "fun", mineFunction), fields(func(mine *value.Map) bool {
		wrong := func(id string) bool { return mine.Map(id).Text("host") != id }
		return mine.Len() == minions && !slices.ContainsFunc(m.site.jobs.Minions, wrong) && mine.Map(m.id).Int("run") == m.runs
	}))
}
