// Package fileclient gets the files of salt://, from a master or from the
// host's own file server, and keeps copies of them in cachedir.
package fileclient

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/brine/brine/framing/value"
)

// Ask sends one of the file server's commands.
type Ask func(ctx context.Context, cmd string, load *value.Map) (any, error)

// Client is safe for concurrent use, and holds nothing that needs closing.
type Client struct {
	ask      Ask
	cacheDir string

	limit      int64 // bytes of copies
	untilSweep atomic.Int64
	sweeping   sync.Mutex
}

// New returns a client of the file server that ask reaches.
func New(ask Ask, cacheDir string) *Client {
	return &Client{ask: ask, cacheDir: cacheDir, limit: maxCache}
}

// Envs returns the names of the environments.
func (c *Client) Envs(ctx context.Context) ([]string, error) {
	return c.names(ctx, "_file_envs", value.NewMap())
}

// Files returns the paths of an environment's files that begin with prefix.
func (c *Client) Files(ctx context.Context, saltenv, prefix string) ([]string, error) {
	return c.names(ctx, "_file_list", value.NewMap("saltenv", saltenv, "prefix", prefix))
}

// Dirs is Files for folders.
func (c *Client) Dirs(ctx context.Context, saltenv, prefix string) ([]string, error) {
	return c.names(ctx, "_dir_list", value.NewMap("saltenv", saltenv, "prefix", prefix))
}

// EmptyDirs is Files for empty folders.
func (c *Client) EmptyDirs(ctx context.Context, saltenv, prefix string) ([]string, error) {
	return c.names(ctx, "_file_list_emptydirs", value.NewMap("saltenv", saltenv, "prefix", prefix))
}

// Links returns the target of each symbolic link whose path begins with prefix.
func (c *Client) Links(ctx context.Context, saltenv, prefix string) (*value.Map, error) {
	return c.mapping(ctx, "_symlink_list", value.NewMap("saltenv", saltenv, "prefix", prefix))
}

// MasterOpts returns the server's say in how states are compiled.
func (c *Client) MasterOpts(ctx context.Context) (*value.Map, error) {
	return c.mapping(ctx, "_master_opts", value.NewMap())
}

func (c *Client) names(ctx context.Context, cmd string, load *value.Map) ([]string, error) {
	reply, err := c.ask(ctx, cmd, load)
	if err != nil {
		return nil, err
	}
	items, ok := value.Items(reply)
	if !ok {
		return nil, refused(cmd)
	}
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = value.Str(item)
	}
	return names, nil
}

func (c *Client) mapping(ctx context.Context, cmd string, load *value.Map) (*value.Map, error) {
	reply, err := c.ask(ctx, cmd, load)
	if err != nil {
		return nil, err
	}
	m, ok := reply.(*value.Map)
	if !ok {
		return nil, refused(cmd)
	}
	return m, nil
}

func refused(cmd string) error {
	return fmt.Errorf("the file server could not answer %s; the master's log says why", cmd)
}
