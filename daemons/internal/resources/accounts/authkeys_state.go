package accounts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// keyParts is what goes on a line besides the key.
type keyParts struct {
	Enc     string   `salt:"enc" default:"ssh-rsa" doc:"The type of the key."`
	Comment string   `salt:"comment,orfalse" default:"" doc:"The comment after the key."`
	Options []string `salt:"options,orfalse" doc:"The options before the key."`
}

func (p keyParts) with(key string) authKey {
	return authKey{strings.Join(p.Options, ","), p.Enc, key, p.Comment}
}

// parse reads a bare key, a key and a comment, or a whole line. p gives what text leaves out.
func (p keyParts) parse(text string) (authKey, error) {
	k, whole := parseAuthKey(text)
	if !whole {
		k = authKey{enc: p.Enc}
		k.key, k.comment = cutField(strings.TrimSpace(text))
	}
	if k.options == "" {
		k.options = strings.Join(p.Options, ",")
	}
	if k.comment == "" {
		k.comment = p.Comment
	}
	return k.checked()
}

type authArgs struct {
	Name string `salt:"name,required" doc:"The key, alone or as a whole line of the file."`
	keysOf
	keyParts
	Source string `salt:"source,orfalse" default:"" doc:"A file of keys to use instead of name."`
}

// keys returns the keys that are meant, and what the result calls them.
func (a authArgs) keys(ctx context.Context, c *state.Call) (label string, keys []authKey, err error) {
	if a.Source != "" {
		keys, err = fetchKeys(ctx, c.Env, a.Source, c.Saltenv(), a.Options)
		return a.Name, keys, err
	}
	k, err := a.parse(a.Name)
	return k.key, []authKey{k}, err
}

func (a authArgs) missing() string {
	return fmt.Sprintf("Source file %s is missing", web.Redact(a.Source))
}

func checkKeys(keys []authKey) error {
	if slices.ContainsFunc(keys, func(k authKey) bool { return !validKey(k.key) }) {
		return module.Failf("Invalid public ssh key, most likely has spaces or invalid syntax")
	}
	return nil
}

// foresee words what putting one key in the file would do.
func foresee(status keyStatus, key, user string) string {
	switch status {
	case keyNew:
		return fmt.Sprintf("Key %s for user %s is set to be added", key, user)
	case keyChanged:
		return fmt.Sprintf("Key %s for user %s is set to be updated", key, user)
	default:
		return fmt.Sprintf("The authorized host key %s is already present for user %s", key, user)
	}
}

// report words what putting a key in the file did.
func report(status keyStatus, key, user string) state.Result {
	switch status {
	case keyNew:
		return state.Result{Comment: fmt.Sprintf("The authorized host key %s for user %s was added", key, user), Changes: value.NewMap(key, "New")}
	case keyChanged:
		return state.Result{Comment: fmt.Sprintf("The authorized host key %s for user %s was updated", key, user), Changes: value.NewMap(key, "Updated")}
	default:
		return state.Result{Comment: foresee(keyExists, key, user)}
	}
}

func planAuthKey(ctx context.Context, c *state.Call, a struct {
	authArgs
	state.Lenient
}) (state.Plan, error) {
	label, keys, err := a.keys(ctx, c)
	if errors.Is(err, fs.ErrNotExist) {
		if c.Test { // an earlier state may be about to make it
			return state.Done(a.missing())
		}
		err = module.Failf("Failed to add the ssh key. %s", a.missing())
	}
	if err != nil {
		return state.Plan{}, err
	}
	file, err := a.read()
	if err != nil {
		return state.Plan{}, err
	}
	var comment string
	for _, k := range keys {
		if status := file.status(k); status != keyExists && a.Source == "" {
			comment = foresee(status, label, a.User)
		} else if status != keyExists {
			comment += fmt.Sprintf("Set to %s: %s\n", status, k.key)
		}
	}
	if comment == "" && a.Source != "" && c.Test {
		return state.Done(fmt.Sprintf("All host keys in file %s are already present", web.Redact(a.Source)))
	}
	if comment == "" {
		return state.Done(foresee(keyExists, label, a.User))
	}
	return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
		if err := checkKeys(keys); err != nil {
			return state.Result{}, err
		}
		status, err := a.put(ctx, c.Env, keys...)
		if err != nil {
			return state.Result{}, module.Failf("Failed to add the ssh key: %w", err)
		}
		return report(status, label, a.User), nil
	})
}

