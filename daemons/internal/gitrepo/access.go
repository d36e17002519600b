package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/brine/brine/daemons/internal/atomicfile"
	"github.com/brine/brine/framing/value"
)

// access says how to reach a remote. Its secrets go to git in the environment,
// which unlike a command line only the same user can read.
type access struct {
	ssh                 bool
	origin              string // scheme and host, for HTTP
	user, password      string
	proxy               string
	skipVerify          bool
	privkey, passphrase string
}

var (
	schemeForm = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	scpForm    = regexp.MustCompile(`^(\w[\w.+-]*@)?(\w[\w.-]*|\[[0-9A-Fa-f:.]+\]):[^:-]`)
)

// parseAccess checks a URL and returns it without credentials. No error quotes
// a URL that may still hold some.
func parseAccess(raw string, set *value.Map) (string, *access, error) {
	a := &access{privkey: text(set, "privkey"), passphrase: text(set, "passphrase"), proxy: text(set, "proxy")}
	switch {
	case strings.ContainsFunc(raw, func(c rune) bool { return c < ' ' }):
		return "", nil, errors.New("the URL holds a control character")
	case filepath.IsAbs(raw), strings.HasPrefix(raw, "file:///"):
		return raw, a, nil
	case !schemeForm.MatchString(raw):
		if a.ssh = scpForm.MatchString(raw); !a.ssh {
			return "", nil, errors.New("expected a URL of https, http, ssh, git or file, user@host:path, or an absolute path")
		}
		return raw, a, nil
	}
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" || u.Host[0] == '-' || strings.HasPrefix(u.User.Username(), "-") {
		return "", nil, errors.New("the URL is malformed")
	}
	switch u.Scheme {
	case "http", "https":
		if err := a.parseHTTP(u, set); err != nil {
			return "", nil, err
		}
		u.User = nil
		return u.String(), a, nil
	case "ssh", "git+ssh", "git":
		if _, has := u.User.Password(); has {
			return "", nil, fmt.Errorf("a URL of %s cannot hold a password", u.Scheme)
		}
		a.ssh = u.Scheme != "git"
		return raw, a, nil
	}
	return "", nil, fmt.Errorf("the scheme %s is not allowed; use https, http, ssh, git or file", u.Scheme)
}

func (a *access) parseHTTP(u *url.URL, set *value.Map) error {
	a.origin = u.Scheme + "://" + u.Host
	a.user, a.password = text(set, "user"), text(set, "password")
	for _, name := range []string{"ssl_verify", "insecure_auth"} {
		if _, isText := set.Get(name).(string); isText {
			return fmt.Errorf("%s: expected True or False", name)
		}
	}
	a.skipVerify = set.Get("ssl_verify") != nil && !set.Bool("ssl_verify")
	password, inURL := u.User.Password()
	switch {
	case inURL, u.User != nil && a.password == "":
		a.user, a.password = u.User.Username(), password
	case a.user == "" && a.password == "":
	case u.Scheme == "http" && !set.Bool("insecure_auth"):
		return errors.New("the password would be sent in the clear; use https, or set insecure_auth")
	default:
		if a.user = cmp.Or(u.User.Username(), a.user); a.user == "" || a.password == "" {
			return errors.New("user and password must be set together")
		}
	}
	if strings.ContainsAny(a.user+a.password, "\r\n\x00") {
		return errors.New("user or password holds a line break")
	}
	return nil
}

const (
	credentialHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$BRINE_GIT_USER" "$BRINE_GIT_PASSWORD"; }; f`
	// Any other question, such as whether to trust a new host, is refused.
	askpassScript = "#!/bin/sh\ncase $1 in 'Enter passphrase'*) printf '%s\\n' \"$BRINE_GIT_PASSPHRASE\" ;; *) exit 1 ;; esac\n"
)

// authorize adds to a fetch what it needs to reach the remote.
func (r *Repo) authorize(ctx context.Context, c *call) error {
	a := r.remote.access
	if a.ssh {
		return r.authorizeSSH(ctx, c)
	}
	if a.origin == "" {
		return nil
	}
	if a.skipVerify {
		c.env = append(c.env, "GIT_SSL_NO_VERIFY=1")
	}
	if a.proxy != "" {
		c.options = append(c.options, "--config-env=http.proxy=BRINE_GIT_PROXY")
		c.env = append(c.env, "BRINE_GIT_PROXY="+a.proxy)
	}
	if a.user != "" || a.password != "" {
		options, env := Credentials(a.origin, a.user, a.password)
		c.options, c.env = append(c.options, options...), append(c.env, env...)
	}
	return nil
}

// Credentials returns the options and variables with which git gives a user and
// password to one origin, such as https://example.com, and keeps them nowhere.
func Credentials(origin, user, password string) (options, env []string) {
	// The site's helpers would store the password, and a redirect must not get it.
	return []string{"-c", "credential.helper=", "-c", "credential." + origin + ".helper=" + credentialHelper},
		[]string{"BRINE_GIT_USER=" + user, "BRINE_GIT_PASSWORD=" + password}
}

func (r *Repo) authorizeSSH(ctx context.Context, c *call) error {
	a := r.remote.access
	configured, err := r.git(ctx, call{args: []string{"config", "--default=", "core.sshCommand"}})
	if err != nil {
		return err
	}
	command := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), strings.TrimSpace(string(configured)), `"${GIT_SSH:-ssh}"`) +
		" -o ControlMaster=no -o ConnectTimeout=30 -o ServerAliveInterval=20"
	if a.privkey != "" {
		if _, err := os.Stat(a.privkey); err != nil {
			return fmt.Errorf("privkey: %w", err)
		}
		command += ` -o IdentitiesOnly=yes -i "$BRINE_GIT_KEY"`
		c.env = append(c.env, "BRINE_GIT_KEY="+a.privkey)
	}
	if a.passphrase == "" {
		command += " -o BatchMode=yes"
	} else {
		askpass := filepath.Join(r.dir, "askpass")
		if have, _ := os.ReadFile(askpass); string(have) != askpassScript {
			if err := atomicfile.Write(askpass, []byte(askpassScript), 0o700); err != nil {
				return err
			}
		}
		command += " -o BatchMode=no -o PreferredAuthentications=publickey -o NumberOfPasswordPrompts=1"
		// OpenSSH before 8.4 asks the program only if there seems to be a display.
		c.env = append(c.env, "SSH_ASKPASS="+askpass, "SSH_ASKPASS_REQUIRE=force", "DISPLAY=none", "BRINE_GIT_PASSPHRASE="+a.passphrase)
	}
	c.env = append(c.env, "GIT_SSH_COMMAND="+command, "GIT_SSH_VARIANT=ssh")
	return nil
}

// redact removes secrets from what git, or a server through it, has said.
func (a *access) redact(message string) string {
	secrets := []string{a.proxy, cmp.Or(a.password, a.user), a.passphrase} // a user alone is a token
	if u, err := url.Parse(a.proxy); err == nil {
		password, _ := u.User.Password()
		secrets = append(secrets, password)
	}
	for _, secret := range secrets {
		if secret != "" {
			message = strings.NewReplacer(secret, "***", url.QueryEscape(secret), "***").Replace(message)
		}
	}
	return message
}
