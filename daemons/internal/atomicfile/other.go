//go:build !unix

package atomicfile

import "os"

func inheritOwner(*os.File, string) error { return nil }

func own(*os.File) (unlock func(), err error) { return func() {}, nil }

func removeAbandoned(string) {}

func syncDir(string) error { return nil }