func planNoAuthKey(ctx context.Context, c *state.Call, a authArgs) (state.Plan, error) {
	a.keyParts = keyParts{Enc: "ssh-rsa"} // only the key counts, and a flaw in the rest must not keep it authorized
	label, keys, err := a.keys(ctx, c)
	if errors.Is(err, fs.ErrNotExist) {
		return state.Done(a.missing() + ", so no key was removed")
	}
	if err != nil {
		return state.Plan{}, err
	}
	file, err := a.read()
	if err != nil {
		return state.Plan{}, err
	}
	var comment string
	for _, k := range keys {
		if found := file.status(k) != keyNew; found && a.Source == "" {
			comment = fmt.Sprintf("Key %s for user %s is set for removal", label, a.User)
		} else if found {
			comment += fmt.Sprintf("Set to remove: %s\n", k.key)
		}
	}
	switch {
	case comment != "":
		return state.Change(comment, nil, func(ctx context.Context) (state.Result, error) {
			result, err := a.remove(ctx, c.Env, keys...)
			if err != nil || result != keyRemoved {
				return state.Result{Comment: result}, err
			}
			return state.Result{Comment: result, Changes: value.NewMap(label, "Removed")}, nil
		})
	case !c.Test:
		return state.Done(keyNotPresent)
	case a.Source != "":
		return state.Done(fmt.Sprintf("All host keys in file %s are already absent", web.Redact(a.Source)))
	}
	return state.Done("Key is already absent")
}

type manageArgs struct {
	authArgs
	Keys module.Opt[[]string] `salt:"ssh_keys,required" doc:"All the keys that the file may have, besides those in source."`
	state.Lenient
}

func (a manageArgs) allKeys(ctx context.Context, c *state.Call) (keys []authKey, err error) {
	if !a.Keys.Set { // as when a template's loop had nothing to give
		return nil, module.Invalidf("ssh_keys must be a list, not None; [] removes every key")
	}
	if a.Source != "" {
		if keys, err = fetchKeys(ctx, c.Env, a.Source, c.Saltenv(), a.Options); err != nil {
			return nil, err
		}
	}
	for _, text := range a.Keys.Value {
		k, err := a.parse(text)
		if err != nil {
			return nil, err
		}
		keys = append(keys, k)
	}
	return keys, checkKeys(keys)
}

// keepOnly makes keys the only ones in file, and words that as a run or a test run does.
func (a manageArgs) keepOnly(file *authKeys, keys []authKey, test bool) state.Result {
	changes := value.NewMap()
	var lines []string
	for _, key := range file.remove(keys, false) {
		changes.Set(key, keyRemoved)
		if test {
			lines = append(lines, key+" Key set for removal")
		}
	}
	for _, k := range keys {
		status := file.put(k)
		changes.Update(report(status, k.key, a.User).Changes)
		if test || status == keyExists {
			lines = append(lines, foresee(status, k.key, a.User))
		}
	}
	if test {
		changes = nil
	}
	return state.Result{Comment: strings.Join(lines, "\n"), Changes: changes, Extra: value.NewMap("name", "")}
}

func planOnlyAuthKeys(ctx context.Context, c *state.Call, a manageArgs) (state.Plan, error) {
	keys, err := a.allKeys(ctx, c)
	if err != nil {
		return state.Plan{}, err
	}
	file, err := a.read()
	if err != nil {
		return state.Plan{}, err
	}
	before := file.text
	plan := state.Plan{Result: a.keepOnly(file, keys, true)}
	if file.text != before {
		plan.Apply = func(ctx context.Context) (result state.Result, err error) {
			if err := a.edit(ctx, c.Env, func(file *authKeys) { result = a.keepOnly(file, keys, false) }); err != nil {
				return state.Result{}, err
			}
			return result, nil
		}
	}
	return plan, nil
}
