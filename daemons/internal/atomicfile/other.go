//go:build !unix

package atomicfile

import "os"

func inheritOwner(*os.File, string) error { return nil }

func syncDir(string) error { return nil }
