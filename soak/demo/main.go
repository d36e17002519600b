// Command demo starts a master and three minions in a scratch folder, runs some
// jobs and a state, calls the API, shows a stalled subscriber cut off, and cleans up.
// With STAY=1 in the environment it keeps the fleet up until Enter or Ctrl-C.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/brine/brine/conformance/fleet"
	"github.com/brine/brine/soak/internal/load"
)

var ids = []string{"db1", "web1", "web2"}

var tour = []struct {
	about   string
	command []string
}{
	{"The master has accepted the minions' keys:", []string{"salt-key", "-L"}},
	{"Ask every minion whether it is there:", []string{"salt", "*", "test.ping"}},
	{"Run a shell command on some of them:", []string{"salt", "web*", "cmd.run", "echo Hello from $(uname -s)"}},
	{"Read what a minion knows of its host, as JSON:", []string{"salt", "db1", "grains.item", "os", "num_cpus", "--out=json"}},
	{"Apply a state, which writes a file in the scratch folder from a template:", []string{"salt", "web1", "state.apply", "motd"}},
	{"Apply it again, and there is nothing to change:", []string{"salt", "web1", "state.apply", "motd", "--state-output=terse"}},
	{"Ask the master which minions are up:", []string{"salt-run", "manage.status"}},
}

// stateTree keeps to each minion's root_dir.
var stateTree = map[string]string{
	"motd.sls": `motd:
  file.managed:
    - name: {{ opts['root_dir'] }}/etc/motd
    - source: salt://motd.jinja
    - template: jinja
    - mode: '0644'
`,
	"motd.jinja": "Welcome to {{ grains['id'] }}.\n",
}

type demo struct {
	master  *fleet.Master
	api     *fleet.API
	minions []*fleet.Minion
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err := run(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) (err error) {
	stay := os.Getenv("STAY")
	if stay != "" && stay != "0" && stay != "1" {
		return fmt.Errorf("STAY is %q; give 1 to keep the fleet up", stay)
	}
	brine, err := fleet.Brine()
	if err != nil {
		return err
	}
	f, err := fleet.New()
	if err != nil {
		return err
	}
	err = show(ctx, f, brine, stay == "1")
	if ctx.Err() != nil {
		err = nil // Ctrl-C is a way to leave
	} else if err != nil {
		err = fmt.Errorf("%w\n%s", err, f.Logs(10))
	}
	if closeErr := f.Close(); closeErr != nil {
		return errors.Join(err, closeErr)
	}
	fmt.Printf("\nThe daemons are stopped and %s is removed.\n", f.Root)
	if err == nil && ctx.Err() == nil && stay != "1" {
		fmt.Println("To try commands of your own: make demo STAY=1")
	}
	return err
}

func show(ctx context.Context, f *fleet.Fleet, brine fleet.Impl, stay bool) (err error) {
	var d demo
	fmt.Printf("\n== 1. Start a master and three minions\n\nThey listen on 127.0.0.1 only, and keep their files in %s.\n", f.Root)
	began := time.Now()
	if d.master, err = f.Master(brine, fleet.ZeroMQ, nil); err != nil {
		return err
	}
	if err := load.WriteTree(d.master.FileRoot, stateTree); err != nil {
		return err
	}
	if d.api, err = d.master.API(brine, apiGrants...); err != nil {
		return err
	}
	if d.minions, err = load.Start(ctx, d.master, brine, ids...); err != nil {
		return err
	}
	fmt.Printf("%s made their keys, signed in and answered in %.1f s.\n", strings.Join(ids, ", "), time.Since(began).Seconds())

	fmt.Printf("\n== 2. Run jobs\n\nThe commands are Salt's. Each is also given -c %s.\n", quote(d.master.ConfDir))
	for _, step := range tour {
		fmt.Printf("\n%s\n\n  $ %s\n", step.about, quote(step.command...))
		if err := d.command(ctx, step.command); err != nil {
			return err
		}
	}

	fmt.Print("\n== 3. Call the REST API\n\n")
	if err := d.callAPI(ctx, f); err != nil {
		return err
	}

	fmt.Print("\n== 4. Cut off a subscriber that has stopped reading\n\n")
	if err := d.stall(ctx); err != nil || !stay {
		return err
	}
	// The harness sets these for Python minions, and salt-call would warn of them.
	unused := fleet.Config{"enable_gpu_grains": fleet.Unset, "file_roots": fleet.Unset, "pillar_roots": fleet.Unset}
	if err := d.minions[0].Configure(unused); err != nil {
		return err
	}
	d.invite()
	waitForEnter(ctx, os.Stdin)
	return nil
}

func (d demo) command(ctx context.Context, words []string) error {
	began := time.Now()
	r, err := d.master.Run(ctx, words[0], words[1:]...)
	if err != nil {
		return err
	}
	if r.Code != 0 {
		return fmt.Errorf("%s: %s", words[0], r)
	}
	for line := range strings.Lines(r.Stdout + r.Stderr) {
		fmt.Print("  ", line)
	}
	fmt.Printf("  (%d ms)\n", time.Since(began).Milliseconds())
	return nil
}

func (d demo) invite() {
	fmt.Print("\n== 5. Your turn\n\nThe fleet is still up. In another terminal, as the same user, try:\n\n")
	for _, c := range []struct {
		on    *fleet.Daemon
		words []string
	}{
		{d.master.Daemon, []string{"salt", "*", "test.ping"}},
		{d.master.Daemon, []string{"salt", "web*", "cmd.run", "uname -a"}},
		{d.master.Daemon, []string{"salt", "*", "state.apply", "motd", "test=True"}},
		{d.master.Daemon, []string{"salt", "db1", "sys.list_functions"}},
		{d.master.Daemon, []string{"salt-run", "jobs.list_jobs"}},
		{d.master.Daemon, []string{"salt-run", "state.event", "pretty=True"}},
		{d.minions[0].Daemon, []string{"salt-call", "grains.items"}},
	} {
		program := filepath.Join(c.on.Impl().Bin, c.words[0])
		fmt.Println(" ", quote(append([]string{program, "-c", c.on.ConfDir}, c.words[1:]...)...))
	}
	fmt.Println(" ", quote(d.curl()...))
	fmt.Print("\nThe minions run commands on this machine, as you.\nPress Enter or Ctrl-C here to stop.\n")
}

// waitForEnter waits for ctx alone if there is no input, as under nohup. A read
// of a terminal cannot be cancelled, so the reader ends with the program.
func waitForEnter(ctx context.Context, in io.Reader) {
	ctx, entered := context.WithCancel(ctx)
	defer entered()
	go func() {
		if _, err := bufio.NewReader(in).ReadString('\n'); err == nil {
			entered()
		}
	}()
	<-ctx.Done()
}

var plainWord = regexp.MustCompile(`^[\w./:=-]+$`)

// quote returns words as they are typed into a shell.
func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
