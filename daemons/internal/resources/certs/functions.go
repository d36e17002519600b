package certs

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// outputArgs say where the result of a create function goes.
type outputArgs struct {
	Path string `salt:"path" doc:"A file to write instead of returning the result."`
	Raw  bool   `salt:"raw" default:"false" doc:"Return bytes, not text or base64."`
}

func (a outputArgs) deliver(ctx context.Context, content []byte, secret bool) (any, error) {
	switch format := encodingOf(content); {
	case a.Path != "":
		return fmt.Sprintf("%s written to %s", strings.ToUpper(format), a.Path), save(ctx, a.Path, content, secret)
	case a.Raw:
		return content, nil
	case format == "pem":
		return string(content), nil
	}
	return base64.StdEncoding.EncodeToString(content), nil
}

func createPrivateKey(ctx context.Context, _ *modules.Env, a struct {
	keyArgs
	outputArgs
}) (any, error) {
	content, err := a.encode(nil)
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, content, true)
}

func logUnread(env *modules.Env, a subjectArgs) {
	if unread := a.unread(); unread.Len() > 0 {
		env.Log.Warn("x509 has no use for some arguments, which had no effect", "arguments", unread.Keys())
	}
}

func createCertificate(ctx context.Context, env *modules.Env, a struct {
	certificateArgs
	outputArgs
	Overwrite bool `salt:"overwrite" default:"true" doc:"False does nothing if path exists."`
}) (any, error) {
	if !a.Overwrite && isFile(a.Path) {
		return fmt.Sprintf("The file at %s exists and overwrite was set to false", a.Path), nil
	}
	logUnread(env, a.subjectArgs)
	content, err := a.content(ctx, env, a.order(), nil)
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, content, false)
}

func createRequest(ctx context.Context, env *modules.Env, a struct {
	subjectArgs
	outputArgs
}) (any, error) {
	logUnread(env, a.subjectArgs)
	o, err := a.requestOrder()
	if err != nil {
		return nil, err
	}
	der, err := signRequest(o)
	if err != nil {
		return nil, err
	}
	return a.deliver(ctx, a.Encoding.encode(pemRequest, der), false)
}

func getSigningPolicy(ctx context.Context, env *modules.Env, a authority) (*value.Map, error) {
	if a.CAServer != "" {
		policy, err := a.remotePolicy(ctx, env)
		return policy.Map, err
	}
	policy, err := localPolicy(ctx, env, a.SigningPolicy)
	if err != nil {
		return nil, err
	}
	for _, key := range policy.Keys() {
		name := value.Str(key)
		if strings.HasSuffix(name, "passphrase") || strings.HasSuffix(name, "private_key") && !filepath.IsAbs(policy.text(name)) {
			policy.Delete(key)
		}
	}
	return policy.Map, nil
}

type entryArgs struct {
	Text any    `salt:"text,required" doc:"PEM text, or a file's path."`
	Type string `salt:"pem_type" doc:"A regular expression for the type of the entry, such as CERTIFICATE."`
}

func getPEMEntry(_ context.Context, _ *modules.Env, a entryArgs) ([]byte, error) {
	return pemEntry(a.Text, a.Type)
}

type globArg struct {
	Glob string `salt:"glob_path,required" doc:"A glob for the files."`
}

// each leaves out the files that read cannot make sense of.
func (a globArg) each(read func(data []byte) (any, error)) (*value.Map, error) {
	paths, err := filepath.Glob(strings.ReplaceAll(a.Glob, "[!", "[^"))
	if err != nil {
		return nil, module.Invalidf("glob_path: %w", err)
	}
	found := value.NewMap()
	for _, path := range paths {
		hidden := strings.HasPrefix(filepath.Base(path), ".") && !strings.HasPrefix(filepath.Base(a.Glob), ".")
		if hidden || !isFile(path) {
			continue
		}
		data, err := load(path)
		if err != nil {
			return nil, err
		}
		if v, err := read(data); err == nil {
			found.Set(path, v)
		}
	}
	return found, nil
}

func getPEMEntries(_ context.Context, _ *modules.Env, a globArg) (*value.Map, error) {
	return a.each(func(data []byte) (any, error) { return pemEntry(data, "") })
}

func writePEM(ctx context.Context, _ *modules.Env, a struct {
	entryArgs
	Path      string `salt:"path,required" doc:"The file."`
	Overwrite bool   `salt:"overwrite" default:"true" doc:"False, with the pem_type CERTIFICATE, keeps the file's private key and DH parameters."`
}) (any, error) {
	content, err := pemEntry(a.Text, a.Type)
	if err != nil {
		return nil, err
	}
	if a.Type == pemCertificate && !a.Overwrite && isFile(a.Path) {
		old, err := load(a.Path)
		if err != nil {
			return nil, err
		}
		key, _ := pemEntry(old, ".*"+pemPrivateKey) // the file need have neither
		parameters, _ := pemEntry(old, "DH PARAMETERS")
		content = slices.Concat(key, content, parameters)
	}
	return "PEM written to " + a.Path, save(ctx, a.Path, content, holdsKey(content))
}

