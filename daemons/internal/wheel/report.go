package wheel

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/framing/value"
)

// local is the heading of the master's own key files.
const local = "local"

// reportOrder is the order of the states in Salt's results.
var reportOrder = []pki.State{pki.Pending, pki.Rejected, pki.Accepted, pki.Denied}

// statusPrefixes holds the shortest word for each state.
var statusPrefixes = map[string]pki.State{"acc": pki.Accepted, "pre": pki.Pending, "un": pki.Pending, "rej": pki.Rejected, "den": pki.Denied}

// ParseStatus returns the states that a word such as "accepted" or "all" names.
func ParseStatus(word string) ([]pki.State, error) {
	if strings.HasPrefix(word, "all") {
		return slices.Clone(reportOrder), nil
	}
	for prefix, state := range statusPrefixes {
		if strings.HasPrefix(word, prefix) {
			return []pki.State{state}, nil
		}
	}
	return nil, fmt.Errorf("%.40q is none of accepted, unaccepted, rejected, denied and all", word)
}

// Report returns a selection as results show it.
func Report(keys pki.Selection) *value.Map {
	report := value.NewMap()
	for _, state := range reportOrder {
		if ids := keys[state]; len(ids) > 0 {
			report.Set(string(state), ids)
		}
	}
	return report
}

// Match returns the keys whose ids match any of the globs.
func (k *Keys) Match(globs []string) (pki.Selection, error) {
	return k.Roster.Keys.Select(func(id string) bool { return pki.MatchesAny(globs, id) })
}

// List returns the ids in each of the states, empty ones included.
func (k *Keys) List(states []pki.State) (*value.Map, error) {
	report := value.NewMap()
	for _, state := range states {
		ids, err := k.Roster.Keys.List(state)
		if err != nil {
			return nil, err
		}
		report.Set(string(state), ids)
	}
	return report, nil
}

// Print returns the text of each matching minion key.
func (k *Keys) Print(globs []string) (*value.Map, error) {
	return k.describe(globs, func(pem string) string { return pem })
}

// Finger returns the fingerprint of each matching key, the master's own
// included. An empty hashType means the hash_type setting.
func (k *Keys) Finger(globs []string, hashType string) (*value.Map, error) {
	hash, err := crypt.Hash(cmp.Or(hashType, k.Config.HashType))
	if err != nil {
		return nil, err
	}
	report, err := k.describe(globs, func(pem string) string { return crypt.Fingerprint(hash, pem) })
	if err != nil {
		return nil, err
	}
	names, err := k.localNames()
	if err != nil {
		return nil, err
	}
	own := value.NewMap()
	for _, name := range names {
		if !pki.MatchesAny(globs, name) {
			continue
		}
		pem, err := os.ReadFile(filepath.Join(k.Config.PKIDir, name))
		if err != nil {
			return nil, err
		}
		own.Set(name, crypt.Fingerprint(hash, string(pem)))
	}
	if own.Len() > 0 {
		report.Set(local, own)
	}
	return report, nil
}

func (k *Keys) describe(globs []string, show func(pem string) string) (*value.Map, error) {
	keys, err := k.Match(globs)
	if err != nil {
		return nil, err
	}
	report := value.NewMap()
	for _, state := range reportOrder {
		shown := value.MakeMap(len(keys[state]))
		for _, id := range keys[state] {
			switch pem, err := k.Roster.Keys.Read(state, id); {
			case err == nil:
				shown.Set(id, show(pem))
			case !errors.Is(err, fs.ErrNotExist):
				return nil, err
			}
		}
		if shown.Len() > 0 {
			report.Set(string(state), shown)
		}
	}
	return report, nil
}

// localNames lists the master's own key files. Links count, as master.pub may be one.
func (k *Keys) localNames() ([]string, error) {
	entries, err := os.ReadDir(k.Config.PKIDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := []string{}
	for _, e := range entries {
		if ext := filepath.Ext(e.Name()); ext != ".pem" && ext != ".pub" {
			continue
		}
		if info, err := os.Stat(filepath.Join(k.Config.PKIDir, e.Name())); err == nil && info.Mode().IsRegular() {
			names = append(names, e.Name())
		}
	}
	return names, nil
}
