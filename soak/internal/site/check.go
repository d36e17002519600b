package site

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

// A host is a minion, and what its last run left in its folder.
type host struct {
	*fleet.Minion
	site      *Site
	sums      map[string][sha256.Size]byte // by path
	revisions map[string]int64             // of the moving files
	applied   atomic.Int64                 // the oldest of those
}

func (h *host) path(name string) string { return filepath.Join(h.Dir, "managed", name) }

// check judges a run by its return and by every file. A state must report
// changes exactly if its file has changed.
func (h *host) check(ret any) error {
	changes, err := load.Changes(ret, len(gitFiles)+commonCount)
	if err != nil {
		return err
	}
	delete(changes, "mine") // it has no file, and shows in peers
	for name, change := range changes {
		content, err := os.ReadFile(h.path(name))
		if err != nil {
			return err
		}
		sum := sha256.Sum256(content)
		changed := sum != h.sums[name]
		if h.sums[name] = sum; changed != (len(change) > 0) {
			return fmt.Errorf("%s: changed is %t, and the state reports %.200s", name, changed, fmt.Sprint(change))
		}
		if err := h.checkContent(name, string(content), changed); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	h.applied.Store(slices.Min(slices.Collect(maps.Values(h.revisions))))
	return nil
}

func (h *host) checkContent(name, content string, changed bool) error {
	switch name {
	case "motd":
		return h.checkCommitted(name, content, file{body: motd})
	case "settings":
		return h.checkCommitted(name, content, settingsOf(h.ID))
	case "peers":
		return h.checkPeers(content)
	case "key", "certificate":
		if want := name == "certificate" || h.site.runs == 1; changed != want {
			return fmt.Errorf("in run %d, changed is %t", h.site.runs, changed)
		}
		return h.checkCertificate()
	}
	return h.checkCommitted(name, content, gitFiles[name])
}

// checkCommitted wants a file as it was in some commit, and no step back.
func (h *host) checkCommitted(name, content string, f file) error {
	revision := revisionOf(content)
	if content != f.at(revision) || revision < h.revisions[name] || revision > h.site.revision.Load() {
		return fmt.Errorf("it is stale or was never committed: %.100q", content)
	}
	if f.moving {
		h.revisions[name] = revision
	}
	return nil
}

// checkPeers wants this run's mine entry of the minion itself, and this or the
// last one's of each other.
func (h *host) checkPeers(content string) error {
	lines, run := strings.Split(content, "\n"), h.site.runs
	for i, id := range h.site.jobs.Minions {
		if i >= len(lines) || lines[i] != fmt.Sprint(id, " ", run) && (id == h.ID || lines[i] != fmt.Sprint(id, " ", run-1)) {
			return fmt.Errorf("in run %d the mine gave %q", run, content)
		}
	}
	return nil
}

// checkCertificate wants the authority's signature over the minion's id and key.
func (h *host) checkCertificate() error {
	pair, err := tls.LoadX509KeyPair(h.path("certificate"), h.path("key"))
	if err != nil {
		return err
	}
	if name := pair.Leaf.Subject.CommonName; name != h.ID {
		return fmt.Errorf("the certificate is for %q", name)
	}
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: h.site.authority})
	return err
}
