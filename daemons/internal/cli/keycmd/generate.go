package keycmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/pki"
)

// genKeys makes a pair. One that exists is kept, as in Salt.
func (c *command) genKeys() error {
	if c.word != filepath.Base(c.word) {
		return fmt.Errorf("--gen-keys takes a name, not %q; give the folder with --gen-keys-dir", c.word)
	}
	if err := os.MkdirAll(c.keysDir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(c.keysDir, c.word+".pem")
	if _, err := os.Lstat(path); err == nil {
		fmt.Fprintf(c.stderr, "salt-key: %s exists, and is kept\n", path)
	}
	_, err := pki.KeyPair(c.keysDir, c.word, c.keySize)
	return err
}

func (c *command) genSignature() error {
	cfg := c.cfg
	pub, err := pki.ReadPublicKey(cmp.Or(c.pub, filepath.Join(cfg.PKIDir, pki.MasterKeyName(cfg.PKIDir, cfg.ID)+".pub")))
	if err != nil {
		return fmt.Errorf("no usable public key: %w", err)
	}
	signer, err := pki.ReadPrivateKey(cmp.Or(c.priv, filepath.Join(cfg.PKIDir, cfg.MasterSignKeyName+".pem")))
	if errors.Is(err, fs.ErrNotExist) && c.priv == "" {
		if !c.autoCreate {
			return fmt.Errorf("no usable private key: %w; name one with --priv, or use --auto-create", err)
		}
		signer, err = pki.KeyPair(cfg.PKIDir, cfg.MasterSignKeyName, c.keySize)
	}
	if err != nil {
		return fmt.Errorf("no usable private key: %w", err)
	}
	path := filepath.Join(cmp.Or(c.signatureDir, cfg.PKIDir), cfg.MasterPubkeySignature)
	if err := pki.WriteSignature(path, signer, crypt.Signing(cfg.PublishSigningAlgorithm), pub); err != nil {
		return err
	}
	c.tell("The signature is in %s", path)
	return nil
}
