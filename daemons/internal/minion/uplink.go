package minion

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/core/transport"
	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/link"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/framing/value"
)

// uplink is the minion's one way to its master, shared by every job.
type uplink struct {
	*channel.Client
	cfg  *config.Minion
	dial transport.ClientConfig
	conn *transport.Client
}

// newUplink reads or makes the minion's keys. It does not connect.
func newUplink(cfg *config.Minion, autosign *value.Map) (*uplink, error) {
	if len(cfg.Masters) != 1 {
		return nil, fmt.Errorf("the master setting names %d masters, and Brine's minion serves exactly one", len(cfg.Masters))
	}
	dial, err := link.Client(&cfg.Common, cfg.Masters[0].Host, cfg.Masters[0].Port)
	if err != nil {
		return nil, err
	}
	if cfg.SourceAddress != "" {
		if dial.SourceIP, err = netip.ParseAddr(cfg.SourceAddress); err != nil {
			return nil, fmt.Errorf("source_address: %w", err)
		}
	}
	key, err := pki.KeyPair(cfg.PKIDir, "minion", cfg.KeySize)
	if err != nil {
		return nil, err
	}
	trust, err := readTrust(cfg)
	if err != nil {
		return nil, err
	}
	u := &uplink{cfg: cfg, dial: dial, conn: transport.NewClient(dial)}
	u.Client, err = channel.NewClient(channel.ClientConfig{
		ID: cfg.ID, Key: key, Trust: trust, AutosignGrains: autosign,
		Encryption: crypt.Encryption(cfg.EncryptionAlgorithm), Signing: crypt.Signing(cfg.SigningAlgorithm),
		SignRequests: cfg.MinionSignMessages, VerifyPublishes: cfg.SignPubMessages,
	}, u.conn)
	if err != nil {
		u.conn.Close()
		return nil, err
	}
	return u, nil
}

func readTrust(cfg *config.Minion) (trust channel.Trust, err error) {
	pinFile := filepath.Join(cfg.PKIDir, "minion_master.pub")
	trust = channel.Trust{
		Fingerprint: cfg.MasterFinger, AlwaysVerify: cfg.AlwaysVerifySignature, Open: cfg.OpenMode,
		Pin: func(key *crypt.PublicKey) error { return atomicfile.Write(pinFile, []byte(key.PEM()), 0o644) },
	}
	if trust.Pinned, err = pki.ReadPublicKey(pinFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return trust, err
	}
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

type callFunc func(ctx context.Context, cmd string, fields *value.Map) (any, error)

// request sends a command within request_channel_timeout, and again if it gets
// no reply, up to request_channel_tries times.
func (u *uplink) request(ctx context.Context, call callFunc, cmd string, fields *value.Map) (reply any, err error) {
	for range u.cfg.RequestChannelTries {
		reply, err = u.once(ctx, call, cmd, fields)
		if !errors.Is(err, transport.ErrNoReply) || ctx.Err() != nil {
			break
		}
	}
	return reply, err
}

func (u *uplink) once(ctx context.Context, call callFunc, cmd string, fields *value.Map) (any, error) {
	ctx, cancel := context.WithTimeout(ctx, u.cfg.RequestChannelTimeout)
	defer cancel()
	return call(ctx, cmd, fields)
}

// subscribe connects to the publish port that the master named, unless the
// minion's own setting names another.
func (u *uplink) subscribe(ctx context.Context, port int) (*transport.Subscription, error) {
	dial := u.dial
	if dial.Port = port; u.cfg.PublishPort != defaultPublishPort {
		dial.Port = u.cfg.PublishPort
	}
	hello, err := u.Hello(ctx)
	if err != nil {
		return nil, err
	}
	return transport.Subscribe(ctx, dial, transport.SubscribeOptions{ID: u.cfg.ID, Filtering: u.cfg.ZMQFiltering, Hello: hello})
}

const defaultPublishPort = 4505
