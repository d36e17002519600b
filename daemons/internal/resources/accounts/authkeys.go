package accounts

import (
	"context"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/daemons/internal/web"
)

// authKey is a line of authorized_keys.
type authKey struct{ options, enc, key, comment string }

func (k authKey) String() string {
	return strings.TrimPrefix(k.options+" ", " ") + k.enc + " " + k.key + " " + k.comment
}

func (k authKey) equal(other authKey) bool {
	return k.options == other.options && k.enc == other.enc && slices.Equal(strings.Fields(k.comment), strings.Fields(other.comment))
}

// cutField returns the first word of text, and the rest as it is written.
func cutField(text string) (field, rest string) {
	text = strings.TrimLeft(text, " \t")
	if i := strings.IndexAny(text, " \t"); i >= 0 {
		return text[:i], strings.TrimLeft(text[i:], " \t")
	}
	return text, ""
}

func isKeyType(word string) bool {
	return slices.ContainsFunc([]string{"ssh-", "ecdsa-", "sk-", "rsa-sha2-"}, func(prefix string) bool { return strings.HasPrefix(word, prefix) })
}

// optionsEnd returns the index of the first blank outside quotes, or -1 if a quote is left open.
func optionsEnd(line string) int {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case strings.HasPrefix(line[i:], `\"`):
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == ' ' || c == '\t'):
			return i
		}
	}
	if quoted {
		return -1
	}
	return len(line)
}

// parseAuthKey reads a line as sshd does.
func parseAuthKey(line string) (k authKey, ok bool) {
	line = strings.TrimSpace(line)
	if first, _ := cutField(line); !isKeyType(first) {
		end := optionsEnd(line)
		if end < 0 || strings.HasPrefix(line, "#") {
			return k, false
		}
		k.options, line = line[:end], line[end:]
	}
	k.enc, line = cutField(line)
	k.key, k.comment = cutField(line)
	return k, isKeyType(k.enc) && k.key != ""
}

func validKey(key string) bool {
	raw, err := base64.StdEncoding.DecodeString(key)
	return err == nil && len(raw) > 0 && !strings.ContainsAny(key, "\r\n")
}

func parseAuthKeys(text string) []authKey {
	var keys []authKey
	for line := range strings.Lines(text) {
		if k, ok := parseAuthKey(line); ok && validKey(k.key) {
			keys = append(keys, k)
		}
	}
	return keys
}

// fullKeyType expands Salt's short names for the types of key.
func fullKeyType(enc string) (string, error) {
	switch enc {
	case "r", "rsa":
		return "ssh-rsa", nil
	case "d", "dsa", "dss":
		return "ssh-dss", nil
	case "e", "ecdsa":
		return "ecdsa-sha2-nistp256", nil
	case "ed25519":
		return "ssh-ed25519", nil
	}
	if !isKeyType(enc) || strings.ContainsAny(enc, " \t\r\n") {
		return "", module.Failf("Incorrect encryption key type '%s'.", enc)
	}
	return enc, nil
}

// checked returns k with its type in full, if it makes one line that sshd reads back as k.
func (k authKey) checked() (_ authKey, err error) {
	k.comment = strings.TrimSpace(k.comment)
	if strings.ContainsAny(k.String(), "\r\n\x00") {
		return k, module.Invalidf("An authorized key, its options and its comment must be on one line")
	}
	if optionsEnd(k.options) != len(k.options) || strings.HasPrefix(k.options, "#") {
		return k, module.Invalidf("The options of an authorized key must have spaces only inside closed quotes")
	}
	k.enc, err = fullKeyType(k.enc)
	return k, err
}

func fingerprint(key, hashType string) (string, error) {
	if hashType == "" {
		hashType = "sha256"
	}
	h, err := hostfile.NewHash(strings.ToLower(hashType))
	if err != nil {
		return "", module.Failf("The fingerprint_hash_type %s is not supported.", hashType)
	}
	raw, _ := base64.StdEncoding.DecodeString(key) // callers pass valid keys
	h.Write(raw)
	return strings.ReplaceAll(fmt.Sprintf("% x", h.Sum(nil)), " ", ":"), nil
}

// keyStatus is what putting a key in a file comes to, from least to most.
type keyStatus int

const (
	keyExists keyStatus = iota
	keyNew
	keyChanged
)

// String returns the word of ssh.check_key.
func (s keyStatus) String() string { return [...]string{"exists", "add", "update"}[s] }

// authKeys is the text of an authorized_keys file.
type authKeys struct{ text string }

func (a *authKeys) status(want authKey) keyStatus {
	status := keyNew
	for line := range strings.Lines(a.text) {
		if !strings.Contains(line, want.key) { // parsing every line for each of many keys is slow
			continue
		}
		if k, ok := parseAuthKey(line); ok && k.key == want.key && validKey(k.key) {
			if !k.equal(want) {
				return keyChanged
			}
			status = keyExists
		}
	}
	return status
}

