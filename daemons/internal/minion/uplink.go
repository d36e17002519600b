package minion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"sync"
	"time"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/scope"
	"github.com/brine/brine/framing/value"
)

const (
	defaultPublishPort = 4505
	// maxSignInWait caps how far auth_timeout is stretched for a busy master.
	maxSignInWait = 75 * time.Second
)

// uplink is the way to one master, shared by every job.
type uplink struct {
	*channel.Client
	cfg  *config.Minion
	at   config.Endpoint
	opts *value.Map // the settings, with this master as "master"
	dial transport.ClientConfig
	conn *transport.Client
}

// newUplinks reads or makes the minion's keys. It does not connect.
func newUplinks(s *scope.Scope, cfg *config.Minion, autosign *value.Map) (all []*uplink, err error) {
	if len(cfg.Masters) == 0 {
		return nil, errors.New("the master setting names no master; to run without one, set master_type: disable")
	}
	self := channel.ClientConfig{
		ID: cfg.ID, AutosignGrains: autosign,
		Encryption: crypt.Encryption(cfg.EncryptionAlgorithm), Signing: crypt.Signing(cfg.SigningAlgorithm),
		SignRequests: cfg.MinionSignMessages, VerifyPublishes: cfg.SignPubMessages,
	}
	if self.Key, err = pki.KeyPair(cfg.PKIDir, "minion", cfg.KeySize); err != nil {
		return nil, err
	}
	if self.Trust, err = readTrust(cfg); err != nil {
		return nil, err
	}
	for _, at := range cfg.Masters {
		u := &uplink{cfg: cfg, at: at, opts: optsFor(cfg, at)}
		if u.dial, err = dialConfig(cfg, at); err != nil {
			return nil, err
		}
		u.conn = transport.NewClient(u.dial)
		s.Defer(u.conn.Close)
		if u.Client, err = channel.NewClient(self, u.conn); err != nil {
			return nil, err
		}
		all = append(all, u)
	}
	return all, nil
}

func optsFor(cfg *config.Minion, at config.Endpoint) *value.Map {
	opts := cfg.Opts.Copy()
	opts.Update(value.NewMap("master", at.Host, "master_port", at.Port))
	if cfg.Failover() {
		opts.Set("master_list", value.Of(cfg.Master))
	}
	return opts
}

func dialConfig(cfg *config.Minion, at config.Endpoint) (transport.ClientConfig, error) {
	dial, err := link.Client(&cfg.Common, at.Host, at.Port)
	if err == nil && cfg.SourceAddress != "" {
		if dial.SourceIP, err = netip.ParseAddr(cfg.SourceAddress); err != nil {
			err = fmt.Errorf("source_address: %w", err)
		}
	}
	return dial, err
}

func readTrust(cfg *config.Minion) (trust channel.Trust, err error) {
	pinFile := filepath.Join(cfg.PKIDir, "minion_master.pub")
	trust = channel.Trust{Fingerprint: cfg.MasterFinger, AlwaysVerify: cfg.AlwaysVerifySignature, Open: cfg.OpenMode}
	if trust.Pinned, err = pki.ReadPublicKey(pinFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return trust, fmt.Errorf("%w; replace the file with the master's public key", err)
	}
	trust.Pin = pinner(pinFile, trust.Pinned, cfg.VerifyMasterPubkeySign || cfg.OpenMode)
	if cfg.AlwaysVerifySignature && !cfg.VerifyMasterPubkeySign {
		return trust, errors.New("always_verify_signature needs verify_master_pubkey_sign")
	}
	if cfg.VerifyMasterPubkeySign {
		if trust.Endorser, err = pki.ReadPublicKey(filepath.Join(cfg.PKIDir, cfg.MasterSignKeyName+".pub")); err != nil {
			return trust, fmt.Errorf("verify_master_pubkey_sign needs the master's signing key: %w", err)
		}
	}
	trust.FingerprintHash, err = crypt.Hash(cfg.HashType)
	return trust, err
}

// pinner returns the one Pin of all the masters. On a new minion each client
// would trust the first key that it met; this lets only one of them do so.
func pinner(file string, saved *crypt.PublicKey, replaceable bool) func(*crypt.PublicKey) error {
	var mu sync.Mutex
	return func(key *crypt.PublicKey) error {
		mu.Lock()
		defer mu.Unlock()
		switch {
		case key.Equal(saved):
			return nil
		case saved != nil && !replaceable:
			return fmt.Errorf("%w: it differs from another master's; give them one key, or use verify_master_pubkey_sign", channel.ErrMasterKey)
		}
		err := atomicfile.Write(file, []byte(key.PEM()), 0o644)
		if err == nil {
			saved = key
		}
		return err
	}
}

// patiently calls a step that may sign in, doubling its time limit whenever that
// runs out. In a storm the master is slow but getting there, and a fleet that
// kept giving up would waste the work done for it.
func patiently[T any](ctx context.Context, limit time.Duration, step func(context.Context) (T, error)) (T, error) {
	for ; ; limit *= 2 {
		limited, cancel := context.WithTimeout(ctx, limit)
		result, err := step(limited)
		cancel()
		if !isSlow(err) || limit*2 > maxSignInWait {
			return result, err
		}
	}
}

func isSlow(err error) bool {
	return errors.Is(err, transport.ErrNoReply) && errors.Is(err, context.DeadlineExceeded)
}

// inTurn calls try for each master until one succeeds, and otherwise returns the
// error of each. A slow master gets more time only in another round of them all.
func inTurn(ctx context.Context, masters []*uplink, first time.Duration, try func(u *uplink, limit time.Duration) error) (failures []error) {
	failures = make([]error, len(masters))
	for limit, again := first, true; again; limit *= 2 {
		again = false
		for i, u := range masters {
			err := try(u, limit)
			if err == nil {
				return nil
			}
			if failures[i] = err; len(masters) > 1 {
				failures[i] = fmt.Errorf("%s: %w", u.at, err)
			}
			again = again || errors.Is(err, errSlowSignIn) && limit*2 <= maxSignInWait && ctx.Err() == nil
		}
	}
	return failures
}

var errSlowSignIn = errors.New("the master is slow to answer a sign-in")

// signIn returns the port that the master publishes on.
func (u *uplink) signIn(ctx context.Context, limit time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	port, err := u.SignIn(ctx)
	if isSlow(err) {
		err = fmt.Errorf("%w: %w", errSlowSignIn, err)
	}
	return port, err
}

// join signs in, and connects to the publish port that the master names, unless
// the minion's own setting names another.
func (u *uplink) join(ctx context.Context, limit time.Duration) (_ *transport.Subscription, err error) {
	dial := u.dial
	if dial.Port, err = u.signIn(ctx, limit); err != nil {
		return nil, err
	}
	if u.cfg.PublishPort != defaultPublishPort {
		dial.Port = u.cfg.PublishPort
	}
	hello, err := u.Hello(ctx)
	if err != nil {
		return nil, err
	}
	return transport.Subscribe(ctx, dial, transport.SubscribeOptions{ID: u.cfg.ID, Filtering: u.cfg.ZMQFiltering, Hello: hello})
}

// ping returns nil if the master answers at all. It has a connection of its
// own, since jobs may be using the others.
func (u *uplink) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, u.cfg.RequestChannelTimeout)
	defer cancel()
	conn := transport.NewClient(u.dial)
	defer conn.Close()
	_, err := channel.CallClear(ctx, conn, value.NewMap("cmd", "ping"))
	if errors.Is(err, transport.ErrNotSent) || errors.Is(err, transport.ErrNoReply) {
		return err
	}
	return nil
}
