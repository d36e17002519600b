package channel

import (
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/value"
)

// ErrMasterKey reports a master that the minion's [Trust] does not cover.
var ErrMasterKey = errors.New("the master's key is not trusted")

// Trust says which master a [Client] believes. The zero value trusts the first
// master that accepts the minion, and only that one afterwards.
type Trust struct {
	// Pinned is the key saved from an earlier sign-in. Pin saves one; it is called
	// only after every check has passed.
	Pinned *crypt.PublicKey
	Pin    func(*crypt.PublicKey) error

	// Fingerprint, if set, must be that of the master's key under FingerprintHash.
	Fingerprint     string
	FingerprintHash crypto.Hash

	// Endorser, if set, must have signed any master key that is not the pinned
	// one, and with AlwaysVerify the pinned one too.
	Endorser     *crypt.PublicKey
	AlwaysVerify bool

	// Open lets any master replace the pinned one.
	Open bool
}

// check returns the master key in a sign-in answer, if it is to be believed.
func (t Trust) check(pinned *crypt.PublicKey, answer *value.Map, scheme crypt.Signing) (*crypt.PublicKey, error) {
	distrust := func(format string, args ...any) (*crypt.PublicKey, error) {
		return nil, fmt.Errorf("%w: %s", ErrMasterKey, fmt.Sprintf(format, args...))
	}
	text := answer.Bytes("pub_key")
	offered, err := crypt.ParsePublicKey(text)
	if err != nil {
		return distrust("%v", err)
	}
	if t.Fingerprint != "" {
		if got := crypt.Fingerprint(t.FingerprintHash, offered.PEM()); !strings.EqualFold(got, t.Fingerprint) {
			return distrust("its fingerprint is %s, but master_finger is %s", got, t.Fingerprint)
		}
	}
	known := offered.Equal(pinned)
	switch endorsed := answer.Has("pub_sig"); {
	case endorsed && t.Endorser == nil:
		return distrust("the master signs its key, but verify_master_pubkey_sign is off")
	case !endorsed && t.Endorser != nil:
		return distrust("verify_master_pubkey_sign is on, but the master does not sign its key")
	case endorsed && (!known || t.AlwaysVerify):
		sig, err := base64.StdEncoding.DecodeString(answer.Text("pub_sig"))
		if err != nil || t.Endorser.Verify(scheme, text, sig) != nil {
			return distrust("the signing key did not sign it")
		}
	case !known && pinned != nil && !t.Open:
		return distrust("it differs from the saved one; if the master was rebuilt, remove minion_master.pub and restart the minion")
	}
	return offered, nil
}
