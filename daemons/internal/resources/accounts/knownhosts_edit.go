package accounts

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

// hostsOf says which known_hosts file is meant.
type hostsOf struct {
	User   string `salt:"user" doc:"The user whose file it is; by default it is the system's."`
	Config string `salt:"config" doc:"The file, absolute or under the user's home."`
}

func (o hostsOf) config() string {
	if o.User == "" {
		return cmp.Or(o.Config, "/etc/ssh/ssh_known_hosts")
	}
	return cmp.Or(o.Config, ".ssh/known_hosts")
}

// noSuchUser is the error for a file whose user does not exist.
type noSuchUser string

func (name noSuchUser) Error() string { return fmt.Sprintf("User %s does not exist", string(name)) }

// hostsFile is a known_hosts file as it was read.
type hostsFile struct {
	keyFile
	text  string
	attrs hostfile.Attrs
}

func (o hostsOf) read() (f hostsFile, err error) {
	f.path = o.config()
	if o.User != "" {
		u, err := passwd.NSS.User(o.User)
		if u == nil {
			return f, cmp.Or(err, error(noSuchUser(o.User)))
		}
		f.keyFile = fileOf(u, f.path)
	} else if !filepath.IsAbs(f.path) {
		return f, module.Failf(`If not specifying a "user", specify an absolute "config".`)
	}
	f.text, f.attrs, err = f.read()
	if f.user != nil { // ssh adds to the file as that user
		f.attrs = f.newAttrs().WithMode(f.attrs.Mode)
	}
	return f, err
}

func (f hostsFile) find(host string) []hostKey {
	return hostKeysIn(f.text, func(h hostKey) bool { return h.names(host) })
}

// rewrite keeps the former text beside the file, and says so, as ssh-keygen does.
func (f hostsFile) rewrite(ctx context.Context, text string) (string, error) {
	if err := (keyFile{f.path + ".old", f.user}).write(ctx, f.text, f.attrs); err != nil {
		return "", err
	}
	return fmt.Sprintf("%[1]s updated.\nOriginal contents retained as %[1]s.old", f.path), f.write(ctx, text, f.attrs)
}

func (o hostsOf) remove(ctx context.Context, env *modules.Env, host string) (comment string, err error) {
	defer lockEdits(env)()
	f, err := o.read()
	if err != nil {
		return "", err
	}
	rest, found := withoutHost(f.text, host, "")
	if found == "" {
		return fmt.Sprintf("Host %s not found in %s", host, f.path), nil
	}
	comment, err = f.rewrite(ctx, rest)
	return found + comment, err
}

// hostAndPort returns a server's name as known_hosts has it.
func hostAndPort(host string, port int) string {
	if port == 0 || port == 22 {
		return host
	}
	return fmt.Sprintf("[%s]:%d", host, port)
}

// scanArgs say how to ask a server for its keys.
type scanArgs struct {
	Enc      string `salt:"enc,orfalse" doc:"The type of the key."`
	Port     int    `salt:"port" doc:"The server's port; by default 22."`
	Hash     bool   `salt:"hash_known_hosts" default:"true" doc:"Hide the names of hosts."`
	Timeout  int    `salt:"timeout" default:"5" doc:"Seconds to wait for the server."`
	HashType string `salt:"fingerprint_hash_type" doc:"The hash for fingerprints; by default sha256."`
}

func checkHost(host string, more ...string) error {
	if host == "" || strings.ContainsAny(host[:1], "-#@") || strings.ContainsAny(host+strings.Join(more, ""), " \t\r\n\x00") {
		return module.Invalidf("The host %s, its key and the key's type must each be one plain word", value.Repr(host))
	}
	return nil
}

// scan returns the keys that a server offers, in order of type.
func (a scanArgs) scan(ctx context.Context, env *modules.Env, host string) ([]hostKey, error) {
	if err := checkHost(host, a.Enc); err != nil {
		return nil, err
	}
	argv := []string{"ssh-keyscan", "-T", strconv.Itoa(a.Timeout), "-p", strconv.Itoa(cmp.Or(a.Port, 22))}
	if a.Enc != "" {
		argv = append(argv, "-t", a.Enc)
	}
	if a.Hash {
		argv = append(argv, "-H")
	}
	for range 5 { // a busy server drops connections that have not logged in
		out, err := env.Exec(ctx, modules.Program{Args: append(argv, host)})
		if err != nil || out.Stdout != "" || out.Stderr != "" {
			keys := hostKeysIn(out.Stdout, func(hostKey) bool { return true })
			slices.SortStableFunc(keys, func(a, b hostKey) int { return strings.Compare(a.enc, b.enc) })
			return keys, err
		}
	}
	return nil, nil
}

// keyText is a key without the line end that a file or a YAML block gives it.
type keyText string

