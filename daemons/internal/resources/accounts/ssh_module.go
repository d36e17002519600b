package accounts

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

type oneKeyArgs struct {
	keysOf
	Key string `salt:"key,required" doc:"The key, in base64."`
}

type wholeKeyArgs struct {
	oneKeyArgs
	keyParts
	_ any `salt:"cache_keys,unsupported"`
}

type keySourceArgs struct {
	keysOf
	Source  string `salt:"source,required" doc:"A file of keys."`
	Saltenv string `salt:"saltenv" default:"base" doc:"The environment of a salt:// source."`
}

type hostArgs struct {
	Host string `salt:"hostname,required" doc:"The host's name or address."`
	hostsOf
	Port int `salt:"port" doc:"The server's port; by default 22."`
}

type wantedHostArgs struct {
	Host string `salt:"hostname,required" doc:"The host's name or address."`
	wantedHost
}

func sshModule() module.Module[*modules.Env] {
	const wholeKey = "user key enc comment options config cache_keys fingerprint_hash_type"
	const source = "user source config saltenv fingerprint_hash_type"
	return module.New("ssh",
		module.Func("auth_keys", "Return the authorized keys of a user, or of several by name.", listAuthKeys),
		module.Func("check_key", "Say whether a key is authorized as given: exists, update or add.", checkAuthKey).Positional(wholeKey),
		module.Func("check_key_file", "Return what check_key does for each key in a file.", checkKeyFile).Positional(source),
		module.Func("set_auth_key", "Authorize a key.", setAuthKey).Positional(wholeKey),
		module.Func("set_auth_key_from_file", "Authorize the keys in a file.", setAuthKeys).Positional(source),
		module.Func("rm_auth_key", "Remove an authorized key.", func(ctx context.Context, env *modules.Env, a oneKeyArgs) (string, error) {
			return a.remove(ctx, env, authKey{key: a.Key})
		}).Positional("user key config fingerprint_hash_type"),
		module.Func("rm_auth_key_from_file", "Remove the authorized keys that are in a file.", removeAuthKeys).Positional(source),
		module.Func("get_known_host_entries", "Return the stored keys of a host, or None.", knownEntries).
			Positional("user hostname config port fingerprint_hash_type"),
		module.Func("recv_known_host_entries", "Return the keys that a server offers, or None.", receiveEntries),
		module.Func("check_known_host", "Say whether a host is known as given: exists, update or add.", checkKnownHost).
			Positional("user hostname key fingerprint config port fingerprint_hash_type"),
		module.Func("set_known_host", "Store a host's keys.", func(ctx context.Context, env *modules.Env, a wantedHostArgs) (any, error) {
			return orStatus(a.set(ctx, env, a.Host))
		}).Positional("user hostname fingerprint key port enc config hash_known_hosts timeout fingerprint_hash_type"),
		module.Func("rm_known_host", "Remove a host's keys.", func(ctx context.Context, env *modules.Env, a hostArgs) (any, error) {
			comment, err := a.remove(ctx, env, hostAndPort(a.Host, a.Port))
			return orStatus(value.NewMap("status", "removed", "comment", comment), err)
		}).Positional("user hostname config port"),
		module.Func("hash_known_hosts", "Hide the names in a known_hosts file.", hashKnownHosts),
		module.Func("host_keys", "Return this host's own keys, by type.", ownHostKeys),
	)
}

// orStatus gives a failure as a value, as Salt's functions for known hosts do.
func orStatus(result any, err error) (any, error) {
	if err != nil {
		return value.NewMap("status", "error", "error", err.Error()), nil
	}
	return result, nil
}

func listAuthKeys(ctx context.Context, env *modules.Env, a struct {
	User     any    `salt:"user" doc:"A user or a list of them; by default all."`
	Config   string `salt:"config" default:".ssh/authorized_keys" doc:"The file, absolute or under the user's home."`
	HashType string `salt:"fingerprint_hash_type" doc:"The hash for fingerprints; by default sha256."`
}) (*value.Map, error) {
	users, several := value.Items(a.User)
	if !value.Truthy(a.User) {
		text, err := tools{env: env}.list(ctx, "passwd")
		if err != nil {
			return nil, err
		}
		for _, u := range passwd.ParseUsers(text) {
			users = append(users, u.Name)
		}
	} else if !several {
		return keysOf{value.Str(a.User), a.Config, a.HashType}.describe()
	}
	all := value.NewMap()
	for _, user := range users {
		keys, err := keysOf{value.Str(user), a.Config, a.HashType}.describe()
		if err != nil { // one user's odd file must not hide the keys of the rest
			env.Log.Warn("Cannot read authorized keys", "user", user, "error", err)
		} else if keys.Len() > 0 {
			all.Set(value.Str(user), keys)
		}
	}
	return all, nil
}

