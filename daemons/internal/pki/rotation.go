package pki

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/atomicfile"
)

// dropFile, in the master's cache folder, asks it for a new shared key.
const dropFile = ".dfn"

// RequestRotation asks a Brine or Python master to replace the shared key, so
// that a minion whose key has been removed cannot read later jobs.
func RequestRotation(cacheDir, masterID string) error {
	path := filepath.Join(cacheDir, dropFile)
	err := atomicfile.Write(path, []byte(masterID), 0o400)
	if err == nil {
		return nil
	}
	// The key has gone, so the operator cannot ask again. A full disk usually
	// takes an empty file, which is enough for Brine's master but not for Python's.
	_ = os.WriteFile(path, nil, 0o400)
	return fmt.Errorf("cannot ask for a new shared key; restart the master to be sure that removed minions read no more jobs: %w", err)
}

// TakeRotationRequest reports whether there was a request, and clears it.
func TakeRotationRequest(cacheDir string) (bool, error) {
	err := os.Remove(filepath.Join(cacheDir, dropFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
