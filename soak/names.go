package main

import (
	"os"

	"github.com/brine/brine/soak/internal/load"
)

// ownNames writes the files that decide how names resolve into dir, and returns
// the start of a command that sees them in /etc, in a mount namespace of its own.
// more are further options of unshare.
func ownNames(dir string, files map[string]string, more ...string) ([]string, error) {
	words := append([]string{"unshare", "--mount"}, more...)
	if os.Geteuid() != 0 {
		words = append(words, "--map-root-user")
	}
	const script = `for file in "$0"/*; do mount --bind "$file" "/etc/${file##*/}" || exit; done; exec "$@"`
	return append(words, "sh", "-c", script, dir), load.WriteTree(dir, files)
}
