package transport

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// dial resolves the host and returns the first connection that open makes.
func dial[T any](ctx context.Context, cfg *ClientConfig, open func(context.Context, netip.AddrPort) (T, error)) (none T, _ error) {
	addrs, err := cfg.resolve(ctx)
	if err != nil {
		return none, fmt.Errorf("resolving %s: %w", cfg.Host, err)
	}
	var failures []error
	for _, addr := range addrs {
		target := netip.AddrPortFrom(addr.Unmap(), uint16(cfg.Port))
		attempt, cancel := context.WithTimeout(ctx, cfg.ConnectTimeout)
		conn, err := open(attempt, target)
		cancel()
		switch {
		case err == nil:
			return conn, nil
		case ctx.Err() != nil:
			return none, fmt.Errorf("connecting to %s: %w", target, ctx.Err())
		case errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("no answer in %s", cfg.ConnectTimeout)
		}
		failures = append(failures, fmt.Errorf("connecting to %s: %w", target, err))
	}
	return none, errors.Join(failures...)
}

func (c *ClientConfig) resolve(ctx context.Context) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(strings.Trim(c.Host, "[]")); err == nil {
		return []netip.Addr{addr}, nil
	}
	addrs, err := c.Resolver(ctx, c.Host)
	if err == nil && len(addrs) == 0 {
		err = errors.New("the name has no address")
	}
	return addrs, err
}
