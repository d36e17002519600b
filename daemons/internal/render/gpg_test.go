package render

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/brine/brine/framing/value"
)

// keyring returns a new key folder, and a function that encrypts to its key.
func keyring(t *testing.T) (string, func(plain string) string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "gpg") // short, since it holds sockets
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(exec.Command("gpgconf", "--homedir", dir, "--kill", "all").Run(), os.RemoveAll(dir)); err != nil {
			t.Error(err)
		}
	})
	gpg := func(input string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "gpg", append([]string{"--homedir", dir, "--batch", "--disable-dirmngr"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("gpg %v: %v", args, err)
		}
		return string(out)
	}
	gpg("", "--passphrase", "", "--quick-generate-key", "pillar", "future-default", "default", "never")
	return dir, func(plain string) string { return gpg(plain, "--armor", "--recipient", "pillar", "--encrypt") }
}

func TestGPG(t *testing.T) {
	dir, encrypt := keyring(t)
	r, secret := newRenderer(t, Options{GPGKeyDir: dir}), encrypt("s3cret\n")

	t.Run("pipeline", func(t *testing.T) {
		source := "#!yaml|gpg\nn: 1\na:\n- |\n  " + strings.ReplaceAll(secret, "\n", "\n  ")
		if got := outcome(t, r, Input{}, source); got != "{'n': 1, 'a': ['s3cret']}" {
			t.Errorf("got %s", got)
		}
	})
	t.Run("values", func(t *testing.T) {
		in := value.NewList("<"+secret+"|"+secret, strings.ReplaceAll(secret, "\n", `\n`), encrypt("\xff"), "plain\n")
		original := value.Clone(in)
		got, err := r.Decrypt(t.Context(), in)
		if value.Repr(got) != `['<s3cret\n\n|s3cret', 's3cret', b'\xff', 'plain\n']` || !value.Equal(in, original) {
			t.Errorf("got %v, %v from %v", got, err, in)
		}
	})
	t.Run("failure", func(t *testing.T) {
		broken := gpgBegin + "\n\nAAAA\n" + gpgEnd
		if _, err := r.Decrypt(t.Context(), value.NewMap("db", broken)); err == nil || !strings.Contains(err.Error(), "db: gpg could not decrypt") {
			t.Errorf("got %v", err)
		}
		if got, err := newRenderer(t, Options{GPGKeyDir: dir, GPGMayFail: true}).Decrypt(t.Context(), broken); got != broken {
			t.Errorf("got %v, %v", got, err)
		}
	})
}
