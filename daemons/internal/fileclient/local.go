package fileclient

import (
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/fileserver"
	"github.com/brine/brine/framing/value"
)

// Of returns a client of a file server that this process already has.
func Of(server *fileserver.Server, cacheDir string) *Client {
	commands := server.Commands()
	return New(func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		return commands[cmd](ctx, load)
	}, cacheDir)
}

// Local returns a client of a file server of its own. Git remotes are fetched
// when a file is wanted, unless that was done within gitfs_update_interval.
func Local(common *config.Common, cfg *config.FileServer, log *slog.Logger) (*Client, error) {
	server, err := fileserver.New(common, cfg, filepath.Join(common.CacheDir, "brine"), log)
	if err != nil {
		return nil, err
	}
	c := Of(server, common.CacheDir)
	if server.Git == nil {
		return c, nil
	}
	serve := c.ask
	fetched := make(chan time.Time, 1) // whoever has taken the time is the one who fetches
	fetched <- time.Time{}
	c.ask = func(ctx context.Context, cmd string, load *value.Map) (any, error) {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case last := <-fetched:
			if time.Since(last) >= cfg.GitfsUpdateInterval {
				if _, err := server.Git.Update(ctx, server.Git.Mirrors()); err != nil {
					log.Error("Cannot fetch a gitfs remote", "error", err)
				}
				if ctx.Err() == nil {
					last = time.Now()
				}
			}
			fetched <- last
		}
		return serve(ctx, cmd, load)
	}
	return c, nil
}
