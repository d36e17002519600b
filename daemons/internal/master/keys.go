package master

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

type keyState struct {
	channel *channel.Server
	rotationState
}

func (m *master) startKeys(ctx context.Context) error {
	c := m.cfg
	if err := m.roster.Keys.Init(); err != nil {
		return err
	}
	key, err := pki.KeyPair(c.PKIDir, pki.MasterKeyName(c.PKIDir, c.ID), c.KeySize)
	if err != nil {
		return err
	}
	sessionRoot, err := m.sessionRoot(ctx, key)
	if err != nil {
		return err
	}
	endorse, err := m.endorser(key.Public())
	if err != nil {
		return err
	}
	if c.OpenMode {
		m.log.Warn("open_mode is on: anyone who reaches the request port can sign in as any minion")
	}
	gate := &pki.Gate{Dir: m.roster.Keys, Log: m.log, OnVerdict: m.onVerdict, Policy: pki.Policy{
		Open: c.OpenMode, AutoAccept: c.AutoAccept, MaxPending: c.MaxPendingKeys, HasRoom: m.hasRoom,
		Autosign: pki.Autosign{
			AcceptFile: c.AutosignFile, RejectFile: c.AutorejectFile, GrainsDir: c.AutosignGrainsDir,
			StubLife: c.AutosignTimeout,
		},
	}}
	// Sign-ins are bound by RSA, so a storm of them gets no more workers than cores.
	signIns := m.newPool("sign-in", runtime.GOMAXPROCS(0))
	server := channel.ServerConfig{
		Key: key, Registry: hostNoter{gate, m.knownHosts}, Log: m.log, Clear: m.clear, Sealed: m.sealed, SignInPool: signIns,
		SessionRoot: sessionRoot, SessionLife: c.PublishSession, MinVersion: c.MinimumAuthVersion, RequestTTL: c.RequestServerTTL,
		PublishPort: m.publishListener.Addr().(*net.TCPAddr).Port, Endorse: endorse,
		SignPublishes: c.SignPubMessages, PublishSigning: crypt.Signing(c.PublishSigningAlgorithm),
	}
	if m.cluster != nil {
		server.Ready, server.SharedKey = m.cluster.Await, m.clusterKey
	}
	m.channel, err = channel.NewServer(server)
	m.sealed["revoke_auth"] = channel.Route{Pool: signIns, Handle: m.revokeAuth}
	return err
}

func (m *master) sessionRoot(ctx context.Context, key *crypt.PrivateKey) (*crypt.Secret, error) {
	if m.cluster != nil {
		return m.joinCluster(ctx, key)
	}
	return pki.Secret(filepath.Join(roster.StateDir(m.cfg), "session.key"))
}

// endorser returns what signs the master's key for master_sign_pubkey, or nil.
func (m *master) endorser(pub *crypt.PublicKey) (func(crypt.Signing) ([]byte, error), error) {
	c := m.cfg
	if !c.MasterSignPubkey {
		return nil, nil
	}
	if c.MasterUsePubkeySignature {
		path := filepath.Join(c.PKIDir, c.MasterPubkeySignature)
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("master_use_pubkey_signature: %w; make it with salt-key --gen-signature", err)
		}
		sig, err := base64.StdEncoding.DecodeString(strings.TrimSpace(string(text)))
		if err != nil {
			return nil, fmt.Errorf("%s is not a signature: %w", path, err)
		}
		return func(crypt.Signing) ([]byte, error) { return sig, nil }, nil
	}
	signer, err := pki.KeyPair(c.PKIDir, c.MasterSignKeyName, c.KeySize)
	if err != nil {
		return nil, err
	}
	sigs := map[crypt.Signing][]byte{}
	for _, scheme := range []crypt.Signing{crypt.PKCS1SHA1, crypt.PKCS1SHA224} {
		if sigs[scheme], err = signer.Sign(scheme, []byte(pub.PEM())); err != nil {
			return nil, err
		}
	}
	return func(scheme crypt.Signing) ([]byte, error) { return sigs[cmp.Or(scheme, crypt.PKCS1SHA1)], nil }, nil
}

var verdictActs = map[channel.Verdict]string{
	channel.Accepted: "accept", channel.Pending: "pend", channel.Rejected: "reject", channel.Denied: "denied", channel.Full: "full",
}

func (m *master) onVerdict(a channel.Applicant, verdict channel.Verdict) {
	m.verdicts[verdict].Add(1)
	if verdict == channel.Denied {
		m.log.Error("A known minion id signed in with another key, now filed as denied", "id", a.ID)
	} else {
		m.log.Info("Sign-in", "id", a.ID, "outcome", verdictActs[verdict])
	}
	if m.cfg.AuthEvents {
		ok := verdict == channel.Accepted || verdict == channel.Pending
		m.fire("salt/auth", value.NewMap("result", ok, "act", verdictActs[verdict], "id", a.ID, "pub", a.Key.PEM()))
	}
}

// revokeAuth deletes the key of the minion that asks.
func (m *master) revokeAuth(_ context.Context, req *channel.Request) (any, error) {
	if !m.cfg.AllowMinionKeyRevoke {
		m.log.Warn("A minion asked to delete its key, which allow_minion_key_revoke forbids", "id", req.ID)
		return false, nil
	}
	if err := m.roster.Keys.Delete(pki.Accepted, req.ID); err != nil {
		return nil, err
	}
	m.fire("salt/key", value.NewMap("result", true, "act", "delete", "id", req.ID))
	if !m.cfg.RotateAESKey {
		return true, nil
	}
	return true, m.roster.Keys.RequestRotation(m.cfg.CacheDir, m.cfg.ID)
}
