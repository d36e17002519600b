package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/framing/pack"
)

const plantedPrefix = "expired"

// tokenFiles are in Python Salt's cache. They wait in a folder beside it, since
// that master may sweep as soon as it starts.
type tokenFiles struct{ dir, aside string }

func plantTokenFiles(ctx context.Context, m *fleet.Master, n int) (Tokens, error) {
	t := tokenFiles{filepath.Join(m.CacheDir, "tokens"), filepath.Join(m.CacheDir, "planted")}
	stored, err := os.ReadDir(t.dir)
	if len(stored) == 0 {
		return nil, errors.Join(errors.New("the master has stored no token"), err)
	}
	name := stored[0].Name()
	content, err := expiredCopy(filepath.Join(t.dir, name))
	if err == nil {
		err = os.Mkdir(t.aside, 0o700)
	}
	for i := 0; i < n && err == nil; i++ {
		path := filepath.Join(t.aside, fmt.Sprint(plantedPrefix, i, filepath.Ext(name)))
		err = errors.Join(ctx.Err(), os.WriteFile(path, content, 0o600))
	}
	return t, err
}

func expiredCopy(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	token, err := pack.AsMap(pack.Decode(content, pack.Limits{}))
	if err != nil {
		return nil, err
	}
	const longAgo = 1.0
	if token.Has("_expires") { // 3008 wraps it
		token.Set("_expires", longAgo)
		token.Map("data").Set("expire", longAgo)
	} else {
		token.Set("expire", longAgo)
	}
	return pack.Encode(token)
}

// Expose ends every session until then.
func (t tokenFiles) Expose() error {
	return errors.Join(os.RemoveAll(t.dir), os.Rename(t.aside, t.dir))
}

func (t tokenFiles) Left(context.Context) (n int, err error) {
	stored, err := os.ReadDir(t.dir)
	for _, entry := range stored {
		if strings.HasPrefix(entry.Name(), plantedPrefix) {
			n++
		}
	}
	return n, err
}

func (t tokenFiles) Close() {}
