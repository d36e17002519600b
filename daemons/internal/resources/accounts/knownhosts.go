package accounts

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// hostKey is a line of known_hosts.
type hostKey struct{ hosts, enc, key string }

func (h hostKey) String() string { return h.hosts + " " + h.enc + " " + h.key }

// parseHostKey passes over comments, and the lines that revoke a key or name an authority.
func parseHostKey(line string) (hostKey, bool) {
	f := strings.Fields(line)
	if len(f) < 3 || f[0][0] == '#' || f[0][0] == '@' {
		return hostKey{}, false
	}
	return hostKey{f[0], f[1], f[2]}, true
}

const hashedHost = "|1|"

func hashHost(host string, salt []byte) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(strings.ToLower(host)))
	return hashedHost + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// names reports whether the line is for any of the hosts, which have commas between them.
func (h hostKey) names(hosts string) bool {
	return slices.ContainsFunc(strings.Split(hosts, ","), h.matches)
}

// matches decides as ssh does.
func (h hostKey) matches(host string) bool {
	if rest, ok := strings.CutPrefix(h.hosts, hashedHost); ok {
		encoded, _, _ := strings.Cut(rest, "|")
		salt, err := base64.StdEncoding.DecodeString(encoded)
		return err == nil && hashHost(host, salt) == h.hosts
	}
	found := false
	for pattern := range strings.SplitSeq(strings.ToLower(h.hosts), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if ok, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), strings.ToLower(host)); ok {
			if negated {
				return false
			}
			found = true
		}
	}
	return found
}

// hostKeysIn returns the sound keys in text for which keep is true.
func hostKeysIn(text string, keep func(hostKey) bool) []hostKey {
	var keys []hostKey
	for line := range strings.Lines(text) {
		if h, ok := parseHostKey(line); ok && validKey(h.key) && keep(h) {
			keys = append(keys, h)
		}
	}
	return keys
}

// withoutHost drops a host's keys of one type, or with no enc of any. It
// reports each line as ssh-keygen does.
func withoutHost(text, host, enc string) (rest, report string) {
	var kept, found strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		number++
		if h, ok := parseHostKey(line); ok && h.names(host) && (enc == "" || h.enc == enc) {
			fmt.Fprintf(&found, "# Host %s found: line %d\n", host, number)
		} else {
			kept.WriteString(line)
		}
	}
	return kept.String(), found.String()
}

// hashHosts hides every name that is not a pattern, giving each a line of its own.
func hashHosts(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		h, ok := parseHostKey(line)
		if !ok || strings.HasPrefix(h.hosts, hashedHost) || strings.ContainsAny(h.hosts, "*?!") {
			b.WriteString(line)
			continue
		}
		_, rest := cutField(strings.TrimSpace(line))
		for host := range strings.SplitSeq(h.hosts, ",") {
			salt := make([]byte, sha1.Size)
			rand.Read(salt)
			b.WriteString(hashHost(host, salt) + " " + rest + "\n")
		}
	}
	return b.String()
}

// describeHostKeys returns None for no keys.
func describeHostKeys(keys []hostKey, hashType string) (any, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	list := value.NewList()
	for _, h := range keys {
		sum, err := fingerprint(h.key, hashType)
		if err != nil {
			return nil, err
		}
		list.Append(value.NewMap("hostname", h.hosts, "key", h.key, "enc", h.enc, "fingerprint", sum))
	}
	return list, nil
}
