package fleet

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// Commit writes files into the git repository at dir, making it if need be, and
// commits them on the branch master. git runs with an environment of its own,
// so that neither the user's settings nor a GIT_DIR can lead it elsewhere.
func (f *Fleet) Commit(ctx context.Context, dir string, files map[string]string) error {
	for name, content := range files {
		if err := WriteFile(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	git := []string{
		"-i", "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "git", "-C", dir,
		"-c", "user.name=fleet", "-c", "user.email=fleet@example.com", "-c", "gc.auto=0", "-c", "init.defaultBranch=master",
	}
	for _, args := range [][]string{{"init", "-q"}, {"add", "."}, {"commit", "-m", "Change the tree"}} {
		if _, err := f.output(ctx, Command{Path: "env", Args: append(git[:len(git):len(git)], args...)}); err != nil {
			return err
		}
	}
	return nil
}

// Encrypt makes a gpg key in the new folder keys, and returns text encrypted to it.
func (f *Fleet) Encrypt(ctx context.Context, keys, text string) (string, error) {
	if err := os.Mkdir(keys, 0o700); err != nil {
		return "", err
	}
	gpg := func(args ...string) (string, error) {
		return f.output(ctx, Command{Path: "gpg", Args: append([]string{"--homedir", keys, "--batch"}, args...), Stdin: text})
	}
	if _, err := gpg("--passphrase", "", "--quick-generate-key", "fleet", "rsa2048", "encrypt", "never"); err != nil {
		return "", err
	}
	return gpg("--armor", "--encrypt", "--recipient", "fleet")
}

func (f *Fleet) output(ctx context.Context, c Command) (string, error) {
	r, err := f.Run(ctx, c)
	if err == nil && r.Code != 0 {
		err = fmt.Errorf("%s: %s", c, r)
	}
	return r.Stdout, err
}
