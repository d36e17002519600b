package packages

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// keyIDs is one ID or several, in hexadecimal. YAML makes a number of 0x1234ABCD.
type keyIDs []string

// Coerce implements module.Coercer.
func (k *keyIDs) Coerce(v any) error {
	items, isList := value.Items(v)
	if !isList && v != nil {
		items = []any{v}
	}
	for _, item := range items {
		id := strings.ReplaceAll(value.Str(item), " ", "")
		if _, isText := item.(string); !isText {
			id = fmt.Sprintf("0x%08x", item)
		}
		if digits := strings.TrimPrefix(id, "0x"); len(digits) < 8 || strings.Trim(digits, "0123456789abcdefABCDEF") != "" {
			return fmt.Errorf("must be a key's ID or fingerprint, not %s", value.Repr(item))
		}
		*k = append(*k, id)
	}
	return nil
}

// keyArgs say where the key that signs an apt repository comes from.
type keyArgs struct {
	KeyURL           string `salt:"key_url,orfalse" doc:"apt: the URL or path of the signing key."`
	KeyText          string `salt:"key_text,orfalse" doc:"apt: the signing key itself, armoured."`
	Keyid            keyIDs `salt:"keyid,orfalse" doc:"apt: the fingerprints of keys to get from keyserver."`
	Keyserver        string `salt:"keyserver,orfalse" doc:"apt: a host, or an hkp://, hkps:// or http(s):// URL."`
	Aptkey           bool   `salt:"aptkey" default:"true" doc:"apt: add the key with apt-key, if there is one, unless the file that signed-by names is missing."`
	AllowInsecureKey bool   `salt:"allow_insecure_key" default:"true" doc:"apt: accept an http:// key_url."`
	Saltenv          string `salt:"saltenv" doc:"The environment of a salt:// key_url."`
}

// keyPlan is the installation of a repository's key.
type keyPlan struct {
	apt
	keyArgs
	signedBy string // the file to write, or empty for apt-key
}

func (k keyArgs) given() bool { return k.KeyURL != "" || k.KeyText != "" || len(k.Keyid) > 0 }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (a apt) planKeys(s *source, r repoArgs) (keyPlan, error) {
	k := keyPlan{a, r.keyArgs, s.option("signed-by")}
	switch fromServer := len(k.Keyid) > 0 || k.Keyserver != ""; {
	case k.KeyURL != "" && k.KeyText != "":
		return k, module.Invalidf(`You may not use both "key_url" and "key_text" argument.`)
	case fromServer && k.KeyURL+k.KeyText != "":
		return k, module.Invalidf(`You may not use both "keyid"/"keyserver" and "%s" argument.`, either(k.KeyURL != "", "key_url", "key_text"))
	case len(k.Keyid) > 0 && k.Keyserver == "":
		return k, module.Invalidf("both keyserver and keyid options required.")
	case strings.HasPrefix(strings.ToLower(strings.TrimSpace(k.KeyURL)), "http:") && !k.AllowInsecureKey:
		return k, module.Invalidf("Cannot have 'key_url' using http with 'allow_insecure_key' set to False")
	}
	if !filepath.IsAbs(k.signedBy) || k.Aptkey && onPath("apt-key") && exists(k.signedBy) {
		k.signedBy = ""
	}
	return k, nil
}

// missing reports whether the key belongs in a file that is not there.
func (k keyPlan) missing() bool { return k.given() && k.signedBy != "" && !exists(k.signedBy) }

func (k keyPlan) install(ctx context.Context) error {
	if !k.given() {
		return nil
	}
	if k.signedBy == "" && (!k.Aptkey || !onPath("apt-key")) {
		return module.Invalidf("without apt-key, the key needs a signed-by option that names its file")
	}
	key, err := k.fetch(ctx)
	if err != nil || len(key) == 0 {
		return err
	}
	if k.signedBy == "" {
		_, err := k.run(ctx, modules.Program{Args: []string{"apt-key", "add", "-"}, Stdin: string(key)})
		return err
	}
	// apt goes by the file's name to tell the two forms apart.
	if !strings.HasSuffix(k.signedBy, ".asc") {
		key = dearmor(key)
	} else if !bytes.Contains(key, []byte(armorStart)) {
		return module.Invalidf("%s must hold an armoured key, and this one is binary", k.signedBy)
	}
	if err := hostfile.MakeDirs(ctx, filepath.Dir(k.signedBy), hostfile.Attrs{UID: hostfile.Keep, GID: hostfile.Keep, Mode: 0o755}); err != nil {
		return err
	}
	return hostfile.Write(ctx, k.signedBy, hostfile.Attrs{UID: hostfile.Keep, GID: hostfile.Keep, Mode: 0o644}, key)
}

