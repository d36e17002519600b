package pki

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/atomicfile"
)

// WriteSignature signs a master's public key, in the form that minions are sent
// it, into a new file for master_use_pubkey_signature.
func WriteSignature(path string, signer *crypt.PrivateKey, scheme crypt.Signing, pub *crypt.PublicKey) error {
	sig, err := signer.Sign(scheme, []byte(pub.PEM()))
	if err != nil {
		return err
	}
	err = atomicfile.Create(path, []byte(base64.StdEncoding.EncodeToString(sig)+"\n"), 0o400)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s already exists; remove it to sign again", path)
	}
	return err
}
