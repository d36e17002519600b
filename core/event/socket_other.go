//go:build !unix

package event

import (
	"errors"
	"io/fs"
)

// checkSystem stops Listen, so the functions below are never reached.
func checkSystem() error { return errors.New("serving the event bus needs a Unix system") }

func presetMode(uintptr, fs.FileMode) {}

func connectionWaiting(uintptr) bool { return false }
