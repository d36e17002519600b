package scope

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/brine/brine/core/leakcheck"
)

func TestMain(m *testing.M) { leakcheck.Main(m) }

func TestPartsEndLastFirst(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := New(ctx)
	var order []string
	part := func(name string) {
		s.Go(name, func(ctx context.Context) error {
			<-ctx.Done()
			order = append(order, name)
			return ctx.Err()
		})
	}
	part("first")
	s.Defer(func() { order = append(order, "second") })
	part("third")
	cancel()
	s.Wait()
	if err := s.Close(); err != nil || !slices.Equal(order, []string{"third", "second", "first"}) {
		t.Errorf("%v, %v", order, err)
	}
}

func TestAFailingPartEndsTheScope(t *testing.T) {
	s, broken := New(t.Context()), errors.New("broken")
	s.Go("listener", func(context.Context) error { return broken })
	s.Wait()
	if err := s.Close(); !errors.Is(err, broken) || err.Error() != "listener: broken" {
		t.Errorf("got %v", err)
	}
}