// fetch returns the keys to install, which are none if apt-key has them all.
func (k keyPlan) fetch(ctx context.Context) (keys []byte, err error) {
	switch {
	case k.KeyText != "":
		return checkKey([]byte(k.KeyText), "key_text")
	case k.KeyURL != "":
		return k.download(ctx, strings.TrimSpace(k.KeyURL))
	}
	for _, id := range k.Keyid {
		if k.signedBy == "" {
			if have, _ := k.read(ctx, "apt-key", "export", id); strings.HasPrefix(have, armorStart) {
				continue
			}
		}
		key, err := k.receive(ctx, id)
		if err != nil {
			return nil, fmt.Errorf("cannot get the key %s: %w", id, err)
		}
		keys = append(keys, key+"\n"...)
	}
	return keys, nil
}

const maxKey = 8 << 20

func (k keyPlan) download(ctx context.Context, address string) ([]byte, error) {
	path, err := k.env.Fetch(ctx, address, k.Saltenv, modules.FetchOptions{})
	if err != nil {
		return nil, err
	}
	key, err := hostfile.Read(path, maxKey)
	if err != nil {
		return nil, err
	}
	return checkKey(key, web.Redact(address))
}

// receive asks a key server, and has gpg pick from the answer only the key that was asked for.
func (k keyPlan) receive(ctx context.Context, id string) (string, error) {
	server, err := url.Parse(either(strings.Contains(k.Keyserver, "://"), "", "hkp://") + k.Keyserver)
	if err != nil {
		return "", err
	}
	if server.Scheme == "hkp" && server.Port() == "" {
		server.Host += ":11371"
	}
	server.Scheme = cmp.Or(map[string]string{"hkp": "http", "hkps": "https"}[server.Scheme], server.Scheme)
	server.Path, server.RawQuery = "/pks/lookup", "op=get&options=mr&search=0x"+strings.TrimPrefix(id, "0x")
	answer, err := k.download(ctx, server.String())
	if err != nil {
		return "", err
	}
	home, err := os.MkdirTemp("", "keys")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)
	gpg := func(input []byte, args ...string) (string, error) {
		return k.run(ctx, modules.Program{Args: append([]string{"gpg", "--homedir", home, "--batch", "--no-autostart"}, args...), Stdin: string(input)})
	}
	if _, err := gpg(answer, "--import"); err != nil {
		return "", err
	}
	key, err := gpg(nil, "--armor", "--export", id)
	if err == nil && key == "" {
		err = module.Failf("the server sent another key")
	}
	return key, err
}

const armorStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// checkKey refuses what does not begin with a public key, such as an error page.
func checkKey(key []byte, origin string) ([]byte, error) {
	const oldPublicKeyTag, newPublicKeyTag = 0x98, 0xc6 // RFC 4880, 4.2
	if raw := dearmor(key); len(raw) == 0 || raw[0]&^3 != oldPublicKeyTag && raw[0] != newPublicKeyTag {
		return nil, module.Failf("%s is not an OpenPGP public key", origin)
	}
	return key, nil
}

// dearmor returns the binary form of one or more keys, or nothing if the armour is damaged.
func dearmor(key []byte) []byte {
	blocks := strings.Split(string(key), armorStart)
	if len(blocks) == 1 {
		return key
	}
	var all []byte
	for _, block := range blocks[1:] {
		block, _, _ = strings.Cut(block, "-----END")
		var body strings.Builder
		for _, line := range lines(block) {
			isChecksum := len(strings.TrimSpace(line)) == 5 && strings.TrimSpace(line)[0] == '='
			if !strings.Contains(line, ":") && !isChecksum {
				body.WriteString(strings.TrimSpace(line))
			}
		}
		raw, err := base64.StdEncoding.DecodeString(body.String())
		if err != nil {
			return nil
		}
		all = append(all, raw...)
	}
	return all
}

func (a apt) removeKeys(ctx context.Context, ids keyIDs) error {
	for _, id := range ids {
		if _, err := a.read(ctx, "apt-key", "del", id); err != nil {
			return err
		}
	}
	return nil
}