// Coerce implements module.Coercer.
func (k *keyText) Coerce(v any) error {
	var text module.Opt[string]
	err := text.Coerce(v)
	*k = keyText(strings.TrimSpace(text.Value))
	return err
}

// wantedHost describes a host's entries, apart from its name.
type wantedHost struct {
	hostsOf
	Fingerprint string  `salt:"fingerprint,orfalse" doc:"The fingerprint, in hex with colons, that the server's key must have."`
	Key         keyText `salt:"key,orfalse" doc:"The key; by default the server is asked."`
	scanArgs
}

// pinned returns those of keys that are the key or have the fingerprint asked for.
func (w wantedHost) pinned(keys []hostKey) []hostKey {
	return slices.DeleteFunc(slices.Clone(keys), func(h hostKey) bool {
		if w.Key != "" {
			return h.key != string(w.Key)
		}
		sum, _ := fingerprint(h.key, w.HashType) // status has checked the type
		return w.Fingerprint != "" && !strings.EqualFold(sum, w.Fingerprint)
	})
}

// status compares the file with what is known without asking the server.
func (w wantedHost) status(host string) (keyStatus, []hostKey, error) {
	if _, err := fingerprint("", w.HashType); err != nil {
		return 0, nil, err
	}
	f, err := w.read()
	stored := f.find(hostAndPort(host, w.Port))
	switch {
	case len(stored) == 0:
		return keyNew, nil, err
	case len(w.pinned(stored)) == 0:
		return keyChanged, stored, nil
	}
	return keyExists, stored, nil
}

// keyTexts returns the keys of one type, or with no enc of any.
func keyTexts(keys []hostKey, enc string) []string {
	var texts []string
	for _, h := range keys {
		if enc == "" || h.enc == enc {
			texts = append(texts, h.key)
		}
	}
	return texts
}

// offered returns the entries to store: the key given, or those of the server
// that the fingerprint vouches for.
func (w wantedHost) offered(ctx context.Context, env *modules.Env, host string) ([]hostKey, error) {
	if w.Key != "" && w.Enc == "" {
		return nil, module.Failf(`Required argument "enc" if using "key" argument.`)
	}
	if w.Key != "" {
		return []hostKey{{hostAndPort(host, w.Port), w.Enc, string(w.Key)}}, checkHost(host, w.Enc, string(w.Key))
	}
	keys, err := w.scan(ctx, env, host)
	if len(keys) == 0 {
		return nil, cmp.Or(err, module.Failf("Unable to receive remote host keys"))
	}
	if keys = w.pinned(keys); len(keys) == 0 {
		return nil, module.Failf("Remote host public keys found but none of their fingerprints match the one you have provided")
	}
	return keys, nil
}

// set returns the result of ssh.set_known_host.
func (w wantedHost) set(ctx context.Context, env *modules.Env, host string) (*value.Map, error) {
	if w.Hash && hostAndPort(host, w.Port) != host {
		return nil, module.Failf("argument port can not be used in conjunction with argument hash_known_hosts")
	}
	status, stored, err := w.status(host)
	if err != nil {
		return nil, err
	}
	unchanged := value.NewMap("status", "exists", "keys", keyTexts(stored, w.Enc))
	if status == keyExists && (w.Key != "" || w.Fingerprint != "") {
		return unchanged, nil
	}
	keys, err := w.offered(ctx, env, host)
	if err != nil {
		return nil, err
	}
	enc := w.Enc
	if enc != "" {
		enc = keys[0].enc // ssh-keyscan takes short names, such as rsa
	}
	if slices.Equal(sortedSet(keyTexts(keys, "")), sortedSet(keyTexts(stored, enc))) {
		return unchanged, nil
	}
	old, _ := describeHostKeys(stored, w.HashType)
	now, _ := describeHostKeys(keys, w.HashType)
	if w.Key != "" {
		entry := value.NewMap("hostname", host, "enc", w.Enc, "key", string(w.Key))
		if keys[0].hosts != host {
			entry.Set("port", w.Port)
		}
		now = value.NewList(entry)
	}
	return value.NewMap("status", "updated", "old", old, "new", now), w.store(ctx, env, host, enc, keys)
}

func (w wantedHost) store(ctx context.Context, env *modules.Env, host, enc string, keys []hostKey) error {
	defer lockEdits(env)()
	f, err := w.read()
	if err != nil {
		return err
	}
	f.text, _ = withoutHost(f.text, hostAndPort(host, w.Port), enc)
	for _, h := range keys {
		f.text = appendLine(f.text, h.String())
	}
	if w.Key == "" || !w.Hash {
		return f.write(ctx, f.text, f.attrs)
	}
	_, err = f.rewrite(ctx, hashHosts(f.text))
	return err
}
