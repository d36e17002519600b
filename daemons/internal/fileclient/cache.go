package fileclient

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/framing/value"
)

// maxRead bounds a file that is held whole in memory.
const maxRead = 64 << 20

// Info is what the server says of a file.
type Info struct {
	hostfile.Sum
	Mode int // its permission bits there, or hostfile.Keep if unknown
}

func (r Ref) load() *value.Map {
	path := r.Path
	if strings.Contains(path, "?") {
		path = "|" + path
	}
	return value.NewMap("saltenv", r.Saltenv, "path", path)
}

// Stat returns a file's hash and mode. A missing file gives fs.ErrNotExist.
func (c *Client) Stat(ctx context.Context, r Ref) (Info, error) {
	reply, err := c.ask(ctx, "_file_hash_and_stat", r.load())
	if err != nil {
		return Info{}, err
	}
	pair, _ := value.Items(reply)
	if len(pair) != 2 {
		return Info{}, refused("_file_hash_and_stat")
	}
	sum, _ := pair[0].(*value.Map)
	if sum.Text("hsum") == "" {
		return Info{}, fmt.Errorf("%s in saltenv '%s': %w", r, r.Saltenv, fs.ErrNotExist)
	}
	info := Info{hostfile.Sum{Type: sum.Text("hash_type"), Hex: sum.Text("hsum")}, hostfile.Keep}
	if stat, _ := value.Items(pair[1]); len(stat) > 0 {
		if mode, ok := stat[0].(int64); ok {
			info.Mode = int(mode & 0o7777)
		}
	}
	return info, nil
}

// Path returns where the copy of a file lies, or would.
func (c *Client) Path(r Ref) (string, error) {
	name := strings.TrimLeft(r.Path, "/")
	if !filepath.IsLocal(r.Saltenv) || !filepath.IsLocal(name) || filepath.Clean(name) == "." {
		return "", fmt.Errorf("%s in saltenv '%s' leads out of the file server: %w", r, r.Saltenv, fs.ErrNotExist)
	}
	return filepath.Join(c.cacheDir, "files", r.Saltenv, name), nil
}

// Cache returns the path of a copy of a file as the server has it now. A
// missing file gives fs.ErrNotExist.
func (c *Client) Cache(ctx context.Context, r Ref) (string, error) {
	path, err := c.Path(r)
	if err != nil {
		return "", err
	}
	for range 3 { // the file may be saved again while it is being sent
		var info Info
		if info, err = c.Stat(ctx, r); err != nil {
			break
		}
		if have, err := hostfile.Hash(ctx, path, info.Type); err == nil && have == info.Sum {
			Touch(path)
			return path, nil
		}
		if err = c.download(ctx, r, info.Sum, path); !errors.Is(err, errChanged) {
			break
		}
	}
	return path, err
}

// Read returns the content of a file as the server has it now.
func (c *Client) Read(ctx context.Context, r Ref) ([]byte, error) {
	path, err := c.Cache(ctx, r)
	if err != nil {
		return nil, err
	}
	return hostfile.Read(path, maxRead)
}

var errChanged = errors.New("it does not match the hash that the server gave")

func (c *Client) download(ctx context.Context, r Ref, want hostfile.Sum, path string) error {
	h, err := hostfile.NewHash(want.Type)
	if err != nil {
		return err
	}
	return c.store(path, false, func(w io.Writer) error {
		for loc := 0; ; {
			load := r.load()
			load.Set("loc", loc)
			reply, err := c.mapping(ctx, "_serve_file", load)
			if err != nil {
				return err
			}
			piece := reply.Bytes("data")
			if _, err := io.MultiWriter(w, h).Write(piece); err != nil {
				return err
			}
			if loc += len(piece); hex.EncodeToString(h.Sum(nil)) == want.Hex {
				return nil
			} else if len(piece) == 0 {
				return fmt.Errorf("%s: %w", r, errChanged)
			}
		}
	})
}
