package edits

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

func hostsFunctions() module.Module[*modules.Env] {
	return module.New("hosts",
		onHosts("list_hosts", "Return the names and comment of each address in the hosts file.", hostsList),
		onHosts("get_ip", "Return the first address that has a name, or an empty string.", hostsGetIP),
		onHosts("get_alias", "Return the names of an address.", hostsGetAlias),
		onHosts("has_pair", "Say whether an address has a name, or all of a list of names.", hostsHasPair),
		onHosts("add_host", "Give an address one more name.", hostsAdd),
		onHosts("rm_host", "Take a name from an address.", hostsRemove),
		onHosts("set_host", "Replace the names of an address.", hostsSet),
		onHosts("set_comment", "Set the comment of an address, and say whether it is in the file.", hostsSetComment),
	)
}

// readConfigured reads the file that a setting names.
func readConfigured(ctx context.Context, env *modules.Env, setting string) (*document, error) {
	omit := env.OnMaster()
	path, err := env.Funcs.Call(ctx, env, "config.option", []any{setting}, value.NewMap("omit_grains", omit, "omit_pillar", omit, "omit_master", omit))
	if err != nil {
		return nil, err
	}
	return readNamed(value.Str(path), true)
}

func readHosts(ctx context.Context, env *modules.Env) (*document, error) {
	return readConfigured(ctx, env, "hosts.file")
}

func onHosts[A, R any](name, doc string, fn func(context.Context, *document, A) (R, error)) module.Function[*modules.Env] {
	return module.Func(name, doc, func(ctx context.Context, env *modules.Env, a A) (any, error) {
		d, err := readHosts(ctx, env)
		if err != nil {
			return nil, err
		}
		return fn(ctx, d, a)
	})
}

type hostAddr struct {
	IP string `salt:"ip,required" doc:"The address."`
}

type hostPair struct {
	hostAddr
	Alias string `salt:"alias,required" doc:"The name."`
}

func hostsList(_ context.Context, d *document, _ module.None) (*value.Map, error) {
	all, comments := value.NewMap(), 0
	for _, e := range parseHosts(d.text) {
		switch {
		case e.addr == "":
			all.Set(fmt.Sprint("comment-", comments), []string{e.comment})
			comments++
		case e.comment == "":
			all.Set(e.addr, value.NewMap("aliases", e.names))
		default:
			all.Set(e.addr, value.NewMap("aliases", e.names, "comment", e.comment))
		}
	}
	return all, nil
}

func hostsGetIP(_ context.Context, d *document, a struct {
	Host string `salt:"host,required" doc:"The name."`
}) (string, error) {
	for _, e := range parseHosts(d.text) {
		if slices.Contains(e.names, a.Host) {
			return e.addr, nil
		}
	}
	return "", nil
}

func hostsGetAlias(_ context.Context, d *document, a hostAddr) ([]string, error) {
	return parseHosts(d.text).entry(a.IP).names, nil
}

func hostsHasPair(_ context.Context, d *document, a struct {
	hostAddr
	Alias []string `salt:"alias,required" doc:"A name, or a list of names."`
}) (bool, error) {
	e := parseHosts(d.text).entry(a.IP)
	return e.addr != "" && !slices.ContainsFunc(a.Alias, func(name string) bool { return !slices.Contains(e.names, name) }), nil
}

func hostsAdd(ctx context.Context, d *document, a hostPair) (bool, error) {
	if err := (hostEntry{addr: a.IP, names: []string{a.Alias}}).check(); err != nil {
		return false, err
	}
	return true, d.save(ctx, addHost(d.text, a.IP, a.Alias), "")
}

func hostsRemove(ctx context.Context, d *document, a hostPair) (bool, error) {
	if !d.exists {
		return true, nil
	}
	return true, d.save(ctx, removeHost(d.text, a.IP, a.Alias), "")
}

func hostsSet(ctx context.Context, d *document, a struct {
	hostAddr
	Alias   string `salt:"alias,required" doc:"The names, with spaces between them; none removes the address."`
	Comment string `salt:"comment" doc:"A comment for the line."`
}) (bool, error) {
	entry := hostEntry{a.IP, strings.Fields(a.Alias), a.Comment}
	if err := entry.check(); err != nil {
		return false, err
	}
	return true, d.save(ctx, setHost(d.text, entry), "")
}

func hostsSetComment(ctx context.Context, d *document, a struct {
	hostAddr
	Comment string `salt:"comment,required" doc:"The comment."`
}) (bool, error) {
	if err := oneLine("A host's comment", a.Comment); err != nil || parseHosts(d.text).entry(a.IP).addr == "" {
		return false, err
	}
	return true, d.save(ctx, commentHost(d.text, a.IP, a.Comment), "")
}
