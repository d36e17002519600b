package certs

import (
	"context"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// managedKey binds managed_private_key as the arguments of private_key_managed.
func (a certificateStateArgs) managedKey(ctx context.Context) (key keyStateArgs, err error) {
	binder := module.NewTable(module.New("x509", module.Func("managed_private_key", "",
		func(_ context.Context, _ module.None, bound keyStateArgs) (any, error) {
			key = bound
			return nil, nil
		})))
	if name := a.ManagedKey.Text("name"); name == "" || name == a.Name {
		return key, module.Invalidf("managed_private_key needs a name of its own: one file for both key and certificate is not supported by Brine")
	}
	_, err = binder.Call(ctx, module.None{}, "x509.managed_private_key", nil, a.ManagedKey)
	return key, err
}

// inspectWithKey is inspect for a certificate whose state also keeps its key.
func (a certificateStateArgs) inspectWithKey(ctx context.Context, c *state.Call, old []byte) (finding, error) {
	args, err := a.managedKey(ctx)
	if err != nil {
		return finding{}, err
	}
	file, rotate := args.file(), args.New
	oldKey, err := file.read()
	if err != nil {
		return finding{}, err
	}
	args.New = false
	key, err := args.inspect(oldKey)
	if err != nil {
		return finding{}, err
	}
	o := a.order()
	a.useKey(o, args, oldKey)
	if key.changes.Len() > 0 {
		old = nil // there is no key to compare it with
	}
	cert, err := a.inspect(ctx, c, old, o)
	if err == nil && rotate && !cert.only("encoding", "additional_certs") {
		args.New = true
		key, err = args.inspect(oldKey)
	}
	if err != nil || key.changes.Len() == 0 {
		return cert, err
	}
	cert.changes.Set("managed_private_key", key.changes)
	issue := cert.content
	// The old key stays until the new one has a certificate.
	cert.content = func(ctx context.Context) ([]byte, error) {
		newKey, err := key.content(ctx)
		if err != nil {
			return nil, err
		}
		a.useKey(o, args, newKey)
		content, err := issue(ctx)
		if err != nil {
			return nil, err
		}
		if r := c.Run(ctx, "file.managed", file.managed(file.name, newKey)); r.Outcome == state.Failed {
			return nil, module.Failf("Could not write %s: %s", file.name, r.Comment)
		}
		return content, nil
	}
	return cert, nil
}

// useKey makes key the subject's, and the signer's too if that is the same file.
func (a certificateStateArgs) useKey(o order, args keyStateArgs, key []byte) {
	o.Update(value.NewMap("private_key", key, "private_key_passphrase", args.Passphrase))
	if a.SigningKey == args.Name {
		o.Update(value.NewMap("signing_private_key", key, "signing_private_key_passphrase", args.Passphrase))
	}
}
