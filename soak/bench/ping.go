package main

import (
	"context"
	"fmt"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

const apiClients = 4

var (
	pingBench = bench{"ping", "salt m test.ping, on one real minion", runPing}
	apiBench  = bench{"api", "4 clients ping one real minion through the API's local client", runAPI}

	pingTime = newMeasure("Whole command", seconds, beats(pythonSide, 25))
	apiRate  = newMeasure("Pings a second", perSecond, beats(pythonSide, 25))
)

func runPing(ctx context.Context, r *rig) error {
	return r.compare(ctx, func(ctx context.Context, impl fleet.Impl) (side, error) {
		s, err := r.startSite(ctx, impl, false)
		if err != nil {
			return side{}, err
		}
		return side{daemons: s.daemons(), round: func(ctx context.Context, take note) error {
			took, err := repeat(r.count(impl, 2, 30), func() (float64, error) {
				ret, took, err := s.salt(ctx, "test.ping")
				if err == nil && ret != true {
					err = fmt.Errorf("test.ping returned %v", ret)
				}
				return took, err
			})
			if err == nil {
				take(pingTime, took)
			}
			return err
		}}, nil
	})
}

func runAPI(ctx context.Context, r *rig) error {
	return r.compare(ctx, func(ctx context.Context, impl fleet.Impl) (side, error) {
		s, err := r.startSite(ctx, impl, true)
		if err != nil {
			return side{}, err
		}
		var users [apiClients]load.Calls
		for i := range users {
			if users[i].Client, err = load.Connect(ctx, s.api); err != nil {
				return side{}, err
			}
		}
		count := apiClients * r.count(impl, 6, 150)
		return side{daemons: s.daemons(), round: func(ctx context.Context, take note) error {
			for _, user := range users {
				defer user.Disconnect()
			}
			began := time.Now()
			err := together(ctx, apiClients, count, func(ctx context.Context, client, _ int) error {
				return users[client].Ping(ctx, minionID)
			})
			if err == nil {
				take(apiRate, float64(count)/time.Since(began).Seconds())
			}
			return err
		}}, nil
	})
}
