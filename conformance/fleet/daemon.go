package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"go.yaml.in/yaml/v3"
)

// Config holds the settings of a config file.
type Config map[string]any

// Unset, as the value of a setting, takes it out of the file, so that the
// daemon's own default applies instead of the fleet's.
var Unset = unset{}

type unset struct{}

// Daemon is what masters and minions have in common. Its folders outlive its
// process, so it can be stopped and started again.
type Daemon struct {
	Dir      string // root_dir
	ConfDir  string // the argument of -c
	PKIDir   string
	CacheDir string
	SockDir  string
	LogFile  string // all that its processes printed

	fleet *Fleet
	role  string // master or minion
	name  string

	mu      sync.Mutex
	impl    Impl
	config  Config
	wrapper []string
	setting []string // a command that gives all of its programs a clock or a disk
	process *Process // nil until the first start

	monitorPort int     // 0 until its first start in a monitored fleet
	shares      *Daemon // whose config file it reads, if not its own
}

// newDaemon makes the folders, and a config from layers of which later ones win.
func (f *Fleet) newDaemon(impl Impl, role, name string, transport Transport, layers ...Config) (*Daemon, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	d := &Daemon{fleet: f, role: role, name: name, impl: impl}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return nil, errClosed
	}
	d.Dir = filepath.Join(f.Root, fmt.Sprint(role, len(f.daemons)))
	d.ConfDir = filepath.Join(d.Dir, "etc/salt")
	d.PKIDir = filepath.Join(d.ConfDir, "pki", role)
	d.CacheDir = filepath.Join(d.Dir, "var/cache/salt", role)
	d.SockDir = filepath.Join(d.Dir, "var/run/salt", role)
	d.LogFile = filepath.Join(d.Dir, "console.log")
	d.config = Config{
		"root_dir":  d.Dir,
		"pki_dir":   "/etc/salt/pki/" + role, // Salt puts root_dir in front
		"user":      me.Username,
		"transport": string(transport),
		// These two run programs and ask DNS for every address of the host.
		"enable_fqdns_grains": false,
		"enable_gpu_grains":   false,
	}
	if transport == TLS {
		c, err := f.Certificates()
		if err != nil {
			return nil, err
		}
		d.config["transport"] = string(TCP)
		d.config["ssl"] = Config{"ca_certs": c.CA, "certfile": c.Cert, "keyfile": c.Key, "cert_reqs": "CERT_REQUIRED"}
	}
	for _, layer := range layers {
		maps.Copy(d.config, layer)
	}
	f.daemons = append(f.daemons, d)
	return d, d.Configure(nil)
}

func (d *Daemon) String() string { return fmt.Sprintf("%s %s %s", d.Impl().Name, d.role, d.name) }

// Configure changes settings in the config file, for the next start.
func (d *Daemon) Configure(changes Config) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.Copy(d.config, changes)
	maps.DeleteFunc(d.config, func(_ string, v any) bool { return v == Unset })
	text, err := yaml.Marshal(d.config)
	if err != nil {
		return err
	}
	return WriteFile(filepath.Join(d.ConfDir, d.role), string(text))
}

// Wrap has the daemon started, from now on, by a command that ends by becoming
// it, such as prlimit or unshare.
func (d *Daemon) Wrap(command ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wrapper = command
}

