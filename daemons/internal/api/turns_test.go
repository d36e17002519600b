package api

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// slowing is a set of connections to a master that keeps guesses waiting.
type slowing chan struct{}

func (conns slowing) Request(ctx context.Context, payload []byte) ([]byte, error) {
	select {
	case conns <- struct{}{}:
		defer func() { <-conns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if bytes.Contains(payload, []byte("guess")) {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return pack.Encode(value.NewMap("token", "abc"))
}

func TestGuessesAtOneAccountLeaveConnectionsForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conns := make(slowing, masterConnections)
		b := &backend{cfg: &config.API{Master: &config.Master{}}, log: slog.New(slog.DiscardHandler), passwords: conns}
		b.cfg.NetapiEnableClients = []string{"wheel"}
		ctx, hangUp := context.WithCancel(t.Context())
		var guessers sync.WaitGroup
		for range masterConnections {
			guessers.Go(func() { _, _ = b.Login(ctx, value.NewMap("username", "bob", "password", "guess")) })
			guessers.Go(func() {
				_, _ = b.Run(ctx, value.NewMap("client", "wheel", "fun", "f", "eauth", "pam", "username", "BOB ", "password", "guess"))
			})
		}
		synctest.Wait()
		if len(conns) != accountConnections {
			t.Errorf("one account holds %d connections", len(conns))
		} else if _, err := b.Login(ctx, value.NewMap("username", "ann", "password", "right")); err != nil {
			t.Error(err)
		}
		hangUp()
		guessers.Wait()
		if len(b.turns.accounts) != 0 {
			t.Errorf("%d accounts are remembered", len(b.turns.accounts))
		}
	})
}