type passphraseArg struct {
	Passphrase string `salt:"passphrase" doc:"Decrypts the private key."`
}

func getPublicKey(_ context.Context, _ *modules.Env, a struct {
	Key any `salt:"key,required" doc:"A key, certificate or signing request, or its path."`
	passphraseArg
	_ any `salt:"asObj,unsupported"`
}) (string, error) {
	key, err := loadPublicKey(a.Key, a.Passphrase)
	return string(toPEM(pemPublicKey, key)), err
}

type privateKeyArg struct {
	PrivateKey any `salt:"private_key,required" doc:"A private key, or its path."`
}

func getPrivateKeySize(_ context.Context, _ *modules.Env, a struct {
	privateKeyArg
	passphraseArg
}) (any, error) {
	key, err := loadKey(a.PrivateKey, a.Passphrase)
	if err != nil {
		return nil, err
	}
	_, size := keyKind(key.Public())
	return size, nil
}

func verifyPrivateKey(_ context.Context, _ *modules.Env, a struct {
	privateKeyArg
	PublicKey any `salt:"public_key,required" doc:"A key, certificate or signing request, or its path."`
	passphraseArg
}) (bool, error) {
	key, err := loadKey(a.PrivateKey, a.Passphrase)
	if err != nil {
		return false, err
	}
	public, err := loadPublicKey(a.PublicKey, "")
	return bytes.Equal(public, key.publicKey()), err
}

type certificateArg struct {
	Certificate any `salt:"certificate,required" doc:"A certificate, or its path."`
}

func verifySignature(_ context.Context, _ *modules.Env, a struct {
	certificateArg
	Signer     any    `salt:"signing_pub_key" doc:"The signer's key or certificate; by default the certificate's own."`
	Passphrase string `salt:"signing_pub_key_passphrase" doc:"Decrypts a private key that is given as that."`
}) (bool, error) {
	cert, err := loadCertificate(a.Certificate)
	if err != nil {
		return false, err
	}
	der := cert.RawSubjectPublicKeyInfo
	if value.Truthy(a.Signer) {
		if der, err = loadPublicKey(a.Signer, a.Passphrase); err != nil {
			return false, err
		}
	}
	key, err := x509.ParsePKIXPublicKey(der)
	return err == nil && signedBy(cert, key), err
}

func readCertificate(_ context.Context, _ *modules.Env, a certificateArg) (*value.Map, error) {
	cert, err := loadCertificate(a.Certificate)
	if err != nil {
		return nil, err
	}
	return describeCertificate(cert), nil
}

func readCertificates(ctx context.Context, env *modules.Env, a globArg) (*value.Map, error) {
	return a.each(func(data []byte) (any, error) { return readCertificate(ctx, env, certificateArg{data}) })
}

func readRequest(_ context.Context, _ *modules.Env, a struct {
	CSR any `salt:"csr,required" doc:"A signing request, or its path."`
}) (*value.Map, error) {
	csr, err := loadRequest(a.CSR)
	if err != nil {
		return nil, err
	}
	return describeRequest(csr), nil
}

// expiry adds to report which certificate this is, and under key whether it ends within days.
func (a certificateArg) expiry(report *value.Map, key string, days float64) (*value.Map, error) {
	cert, err := loadCertificate(a.Certificate)
	if err != nil {
		return nil, err
	}
	if isFile(a.Certificate) {
		report.Set("path", a.Certificate)
	}
	if cn, ok := nameFields(cert.RawSubject).Lookup("CN"); ok {
		report.Set("cn", cn)
	}
	report.Set(key, !cert.NotAfter.After(inDays(days)))
	return report, nil
}

func expires(_ context.Context, _ *modules.Env, a struct {
	certificateArg
	Days float64 `salt:"days" default:"0" doc:"How far to look ahead."`
}) (bool, error) {
	report, err := a.expiry(value.NewMap(), "expires", a.Days)
	return report.Bool("expires"), err
}

func expired(_ context.Context, _ *modules.Env, a certificateArg) (*value.Map, error) {
	return a.expiry(value.NewMap(), "expired", 0)
}

func willExpire(_ context.Context, _ *modules.Env, a struct {
	certificateArg
	Days int `salt:"days,required" doc:"How far to look ahead."`
}) (*value.Map, error) {
	return a.expiry(value.NewMap("check_days", a.Days), "will_expire", float64(a.Days))
}