// CopyKey gives the daemon the key pair of another of its role, which has made one.
func (d *Daemon) CopyKey(from *Daemon) error {
	for _, name := range []string{d.role + ".pem", d.role + ".pub"} {
		key, err := os.ReadFile(filepath.Join(from.PKIDir, name))
		if err := errors.Join(err, os.MkdirAll(d.PKIDir, 0o700)); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(d.PKIDir, name), key, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Role returns master, minion or api.
func (d *Daemon) Role() string { return d.role }

// Impl returns the implementation that the daemon runs.
func (d *Daemon) Impl() Impl {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.impl
}

// Process returns the daemon's latest process, or nil if it was never started.
func (d *Daemon) Process() *Process {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process
}

// Start starts the daemon, and does not wait for it to be ready.
func (d *Daemon) Start() error {
	if p := d.Process(); p != nil && p.Running() {
		return fmt.Errorf("%s is already running", d)
	}
	if err := d.prepareMonitor(); err != nil {
		return err
	}
	log, err := os.OpenFile(d.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	c := d.Command(d.Impl(), "salt-"+d.role)
	d.mu.Lock()
	words := slices.Concat(d.wrapper, []string{c.Path}, c.Args)
	d.mu.Unlock()
	p, err := d.fleet.Start(Command{Path: words[0], Args: words[1:]}, log, log)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.process = p
	return nil
}

// Stop sends SIGTERM and waits, and kills the daemon if ctx ends first. The exit
// code is in Process.
func (d *Daemon) Stop(ctx context.Context) error {
	p := d.Process()
	if p == nil || !p.Running() {
		return nil
	}
	err := p.Signal(syscall.SIGTERM)
	if err == nil {
		_, err = p.Wait(ctx)
	}
	if err != nil {
		p.Kill()
		return fmt.Errorf("stopping %s: %w", d, err)
	}
	return d.waitGroupGone(ctx, p)
}

// Kill sends SIGKILL to the daemon's process group, and waits for its end.
func (d *Daemon) Kill(ctx context.Context) error {
	p := d.Process()
	if p == nil || !p.Running() {
		return nil
	}
	p.Kill()
	return d.waitGroupGone(ctx, p)
}

// waitGroupGone waits for Python's workers, which hold the ports after their
// parent has ended.
func (d *Daemon) waitGroupGone(ctx context.Context, p *Process) error {
	return Wait(ctx, "the workers of "+d.String()+" to end", func(context.Context) error {
		all, err := readStats()
		if i := slices.IndexFunc(all, func(s stat) bool { return s.group == p.PID && !s.zombie }); i >= 0 {
			return fmt.Errorf("process %d is alive", all[i].pid)
		}
		return err
	})
}

// Restart stops the daemon if it runs, and starts it.
func (d *Daemon) Restart(ctx context.Context) error { return d.Swap(ctx, d.Impl()) }

// Swap restarts the daemon as another implementation, on the same config,
// folders and ports.
func (d *Daemon) Swap(ctx context.Context, impl Impl) error {
	if err := d.Stop(ctx); err != nil {
		return err
	}
	d.mu.Lock()
	d.impl = impl
	d.mu.Unlock()
	return d.Start()
}

// Freeze suspends the daemon's process group. Its connections stay open.
func (d *Daemon) Freeze() error { return d.signalGroup(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (d *Daemon) Thaw() error { return d.signalGroup(syscall.SIGCONT) }

func (d *Daemon) signalGroup(sig syscall.Signal) error {
	p, err := d.live()
	if err != nil {
		return err
	}
	return p.send(-p.PID, sig)
}

func (d *Daemon) live() (*Process, error) {
	p := d.Process()
	if p == nil {
		return nil, fmt.Errorf("%s was never started", d)
	}
	if !p.Running() {
		return nil, fmt.Errorf("%s ended with code %d:\n%s", d, p.code, d.LogTail(20))
	}
	return p, nil
}

// Wait is like the function Wait, but gives up as soon as the daemon ends.
func (d *Daemon) Wait(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return Wait(ctx, what, func(ctx context.Context) error {
		if _, err := d.live(); err != nil {
			cancel()
			return err
		}
		return check(ctx)
	})
}

// WaitLog waits until the daemon has printed text, in this run or an earlier one.
func (d *Daemon) WaitLog(ctx context.Context, text string) error {
	return Wait(ctx, fmt.Sprintf("%q in the log of %s", text, d), func(context.Context) error {
		log, err := os.ReadFile(d.LogFile)
		if err == nil && !strings.Contains(string(log), text) {
			return errors.New("it is not there")
		}
		return err
	})
}

// LogTail returns the last lines of the log, or why it cannot be read.
func (d *Daemon) LogTail(lines int) string {
	file, err := os.Open(d.LogFile)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	_, _ = file.Seek(-64<<10, io.SeekEnd) // a shorter file is read from its start
	text, err := io.ReadAll(file)
	if err != nil {
		return err.Error()
	}
	all := strings.Split(strings.TrimRight(string(text), "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

// Command returns a call of any implementation's program on this daemon's
// config, for Fleet.Run or Fleet.Start.
func (d *Daemon) Command(impl Impl, program string, args ...string) Command {
	c, owner := impl.Command(program, append([]string{"-c", d.ConfDir}, args...)...), cmp.Or(d.shares, d)
	owner.mu.Lock()
	defer owner.mu.Unlock()
	words := slices.Concat(owner.setting, []string{c.Path}, c.Args)
	return Command{Path: words[0], Args: words[1:]}
}

// surround has the daemon and its commands started, from now on, by one that ends by becoming them.
func (d *Daemon) surround(command ...string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.setting = append(d.setting, command...)
}

// Run runs a program of the daemon's own implementation on its config.
func (d *Daemon) Run(ctx context.Context, program string, args ...string) (Result, error) {
	return d.RunAs(ctx, d.Impl(), program, args...)
}

// RunAs is Run with the program of another implementation.
func (d *Daemon) RunAs(ctx context.Context, impl Impl, program string, args ...string) (Result, error) {
	return d.fleet.Run(ctx, d.Command(impl, program, args...))
}
