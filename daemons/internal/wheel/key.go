package wheel

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/core/channel"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pki"
	"github.com/brine/brine/framing/value"
)

func keyModule() module.Module[*Env] {
	return module.New("key",
		module.Func("list", "List the keys in one state.", list),
		module.Func("list_all", "List all keys, and the master's own key files.", listAll),
		module.Func("glob_match", "List the keys that match.", globMatch).Alias("name_match"),
		module.Func("accept", "Accept the keys that match, and say where they all now stand.", accept[globs]),
		module.Func("accept_dict", "Accept the keys named, and say where they now stand.", accept[named]),
		module.Func("reject", "Reject the keys that match, and say where they all now stand.", reject[globs]),
		module.Func("reject_dict", "Reject the keys named, and say where they now stand.", reject[named]),
		module.Func("delete", "Delete the keys that match, and list any that are left.", remove[globs]),
		module.Func("delete_dict", "Delete the keys named, and list any that their ids still have.", remove[named]),
		module.Func("print", "Return the text of the keys that match.", printKeys).Alias("key_str"),
		module.Func("master_key_str", "Return the text of the master's public key.", masterKey),
		module.Func("finger", "Return the fingerprints of the keys that match.", finger),
		module.Func("finger_master", "Return the fingerprint of the master's public key.", fingerMaster),
		module.Func("gen", "Make a key pair, which the master does not keep.", gen),
		module.Func("gen_accept", "Make a key pair, and accept its public key for a minion.", genAccept),
	)
}

// A matcher is the match argument of a function that changes keys.
type matcher interface {
	// selection returns the keys to change.
	selection(k *Keys) (pki.Selection, error)
	// covers reports whether the result is to tell of id.
	covers(id string) bool
}

// globs is a list of globs, or text with commas between them. None matches nothing.
type globs []string

func (g *globs) Coerce(v any) error {
	items, isList := value.Items(v)
	if _, isMap := v.(*value.Map); isMap {
		return errors.New("must be a glob or a list of globs")
	} else if !isList && v != nil {
		*g = strings.Split(value.Str(v), ",")
	}
	for _, item := range items {
		*g = append(*g, value.Str(item))
	}
	return nil
}

func (g globs) selection(k *Keys) (pki.Selection, error) { return k.Match(g) }
func (g globs) covers(id string) bool                    { return pki.MatchesAny(g, id) }

// named is a map from the folder of a state to a list of exact ids.
type named struct {
	keys pki.Selection
	ids  map[string]bool
}

func (n *named) Coerce(v any) error {
	m, ok := v.(*value.Map)
	if !ok && v != nil {
		return errors.New("must be a map from a state, such as minions_pre, to a list of ids")
	}
	n.keys, n.ids = pki.Selection{}, map[string]bool{}
	for name, list := range m.All() {
		state := pki.State(value.Str(name))
		items, ok := value.Items(list)
		if !ok || !slices.Contains(pki.States, state) {
			return fmt.Errorf("must have a list of ids under any of %v, and has a %s under %.40q", pki.States, value.TypeName(list), state)
		}
		for _, item := range items {
			id := value.Str(item)
			if err := channel.CheckID(id); err != nil {
				return fmt.Errorf("is not valid: %w", err)
			}
			n.keys[state], n.ids[id] = append(n.keys[state], id), true
		}
	}
	return nil
}

func (n named) selection(*Keys) (pki.Selection, error) { return n.keys, nil }
func (n named) covers(id string) bool                  { return n.ids[id] }

type matchArgs[M any] struct {
	Match M `salt:"match,required" doc:"Globs of ids; for a _dict function, a map from each state to a list of ids."`
}

type acceptArgs[M any] struct {
	matchArgs[M]
	Rejected bool `salt:"include_rejected" default:"false" doc:"Accept rejected keys too."`
	Denied   bool `salt:"include_denied" default:"false" doc:"Accept denied keys too, in place of the key that the id has."`
}

type rejectArgs[M any] struct {
	matchArgs[M]
	Accepted bool `salt:"include_accepted" default:"false" doc:"Reject accepted keys too."`
	Denied   bool `salt:"include_denied" default:"false" doc:"Reject denied keys too, in place of the key that the id has."`
}

func accept[M matcher](ctx context.Context, env *Env, a acceptArgs[M]) (*value.Map, error) {
	return env.apply(ctx, env.Accept, a.Match, map[pki.State]bool{pki.Rejected: !a.Rejected, pki.Denied: !a.Denied})
}

func reject[M matcher](ctx context.Context, env *Env, a rejectArgs[M]) (*value.Map, error) {
	return env.apply(ctx, env.Reject, a.Match, map[pki.State]bool{pki.Accepted: !a.Accepted, pki.Denied: !a.Denied})
}

func remove[M matcher](ctx context.Context, env *Env, a matchArgs[M]) (*value.Map, error) {
	return env.apply(ctx, env.Delete, a.Match, nil)
}

type operation func(context.Context, pki.Selection) (pki.Selection, error)

func (env *Env) apply(ctx context.Context, op operation, match matcher, spared map[pki.State]bool) (*value.Map, error) {
	keys, err := match.selection(env.Keys)
	if err != nil {
		return nil, err
	}
	states := slices.DeleteFunc(slices.Clone(pki.States), func(s pki.State) bool { return spared[s] })
	if _, err := op(ctx, keys.Only(states...)); err != nil {
		return nil, err
	}
	after, err := env.Roster.Keys.Select(match.covers)
	return Report(after), err
}

type listArgs struct {
	Match string `salt:"match,required" doc:"One of accepted, unaccepted, rejected, denied and all."`
}

func list(_ context.Context, env *Env, a listArgs) (*value.Map, error) {
	states, err := ParseStatus(a.Match)
	if err != nil {
		return nil, module.Invalidf("%w", err)
	}
	report, err := env.List(states)
	if err != nil || len(states) == 1 {
		return report, err
	}
	names, err := env.localNames()
	report.Set(local, names)
	return report, err
}

func listAll(ctx context.Context, env *Env, _ module.None) (*value.Map, error) {
	return list(ctx, env, listArgs{"all"})
}

func globMatch(_ context.Context, env *Env, a matchArgs[globs]) (*value.Map, error) {
	keys, err := env.Match(a.Match)
	return Report(keys), err
}

func printKeys(_ context.Context, env *Env, a matchArgs[globs]) (*value.Map, error) {
	return env.Print(a.Match)
}

type hashArgs struct {
	HashType string `salt:"hash_type" doc:"Hash to use. The default is the hash_type setting."`
}

type fingerArgs struct {
	matchArgs[globs]
	hashArgs
}

func finger(_ context.Context, env *Env, a fingerArgs) (*value.Map, error) {
	return env.Finger(a.Match, a.HashType)
}

func fingerMaster(_ context.Context, env *Env, a hashArgs) (*value.Map, error) {
	report, err := env.Finger([]string{"master.pub"}, a.HashType)
	return value.NewMap(local, report.Map(local).Copy()), err
}

func masterKey(_ context.Context, env *Env, _ module.None) (*value.Map, error) {
	name := pki.MasterKeyName(env.Config.PKIDir, env.Config.ID) + ".pub"
	key, err := pki.ReadPublicKey(filepath.Join(env.Config.PKIDir, name))
	if err != nil {
		return nil, err
	}
	return value.NewMap(local, value.NewMap(name, key.PEM())), nil
}
