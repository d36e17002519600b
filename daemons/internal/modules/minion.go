package modules

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

func minionModule() module.Module[*Env] {
	return module.New("minion",
		module.Func("list", "On a master's host, return the ids in each of its key folders. They lie where pki_dir does, with master for minion.", minionList))
}

func minionList(_ context.Context, env *Env, _ module.None) (*value.Map, error) {
	pki, folders := env.Opts.Text("pki_dir"), value.NewMap()
	if at := strings.LastIndex(pki, "minion"); at >= 0 && !env.OnMaster() {
		pki = pki[:at] + "master" + pki[at+len("minion"):]
	}
	for _, folder := range []string{"minions", "minions_pre", "minions_rejected", "minions_denied"} {
		entries, err := os.ReadDir(filepath.Join(pki, folder))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var ids []string
		for _, entry := range entries {
			if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
				ids = append(ids, entry.Name())
			}
		}
		slices.SortStableFunc(ids, func(a, b string) int { return cmp.Compare(strings.ToLower(a), strings.ToLower(b)) })
		folders.Set(folder, ids)
	}
	return folders, nil
}
