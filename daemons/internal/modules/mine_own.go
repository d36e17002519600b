package modules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/framing/pack"
	"github.com/brine/brine/framing/value"
)

// A minion without a master keeps its mine where Salt does: under ownMineKey in
// the file datastore of cachedir.
const ownMineKey = "mine_cache"

func datastorePath(env *Env) (string, error) {
	if env.Opts.Text("__role") != "minion" {
		return "", lacks("a minion's mine")
	}
	return filepath.Join(env.Opts.Text("cachedir"), "datastore"), nil
}

func readDatastore(path string) (*value.Map, error) {
	raw, err := hostfile.Read(path, hostfile.MaxText)
	if errors.Is(err, fs.ErrNotExist) {
		return value.NewMap(), nil
	} else if err != nil {
		return nil, err
	}
	v, _ := pack.DecodeLoose(raw, pack.Limits{})
	store, ok := v.(*value.Map)
	if !ok {
		return nil, fmt.Errorf("%s is damaged", path)
	}
	return store, nil
}

func editOwnMine(ctx context.Context, env *Env, edit func(*value.Map) *value.Map) error {
	path, err := datastorePath(env)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	unlock, err := grains.LockFile(ctx, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	store, err := readDatastore(path)
	if err != nil {
		return err
	}
	store.Set(ownMineKey, edit(cmp.Or(store.Map(ownMineKey), value.NewMap())))
	raw, err := pack.Encode(store)
	if err != nil {
		return err
	}
	return hostfile.Write(ctx, path, hostfile.Attrs{UID: hostfile.Keep, GID: hostfile.Keep, Mode: 0o600}, raw)
}

func ownMineGet(ctx context.Context, env *Env, q MineQuery) (*value.Map, error) {
	found := value.NewMap()
	path, err := datastorePath(env)
	if err != nil || !env.matches(ctx, q.Tgt, q.TgtType, "", "") {
		return found, err
	}
	store, err := readDatastore(path)
	var names commaList
	if err := cmp.Or(err, names.Coerce(q.Fun)); err != nil {
		return nil, err
	}
	_, isList := value.Items(q.Fun)
	for _, name := range names {
		result, ok := store.Map(ownMineKey).Lookup(name)
		if m, _ := result.(*value.Map); m.Has(mineGuardKey) {
			result = m.Get(mineDataKey)
		}
		if ok && (isList || len(names) > 1) {
			found.Set(name, value.NewMap(env.Opts.Get("id"), result))
		} else if ok {
			found.Set(env.Opts.Get("id"), result)
		}
	}
	return found, nil
}
