package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"
)

const profileSeconds = 10

// saveProfiles plays further rounds, which are not noted, while the side's
// monitored daemons are profiled.
func (r *rig) saveProfiles(ctx context.Context, s side) error {
	group, ctx := errgroup.WithContext(ctx)
	var downloads errgroup.Group
	stem, profiled := r.stem+"-"+strings.ReplaceAll(s.name, " ", "-"), false
	for _, d := range s.daemons {
		if addr := d.MonitorAddr(); addr != "" {
			profiled = true
			downloads.Go(func() error {
				url, path := "http://"+addr+"/debug/pprof/", stem+"-"+d.Role()
				if err := download(ctx, fmt.Sprint(url, "profile?seconds=", profileSeconds), path+".cpu.pprof"); err != nil {
					return err
				}
				return download(ctx, url+"heap", path+".heap.pprof")
			})
		}
	}
	if !profiled {
		return nil
	}
	fmt.Fprintf(r.out, "  profiling into %s-*.pprof\n", stem)
	profiling, done := context.WithCancel(ctx)
	group.Go(func() error {
		defer done()
		return downloads.Wait()
	})
	group.Go(func() (err error) {
		for profiling.Err() == nil && err == nil {
			err = s.play(ctx, discard)
		}
		return err
	})
	return group.Wait()
}

func download(ctx context.Context, url, path string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	profile, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %.200s", url, resp.Status, profile)
	}
	return os.WriteFile(path, profile, 0o644)
}
