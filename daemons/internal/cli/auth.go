package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

// AuthFlags are the flags of external authentication.
type AuthFlags struct {
	backend, user, password string
	makeToken               bool
}

// AddAuthFlags adds -a, -T, --username and --password.
func AddAuthFlags(fs *pflag.FlagSet) *AuthFlags {
	f := new(AuthFlags)
	fs.StringVarP(&f.backend, "auth", "a", "", "log in through this `BACKEND` of external_auth")
	Alias(fs, "auth", "eauth", "external-auth")
	fs.BoolVarP(&f.makeToken, "make-token", "T", false, "with -a, keep a token so that later commands need no password")
	fs.StringVar(&f.user, "username", "", "with -a, the `NAME` to log in with (default: ask)")
	fs.StringVar(&f.password, "password", "", "with -a, the `PASSWORD`, which other users of this host can see (default: ask)")
	return f
}

// Check refuses flags that would do nothing.
func (f *AuthFlags) Check() error {
	if f.backend == "" && (f.makeToken || f.user != "" || f.password != "") {
		return errors.New("--make-token, --username and --password need --auth")
	}
	return nil
}

// LogIn gives c the credentials that the flags ask for. Without -a, it gives a
// kept token to a user who cannot read a key.
func (f *AuthFlags) LogIn(ctx context.Context, cfg *config.Master, c *client.Client, stdin io.Reader, prompts io.Writer) error {
	if f.backend == "" {
		if _, err := c.Key(); err != nil {
			if token := keptToken(cfg); token != "" {
				c.Credentials = value.NewMap("token", token)
			}
		}
		return nil
	}
	if token := keptToken(cfg); token != "" && !f.makeToken && f.password == "" {
		data, err := c.Token(ctx, token)
		if err != nil {
			return err
		}
		if data.Text("eauth") == f.backend && (f.user == "" || f.user == data.Text("name")) {
			c.Credentials = value.NewMap("token", token)
			return nil
		}
	}
	password, err := f.complete(ctx, c.User, stdin, prompts)
	if c.Credentials = password; err != nil || !f.makeToken {
		return err
	}
	token, err := c.MakeToken(ctx, password)
	if err != nil {
		return err
	}
	c.Credentials = value.NewMap("token", token)
	return keepToken(cfg, token)
}

// complete asks for what the flags leave out.
func (f *AuthFlags) complete(ctx context.Context, self string, stdin io.Reader, prompts io.Writer) (_ *value.Map, err error) {
	user, password := f.user, f.password
	if user == "" {
		user, err = ask(ctx, stdin, prompts, "username", true)
	}
	if password == "" && err == nil {
		password, err = ask(ctx, stdin, prompts, "password", false)
	}
	return value.NewMap("eauth", f.backend, "username", cmp.Or(user, strings.TrimPrefix(self, "sudo_")), "password", password), err
}

func tokenPath(cfg *config.Master) (string, error) {
	rest, inHome := strings.CutPrefix(cfg.TokenFile, "~/")
	if !inHome {
		return rest, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, rest), err
}

// keptToken returns nothing if there is no token to be read.
func keptToken(cfg *config.Master) string {
	path, err := tokenPath(cfg)
	if err != nil {
		return ""
	}
	token, _ := os.ReadFile(path)
	return strings.TrimSpace(string(token))
}

func keepToken(cfg *config.Master, token string) error {
	path, err := tokenPath(cfg)
	if err == nil {
		err = atomicfile.Write(path, []byte(token), 0o600)
	}
	if err != nil {
		return fmt.Errorf("keeping the token: %w", err)
	}
	return nil
}
