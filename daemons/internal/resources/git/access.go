package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/gitrepo"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
)

type keys struct {
	Identity []string `salt:"identity" doc:"Private keys for SSH, tried in turn: absolute paths or salt:// URLs."`
}

type login struct {
	HTTPSUser string `salt:"https_user" doc:"The user for HTTPS. It is not kept in the repository."`
	HTTPSPass string `salt:"https_pass" doc:"The password for HTTPS. It is not kept in the repository."`
}

// access is what it takes to reach a remote.
type access struct {
	identities []string
	saltenv    string
	secret     string
	lookOnly   bool // so ssh must not remember a new host
}

func (a access) hide(message string) string {
	if a.secret != "" {
		message = strings.NewReplacer(a.secret, "<redacted>", url.QueryEscape(a.secret), "<redacted>").Replace(message)
	}
	return web.RedactText(message)
}

// logIn makes r ready to give the credentials to the URL's server, and returns
// the URL without any. No error quotes the URL.
func (r *repo) logIn(address string, l login) (string, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	host, path, hasPath := strings.Cut(rest, "/")
	given := l != login{}
	if given && !strings.EqualFold(scheme, "https") {
		return "", module.Invalidf("Basic Auth only supported for HTTPS")
	}
	at := strings.LastIndex(host, "@")
	overHTTP := strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https")
	if overHTTP && at < 0 && web.RedactText(address) != address {
		return "", module.Invalidf("A slash in the URL's password must be written %%2F")
	}
	if !given && (at < 0 || !overHTTP) {
		return address, nil
	}
	user, password, _ := strings.Cut(host[:max(at, 0)], ":")
	user, password = cmp.Or(l.HTTPSUser, unescape(user)), cmp.Or(l.HTTPSPass, unescape(password))
	if strings.ContainsAny(user+password, "\r\n\x00") {
		return "", module.Invalidf("The user or password holds a line break")
	}
	address = scheme + "://" + host[at+1:]
	options, vars := gitrepo.Credentials(address, user, password)
	r.options, r.secret = slices.Concat(r.options, options), cmp.Or(password, user) // a user alone is a token
	for _, entry := range vars {
		name, text, _ := strings.Cut(entry, "=")
		*r = r.with(name, text)
	}
	if hasPath {
		address += "/" + path
	}
	return address, nil
}

// unescape leaves a stray percent sign as it is, as git does.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// reach runs a command that talks to a remote. It offers one key at a time,
// since a server may accept a key and only then refuse it the repository.
func (r repo) reach(ctx context.Context, args ...string) (modules.Output, error) {
	if len(r.identities) == 0 {
		return r.must(ctx, args...)
	}
	var problems []string
	for _, identity := range r.identities {
		out, err := r.reachAs(ctx, identity, args)
		if err == nil || ctx.Err() != nil {
			return out, err
		}
		problems = append(problems, reason(err))
	}
	return modules.Output{}, module.Failf("Unable to authenticate using identity file:\n\n%s", strings.Join(problems, "\n"))
}

func (r repo) reachAs(ctx context.Context, identity string, args []string) (out modules.Output, err error) {
	path := hostfile.ExpandHome(identity)
	if _, served := fileclient.Parse(identity, r.saltenv); served {
		if path, err = r.lendKey(ctx, identity); err == nil {
			defer func() { err = errors.Join(err, os.Remove(path)) }()
		}
	} else if !filepath.IsAbs(path) {
		return out, fmt.Errorf("identity '%s' is not an absolute path", identity)
	} else {
		_, err = os.Stat(path)
	}
	if errors.Is(err, os.ErrNotExist) {
		return out, fmt.Errorf("identity '%s' does not exist", identity)
	} else if err != nil {
		return out, err
	}
	command := `ssh -o BatchMode=yes -o ControlMaster=no -o StrictHostKeyChecking=accept-new -o IdentitiesOnly=yes -i "$BRINE_GIT_KEY"`
	if r.lookOnly {
		command += ` -o 'UserKnownHostsFile=/dev/null ~/.ssh/known_hosts'` // a new key goes to the first
	}
	return r.with("GIT_SSH_COMMAND", command).with("BRINE_GIT_KEY", path).must(ctx, args...)
}

// lendKey copies a key of the file server to a file that only the user can read.
func (r repo) lendKey(ctx context.Context, source string) (string, error) {
	cached, err := r.env.Fetch(ctx, source, r.saltenv, modules.FetchOptions{})
	if err != nil {
		return "", err
	}
	key, err := hostfile.Read(cached, 1<<20)
	if err != nil {
		return "", err
	}
	f, err := os.CreateTemp("", "brine-key-")
	if err != nil {
		return "", err
	}
	_, err = f.Write(key)
	if uid, known := hostfile.UID(r.user); err == nil && r.user != "" && known {
		err = f.Chown(uid, -1)
	}
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}
