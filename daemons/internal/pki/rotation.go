package pki

import (
	"errors"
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
	return atomicfile.Write(filepath.Join(cacheDir, dropFile), []byte(masterID), 0o400)
}

// TakeRotationRequest reports whether there was a request, and clears it.
func TakeRotationRequest(cacheDir string) (bool, error) {
	err := os.Remove(filepath.Join(cacheDir, dropFile))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
