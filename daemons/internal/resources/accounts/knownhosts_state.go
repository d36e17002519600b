package accounts

import (
	"context"
	"errors"
	"fmt"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

type knownHostArgs struct {
	Name string `salt:"name,required" doc:"The host's name or address."`
	wantedHost
}

func planKnownHost(_ context.Context, c *state.Call, a knownHostArgs) (state.Plan, error) {
	status, _, err := a.status(a.Name)
	switch {
	case c.Test && a.Key != "" && a.Fingerprint != "": // Salt lets a real run pass, and trees rely on it
		return state.Plan{}, module.Failf(`Specify either "key" or "fingerprint", not both.`)
	case a.Key != "" && a.Enc == "":
		return state.Plan{}, module.Failf(`Required argument "enc" if using "key" argument.`)
	case err != nil:
		return state.Plan{}, err
	case c.Test && status == keyExists: // only a real run asks the server
		return state.Done(fmt.Sprintf("Host %s is already in %s", a.Name, a.config()))
	}
	comment := fmt.Sprintf("Key for %s is set to be added to %s", a.Name, a.config())
	if status == keyChanged {
		comment = fmt.Sprintf("Key for %s is set to be updated in %s", a.Name, a.config())
	}
	return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
		result, err := a.set(ctx, c.Env, a.Name)
		if err != nil {
			return state.Result{}, err
		}
		if status, _ := result.Delete("status"); status == "exists" {
			return state.Result{Comment: fmt.Sprintf("%s already exists in %s", a.Name, a.config())}, nil
		}
		first, _ := result.List("new")[0].(*value.Map)
		return state.Result{Comment: a.saved(first), Changes: result}, nil
	})
}

func (a knownHostArgs) saved(entry *value.Map) string {
	switch {
	case a.Key != "":
		return fmt.Sprintf("%s's key saved to %s (key: %s)", a.Name, a.config(), a.Key)
	case a.Fingerprint != "":
		return fmt.Sprintf("%s's key saved to %s (fingerprint: %s)", a.Name, a.config(), entry.Text("fingerprint"))
	case a.Enc != "":
		return fmt.Sprintf("%s's %s key saved to %s (key: %s)", a.Name, a.Enc, a.config(), entry.Text("key"))
	}
	return fmt.Sprintf("%s's key(s) saved to %s", a.Name, a.config())
}

func planNoKnownHost(_ context.Context, c *state.Call, a struct {
	Name string `salt:"name,required" doc:"The host's name or address."`
	hostsOf
}) (state.Plan, error) {
	f, err := a.read()
	if _, noUser := errors.AsType[noSuchUser](err); err != nil && !noUser {
		return state.Plan{}, err
	}
	old, _ := describeHostKeys(f.find(a.Name), "")
	if old == nil {
		return state.Done("Host is already absent")
	}
	return state.Change(fmt.Sprintf("Key for %s is set to be removed from %s", a.Name, a.config()), nil, func(ctx context.Context) (state.Result, error) {
		comment, err := a.remove(ctx, c.Env, a.Name)
		if err != nil {
			return state.Result{}, err
		}
		return state.Result{Comment: comment, Changes: value.NewMap("old", old, "new", nil)}, nil
	})
}
