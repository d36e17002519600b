package pki

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/daemons/internal/atomicfile"
)

// ReadPublicKey reads a PEM file.
func ReadPublicKey(path string) (*crypt.PublicKey, error) {
	return readKey(path, crypt.ParsePublicKey)
}

// ReadPrivateKey reads a PEM file.
func ReadPrivateKey(path string) (*crypt.PrivateKey, error) {
	return readKey(path, crypt.ParsePrivateKey)
}

func readKey[K any](path string, parse func([]byte) (*K, error)) (*K, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// readOrCreate reads the key at path, making it first if there is none. Of two
// processes that start together, both end up with the same key. A file that
// cannot be read is never replaced; afresh tells the operator how to do without it.
func readOrCreate[K any](path, afresh string, parse func([]byte) (*K, error), generate func() ([]byte, error)) (*K, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		text, err := generate()
		if err != nil {
			return nil, err
		}
		if err := atomicfile.Create(path, text, 0o400); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	key, err := readKey(path, parse)
	if _, unopened := errors.AsType[*fs.PathError](err); err != nil && !unopened {
		err = fmt.Errorf("%w; restore the file from a backup, or %s", err, afresh)
	}
	return key, err
}

// KeyPair returns the pair name.pem and name.pub in dir, making what is missing.
func KeyPair(dir, name string, bits int) (*crypt.PrivateKey, error) {
	base := filepath.Join(dir, name)
	const afresh = "move it aside to get a new key, which the other side must then be made to trust"
	key, err := readOrCreate(base+".pem", afresh, crypt.ParsePrivateKey, func() ([]byte, error) {
		key, err := crypt.GenerateKey(bits)
		if err != nil {
			return nil, err
		}
		return key.PEM(), nil
	})
	if err != nil {
		return nil, err
	}
	if pub, _ := ReadPublicKey(base + ".pub"); !pub.Equal(key.Public()) {
		err = atomicfile.Write(base+".pub", []byte(key.Public().PEM()+"\n"), 0o644)
	}
	return key, err
}

// MasterKeyName returns the name of the master's pair in dir. Salt 3008 names
// it after the master's id, and 3006 calls it master; both read the latter.
func MasterKeyName(dir, masterID string) string {
	name := strings.TrimSuffix(masterID, "_master")
	if _, err := os.Stat(filepath.Join(dir, name+".pem")); err == nil {
		return name
	}
	return "master"
}

// Secret returns the symmetric key in the file at path, making it if need be.
func Secret(path string) (*crypt.Secret, error) {
	const afresh = "remove it, which only makes minions sign in again"
	return readOrCreate(path, afresh, crypt.ParseSecret, func() ([]byte, error) { return crypt.NewSecret().Text(), nil })
}
