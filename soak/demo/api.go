package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/brine/brine/conformance/fleet"
)

// The password is on a command line, which other users can see, so it is good
// for nothing that changes the machine.
var apiGrants = []any{"test.ping", "test.version", "grains.item"}

// curl returns a command that pings the minions through the API.
func (d demo) curl() []string {
	return []string{
		"curl", "-sS", "--noproxy", "127.0.0.1", "--cacert", d.api.CA, "https://" + d.api.Addr + "/run",
		"-d", "eauth=file", "-d", "username=" + d.api.User, "-d", "password=" + d.api.Password,
		"-d", "client=local", "-d", "tgt=*", "-d", "fun=test.ping",
	}
}

// callAPI starts the API, and has a shell run the very line that it prints.
func (d demo) callAPI(ctx context.Context, f *fleet.Fleet) error {
	if err := d.api.Start(); err != nil {
		return err
	}
	if err := d.api.WaitReady(ctx); err != nil {
		return err
	}
	line := quote(d.curl()...)
	fmt.Printf("salt-api has a certificate and a password made for this run. Its user may call\nonly %s, %s and %s.\n\n", apiGrants...)
	fmt.Printf("  $ %s\n", line)
	if path, _ := exec.LookPath("curl"); path == "" {
		fmt.Println("  (not run, since curl is not installed)")
		return nil
	}
	r, err := f.Run(ctx, fleet.Command{Path: "sh", Args: []string{"-c", line}})
	if err != nil {
		return err
	}
	var answer struct{ Return []map[string]bool }
	if r.Code != 0 || r.JSON(&answer) != nil || len(answer.Return) != 1 || len(answer.Return[0]) != len(ids) {
		return fmt.Errorf("curl: %s", r)
	}
	fmt.Printf("  %s\n", strings.TrimSpace(r.Stdout))
	return nil
}
