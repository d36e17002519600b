package certs

import (
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"errors"
	"slices"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type pathArg struct {
	Name string `salt:"name,required" doc:"The file's path."`
}

type keyStateArgs struct {
	pathArg
	keyArgs
	New       bool `salt:"new" default:"false" doc:"Make a new key on every run. With prereq, that is whenever the certificate is renewed."`
	Overwrite bool `salt:"overwrite" default:"false" doc:"Replace a file that cannot be read as a key."`
	fileArgs
}

func (a keyStateArgs) file() managedFile {
	if !value.Truthy(a.Mode) {
		a.Mode = "0400"
	}
	return managedFile{a.fileArgs, a.Name, "private key"}
}

func planKey(ctx context.Context, c *state.Call, a keyStateArgs) (state.Plan, error) {
	if _, err := a.size(); err != nil {
		return state.Plan{}, err
	}
	return a.file().plan(ctx, c, a.inspect)
}

func (a keyStateArgs) inspect(old []byte) (finding, error) {
	var kept crypto.Signer
	f := finding{changes: value.NewMap(), again: old != nil, content: func(context.Context) ([]byte, error) { return a.encode(kept) }}
	switch {
	case old == nil:
		f.changes.Set("created", a.Name)
		return f, nil
	case a.New:
		f.changes.Set("replaced", a.Name)
		return f, nil
	}
	key, err := loadKey(old, a.Passphrase)
	if err != nil && !a.Overwrite {
		return f, unreadableKey(err)
	}
	if err != nil && key.encrypted || err == nil && !key.encrypted && a.Passphrase != "" {
		f.changes.Set("passphrase", true)
	}
	if err != nil {
		f.changes.Set("created", a.Name)
		return f, nil //nolint:nilerr // overwrite allows it
	}
	wantSize, err := a.size()
	if algo, size := keyKind(key.Public()); algo != a.Algo {
		f.changes.Set("algo", a.Algo)
	} else if size != wantSize {
		f.changes.Set("keysize", wantSize)
	}
	if encodingOf(old) != string(a.Encoding) {
		f.changes.Set("encoding", string(a.Encoding))
	}
	if f.only("encoding", "passphrase") {
		kept = key.Signer
	}
	return f, err
}

func unreadableKey(err error) error {
	const advice = "Pass overwrite: true to force regeneration"
	switch {
	case errors.Is(err, errWrongPassphrase):
		return module.Failf("The provided passphrase cannot decrypt the private key. " + advice)
	case errors.Is(err, errNoPassphrase):
		return module.Failf("The existing file is encrypted. " + advice + " without passphrase")
	}
	return module.Failf("The existing file does not seem to be a private key formatted as DER or PEM. " + advice)
}

type certificateStateArgs struct {
	pathArg
	DaysRemaining module.Opt[float64] `salt:"days_remaining" doc:"Renew it when fewer days are left; 90 by default."`
	certificateArgs
	ManagedKey *value.Map `salt:"managed_private_key" doc:"The arguments of x509.private_key_managed for the subject's key. Its new takes effect only on renewal."`
	fileArgs
}

func planCertificate(ctx context.Context, c *state.Call, a certificateStateArgs) (state.Plan, error) {
	plan, err := managedFile{a.fileArgs, a.Name, "certificate"}.plan(ctx, c, func(old []byte) (finding, error) {
		if a.ManagedKey.Len() > 0 {
			return a.inspectWithKey(ctx, c, old)
		}
		return a.inspect(ctx, c, old, a.order())
	})
	return warnOf(a.unread(), plan), err
}

// inspect reads no key for a certificate that is missing, since in a test run
// the key may be as well. The finding's content is made of o as it then is.
func (a certificateStateArgs) inspect(ctx context.Context, c *state.Call, old []byte, o order) (finding, error) {
	var kept *x509.Certificate
	f := finding{changes: value.NewMap(), content: func(ctx context.Context) ([]byte, error) { return a.content(ctx, c.Env, o, kept) }}
	if old == nil {
		f.changes.Set("created", a.Name)
		return f, nil
	}
	if holdsKey(old) {
		return f, module.Failf("%s holds a private key, which a certificate would overwrite", a.Name)
	}
	chain, unreadable := loadChain(old)
	if unreadable != nil {
		f.changes.Set("replaced", a.Name)
		return f, nil //nolint:nilerr // that is the finding
	}
	policy, badPolicy := a.policy(ctx, c.Env)
	appended, badChain := a.appended()
	if err := cmp.Or(badPolicy, badChain); err != nil {
		return f, err
	}
	if f.again = true; encodingOf(old) != string(a.Encoding) {
		f.changes.Set("encoding", string(a.Encoding))
	}
	if chain[0].NotAfter.Before(inDays(a.DaysRemaining.Or(90))) {
		f.changes.Set("expiration", true)
	}
	if !slices.EqualFunc(chain[1:], appended, (*x509.Certificate).Equal) {
		f.changes.Set("additional_certs", true)
	}
	changes, err := certificateChanges(chain[0], o.under(policy), a.CAServer != "")
	if f.changes.Update(changes); f.only("encoding", "additional_certs") {
		kept = chain[0]
	}
	return f, err
}

type requestStateArgs struct {
	pathArg
	subjectArgs
	fileArgs
}

func planRequest(ctx context.Context, c *state.Call, a requestStateArgs) (state.Plan, error) {
	plan, err := managedFile{a.fileArgs, a.Name, "certificate signing request"}.plan(ctx, c, a.inspect)
	return warnOf(a.unread(), plan), err
}

func (a requestStateArgs) inspect(old []byte) (finding, error) {
	o, err := a.requestOrder()
	f := finding{changes: value.NewMap("created", a.Name), content: func(context.Context) ([]byte, error) {
		der, err := signRequest(o)
		return a.Encoding.encode(pemRequest, der), err
	}}
	if err != nil || old == nil {
		return f, err
	}
	if holdsKey(old) {
		return f, module.Failf("%s holds a private key, which a signing request would overwrite", a.Name)
	}
	csr, unreadable := loadRequest(old)
	if unreadable != nil {
		f.changes = value.NewMap("replaced", a.Name)
		return f, nil //nolint:nilerr // that is the finding
	}
	f.again = true
	if f.changes, err = requestChanges(csr, o); err == nil && encodingOf(old) != string(a.Encoding) {
		f.changes.Set("encoding", string(a.Encoding))
	}
	return f, err
}

func planPEM(ctx context.Context, c *state.Call, a struct {
	pathArg
	Text any `salt:"text,required" doc:"PEM text, whose line breaks may be lost, or a file's path."`
	fileArgs
}) (state.Plan, error) {
	entry, err := pemEntry(a.Text, "")
	if err != nil {
		return state.Plan{}, err
	}
	if holdsKey(entry) && !value.Truthy(a.Mode) && !closedToOthers(hostfile.ExpandHome(a.Name)) {
		a.Mode = "0600"
	}
	return c.Plan(ctx, "file.managed", a.managed(a.Name, entry))
}
