package fileclient

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
)

// maxName is the longest name that file systems take.
const maxName = 255

// ExternalPath returns where the copy of a web server's file lies, or would.
func (c *Client) ExternalPath(u *url.URL, saltenv string) (string, error) {
	host, name := strings.ReplaceAll(u.Host, ":", ""), u.EscapedPath()
	if u.RawQuery != "" {
		name += "-" + u.RawQuery
	}
	if local := strings.TrimLeft(name, "/"); len(name) > maxName || !filepath.IsLocal(local) || filepath.Clean(local) == "." {
		sum := sha256.Sum256([]byte(name))
		name = hex.EncodeToString(sum[:])
	}
	if !filepath.IsLocal(saltenv) || !filepath.IsLocal(host) {
		return "", fmt.Errorf("the host '%s' in saltenv '%s' leads out of the cache", u.Host, saltenv)
	}
	return filepath.Join(c.cacheDir, "extrn_files", saltenv, host, name), nil
}

// Mismatch says that a file's hash is not the one that was asked for.
type Mismatch struct{ Want, Got hostfile.Sum }

func (m *Mismatch) Error() string {
	return fmt.Sprintf("its %s checksum is %s, not %s", m.Got.Type, m.Got.Hex, m.Want.Hex)
}

// Store makes what fill writes the copy at path. Unless want is empty, content
// with another hash is dropped with a *Mismatch.
func (c *Client) Store(path string, want hostfile.Sum, fill func(io.Writer) error) error {
	if want.Hex == "" {
		return c.store(path, true, fill) // nothing could tell later that a crash had cut it short
	}
	h, err := hostfile.NewHash(want.Type)
	if err != nil {
		return err
	}
	return c.store(path, false, func(w io.Writer) error {
		if err := fill(io.MultiWriter(w, h)); err != nil {
			return err
		}
		if got := hex.EncodeToString(h.Sum(nil)); !strings.EqualFold(got, want.Hex) {
			return &Mismatch{want, hostfile.Sum{Type: want.Type, Hex: got}}
		}
		return nil
	})
}
