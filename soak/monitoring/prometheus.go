package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/brine/brine/conformance/fleet"
)

// A prometheus is a real server on loopback, with the shipped configuration.
type prometheus struct {
	url     string
	targets string // the folder that it watches
	log     string
	process *fleet.Process
}

// startPrometheus has promtool check the shipped files, and starts a server that ends with f.
func startPrometheus(ctx context.Context, f *fleet.Fleet) (*prometheus, error) {
	p := &prometheus{targets: filepath.Join(f.Root, "targets"), log: filepath.Join(f.Root, "prometheus.log")}
	port, err := f.Port()
	if err := errors.Join(err, os.CopyFS(f.Root, shipped), os.Mkdir(p.targets, 0o755)); err != nil {
		return nil, err
	}
	for _, args := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "alerts_test.yml"}} {
		c := fleet.Command{Path: "promtool", Args: args}
		result, err := f.Run(ctx, c)
		if err != nil {
			return nil, err
		}
		if result.Code != 0 {
			return nil, fmt.Errorf("%s failed:\n%s%s", c, result.Stdout, result.Stderr)
		}
		fmt.Println("ok:", c)
	}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p.url = "http://" + fleet.Addr(port)
	p.process, err = f.Start(fleet.Command{Path: "prometheus", Args: []string{
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=" + fleet.Addr(port), "--log.level=warn",
	}}, log, log)
	return p, err
}

// answer fails unless the server evaluates q, to at least one number if it must.
func (p *prometheus) answer(ctx context.Context, q query) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+"/api/v1/query?query="+url.QueryEscape(q.expr), nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	var reply struct {
		Status, Error string
		Data          struct{ Result []struct{ Value [2]any } }
	}
	if err := json.NewDecoder(resp.Body).Decode(&reply); err != nil {
		return fmt.Errorf("%s: %w", resp.Status, err)
	}
	if reply.Status != "success" {
		return fmt.Errorf("%s: %s", resp.Status, reply.Error)
	}
	for _, series := range reply.Data.Result {
		if series.Value[1] != "NaN" {
			return nil
		}
	}
	if q.mayBeEmpty {
		return nil
	}
	return errors.New("it has no result")
}