func (o keysOf) describe() (*value.Map, error) {
	file, err := o.read()
	if err != nil {
		return nil, err
	}
	keys := value.NewMap()
	for _, k := range parseAuthKeys(file.text) {
		sum, err := fingerprint(k.key, o.HashType)
		if err != nil {
			return nil, err
		}
		var options []string
		if k.options != "" {
			options = strings.Split(k.options, ",")
		}
		keys.Set(k.key, value.NewMap("enc", k.enc, "comment", strings.Join(strings.Fields(k.comment), " "), "options", options, "fingerprint", sum))
	}
	return keys, nil
}

func checkAuthKey(_ context.Context, _ *modules.Env, a wholeKeyArgs) (string, error) {
	k, err := a.with(a.Key).checked()
	if err != nil {
		return "", err
	}
	file, err := a.read()
	return file.status(k).String(), err
}

func checkKeyFile(ctx context.Context, env *modules.Env, a keySourceArgs) (*value.Map, error) {
	keys, err := fetchKeys(ctx, env, a.Source, a.Saltenv, nil)
	if err != nil {
		return nil, err
	}
	file, err := a.read()
	statuses := value.NewMap()
	for _, k := range keys {
		statuses.Set(k.key, file.status(k).String())
	}
	return statuses, err
}

func putResult(status keyStatus, err error) (string, error) {
	return [...]string{keyExists: "no change", keyNew: "new", keyChanged: "replace"}[status], err
}

func setAuthKey(ctx context.Context, env *modules.Env, a wholeKeyArgs) (string, error) {
	if len(strings.Fields(a.Key)) > 1 {
		return "invalid", nil
	}
	if !validKey(a.Key) {
		return "Invalid public key", nil
	}
	k, err := a.with(a.Key).checked()
	if err != nil {
		return "", err
	}
	return putResult(a.put(ctx, env, k))
}

func setAuthKeys(ctx context.Context, env *modules.Env, a struct {
	keySourceArgs
	Options []string `salt:"options" doc:"Options to give each key instead of its own."`
}) (string, error) {
	keys, err := fetchKeys(ctx, env, a.Source, a.Saltenv, a.Options)
	if err != nil {
		return "", err
	}
	return putResult(a.put(ctx, env, keys...))
}

func removeAuthKeys(ctx context.Context, env *modules.Env, a keySourceArgs) (string, error) {
	keys, err := fetchKeys(ctx, env, a.Source, a.Saltenv, nil)
	if err != nil {
		return "", err
	}
	return a.remove(ctx, env, keys...)
}

func knownEntries(_ context.Context, _ *modules.Env, a struct {
	hostArgs
	HashType string `salt:"fingerprint_hash_type" doc:"The hash for fingerprints; by default sha256."`
}) (any, error) {
	f, err := a.read()
	if err != nil {
		return orStatus(nil, err)
	}
	return describeHostKeys(f.find(hostAndPort(a.Host, a.Port)), a.HashType)
}

func receiveEntries(ctx context.Context, env *modules.Env, a struct {
	Host string `salt:"hostname,required" doc:"The host's name or address."`
	scanArgs
}) (any, error) {
	keys, err := a.scan(ctx, env, a.Host)
	if err != nil {
		return nil, err
	}
	return describeHostKeys(keys, a.HashType)
}

func checkKnownHost(_ context.Context, _ *modules.Env, a wantedHostArgs) (any, error) {
	status, _, err := a.status(a.Host)
	return orStatus(status.String(), err)
}

func hashKnownHosts(ctx context.Context, env *modules.Env, a hostsOf) (any, error) {
	defer lockEdits(env)()
	f, err := a.read()
	if err != nil || f.text == "" {
		return orStatus(nil, cmp.Or(err, module.Failf("Known hosts file %s does not exist or is empty", f.path)))
	}
	comment, err := f.rewrite(ctx, hashHosts(f.text))
	return orStatus(value.NewMap("status", "updated", "comment", comment), err)
}

func ownHostKeys(_ context.Context, _ *modules.Env, a struct {
	Dir     string `salt:"keydir" doc:"The folder of the keys; by default /etc/ssh."`
	Private bool   `salt:"private" default:"true" doc:"Include the private keys."`
	Certs   bool   `salt:"certs" default:"true" doc:"Include the certificates."`
}) (*value.Map, error) {
	dir := cmp.Or(a.Dir, "/etc/ssh")
	entries, err := os.ReadDir(dir)
	keys := value.NewMap()
	for _, entry := range entries {
		name, isKey := strings.CutPrefix(entry.Name(), "ssh_host_")
		kind, suffix, found := strings.Cut(name, "_key")
		wanted := suffix == ".pub" || suffix == "" && a.Private || suffix == "-cert.pub" && a.Certs
		if isKey && found && wanted {
			text, _ := hostfile.Read(filepath.Join(dir, entry.Name()), hostfile.MaxText) // one that we may not read is empty
			keys.Set(kind+suffix, strings.TrimSpace(string(text)))
		}
	}
	return keys, err
}