func (a *authKeys) put(k authKey) keyStatus {
	status := a.status(k)
	switch status {
	case keyNew:
		a.text = appendLine(a.text, k.String())
	case keyChanged:
		a.replace(k.String()+"\n", func(key string) bool { return key == k.key })
	case keyExists:
	}
	return status
}

// remove drops the keys that are among keys, or with among false those that
// are not, and returns them. It takes one pass, as a user decides how long the file is.
func (a *authKeys) remove(keys []authKey, among bool) (removed []string) {
	a.replace("", func(key string) bool {
		drop := slices.ContainsFunc(keys, func(k authKey) bool { return k.key == key }) == among
		if drop {
			removed = append(removed, key)
		}
		return drop
	})
	return removed
}

// replace puts with in the place of each line whose key matches. If there is
// one, it tidies the other lines as Salt does.
func (a *authKeys) replace(with string, matches func(key string) bool) {
	var b strings.Builder
	found := false
	for line := range strings.Lines(a.text) {
		if k, ok := parseAuthKey(line); ok && validKey(k.key) && matches(k.key) {
			b.WriteString(with)
			found = true
		} else if line = strings.TrimSpace(line); line != "" {
			b.WriteString(line + "\n")
		}
	}
	if found {
		a.text = b.String()
	}
}

// keysOf says whose authorized keys are meant.
type keysOf struct {
	User     string `salt:"user,required" doc:"The user whom the keys let in."`
	Config   string `salt:"config" default:".ssh/authorized_keys" doc:"The file, absolute or under the user's home; %u and %h stand for the user and the home."`
	HashType string `salt:"fingerprint_hash_type" doc:"The hash for fingerprints; by default sha256."`
}

// file returns a keyFile without a user if there is no such user.
func (o keysOf) file() (keyFile, error) {
	u, err := passwd.NSS.User(o.User)
	if u == nil {
		return keyFile{}, err
	}
	if strings.Contains(strings.NewReplacer("%%", "", "%u", "", "%h", "").Replace(o.Config), "%") {
		return keyFile{}, module.Failf("AuthorizedKeysFile path: %s has a token other than %%u, %%h and %%%%", o.Config)
	}
	return fileOf(u, strings.NewReplacer("%%", "%", "%u", u.Name, "%h", u.Home).Replace(o.Config)), nil
}

func fileOf(u *passwd.User, path string) keyFile {
	if !filepath.IsAbs(path) {
		path = filepath.Join("/", u.Home, path)
	}
	return keyFile{path, u}
}

// read returns no keys for a user who does not exist.
func (o keysOf) read() (*authKeys, error) {
	f, err := o.file()
	if f.user == nil {
		return &authKeys{}, err
	}
	text, _, err := f.read()
	return &authKeys{text}, err
}

// edit writes the file back, once, if change alters it.
func (o keysOf) edit(ctx context.Context, env *modules.Env, change func(*authKeys)) error {
	defer lockEdits(env)()
	f, err := o.file()
	if err != nil {
		return err
	}
	var before string
	var attrs hostfile.Attrs
	if f.user != nil {
		if before, attrs, err = f.read(); err != nil {
			return err
		}
	}
	keys := authKeys{before}
	if change(&keys); keys.text == before {
		return nil
	}
	if f.user == nil {
		return module.Failf("User '%s' does not exist", o.User)
	}
	return f.write(ctx, keys.text, attrs)
}

// put adds or updates keys, and returns the most that this came to.
func (o keysOf) put(ctx context.Context, env *modules.Env, keys ...authKey) (status keyStatus, err error) {
	err = o.edit(ctx, env, func(file *authKeys) {
		for _, k := range keys {
			status = max(status, file.put(k))
		}
	})
	return status, err
}

// The results of removing keys.
const (
	keyRemoved    = "Key removed"
	keyNotPresent = "Key not present"
)

func (o keysOf) remove(ctx context.Context, env *modules.Env, keys ...authKey) (string, error) {
	result := keyNotPresent
	err := o.edit(ctx, env, func(file *authKeys) {
		if file.remove(keys, true) != nil {
			result = keyRemoved
		}
	})
	return result, err
}

// fetchKeys returns the keys in a source, with other options if any are given.
func fetchKeys(ctx context.Context, env *modules.Env, source, saltenv string, options []string) ([]authKey, error) {
	path, err := env.Fetch(ctx, source, saltenv, modules.FetchOptions{})
	if err != nil {
		return nil, err
	}
	text, err := hostfile.Read(path, hostfile.MaxText)
	if err != nil {
		return nil, err
	}
	keys := parseAuthKeys(string(text))
	if len(keys) == 0 {
		return nil, module.Failf("No keys detected in %s. Is file properly formatted?", web.Redact(source))
	}
	for i, k := range keys {
		if len(options) > 0 {
			k.options = strings.Join(options, ",")
		}
		k.comment = strings.Join(strings.Fields(k.comment), " ")
		if keys[i], err = k.checked(); err != nil {
			return nil, err
		}
	}
	return keys, nil
}
