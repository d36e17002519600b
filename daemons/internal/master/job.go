package master

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/brine/brine/daemons/internal/acl"
	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/roster"
	"github.com/brine/brine/framing/value"
)

const maxJIDBytes = 128

// passedOptions are the fields of a client's kwargs that reach minions. They,
// and nothing else from there, are stored, so credentials never are.
var passedOptions = []string{"master_id", "ret_config", "ret_kwargs", "metadata", "module_executors", "executor_opts", "start_event"}

// job is a request to run functions on minions.
type job struct {
	jid      string // empty until the master picks one
	fun, arg any    // one function and its arguments, or parallel lists of them
	target   roster.Target
	ret      string // returners
	user     string
	peer     string // the minion that publishes it, if one does
	options  *value.Map
	// stockClient marks a job from Python's client, which looks for it on disk.
	stockClient bool

	// A restricted job may do only what its grants allow.
	restricted bool
	grants     acl.Grants
}

// parseJob reads the fields that clients and peers have in common.
func parseJob(load *value.Map) *job {
	j := &job{
		fun: load.Get("fun"), arg: load.Get("arg"), ret: load.Text("ret"), options: value.NewMap(),
		target: roster.Target{Expr: load.Get("tgt"), Type: cmp.Or(load.Text("tgt_type"), "glob")},
	}
	if j.arg == nil {
		j.arg = value.NewList()
	}
	return j
}

// calls returns each function with its arguments as a minion will read them.
func (j *job) calls() ([]acl.Call, error) {
	funs, argLists := []any{j.fun}, []any{j.arg}
	if many, ok := value.Items(j.fun); ok {
		funs = many
		if argLists, _ = value.Items(j.arg); len(argLists) != len(funs) || len(funs) == 0 {
			return nil, errors.New("a job with several functions needs one list of arguments for each")
		}
	}
	calls := make([]acl.Call, len(funs))
	for i := range funs {
		name, _ := funs[i].(string)
		items, ok := value.Items(argLists[i])
		if name == "" || !ok {
			return nil, errors.New("fun must be a function's name, and arg a list")
		}
		calls[i].Fun = name
		calls[i].Args, calls[i].Kwargs = args.Split(items)
	}
	return calls, nil
}

// load returns the job as minions get it.
func (j *job) load() *value.Map {
	load := value.NewMap("fun", j.fun, "arg", j.arg, "tgt", j.target.Expr, "jid", j.jid, "ret", j.ret, "tgt_type", j.target.Type, "user", j.user)
	if d := j.target.Delimiter; d != "" && d != ":" {
		load.Set("delimiter", d)
	}
	if j.peer != "" {
		load.Set("id", j.peer)
	}
	load.Update(j.options)
	return load
}

// checkJID refuses an id that is unsafe in a tag or a path. Clients may choose
// their own, so it need not be a time.
func checkJID(id string) error {
	odd := func(r rune) bool { return r == '/' || r == '\\' || !unicode.IsGraphic(r) }
	if id == "" || len(id) > maxJIDBytes || id[0] == '.' || strings.ContainsFunc(id, odd) {
		return fmt.Errorf("%.40q cannot be a job id", id)
	}
	return nil
}
