package saltcmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/args"
	"github.com/brine/brine/daemons/internal/cli"
	"github.com/brine/brine/daemons/internal/client"
	"github.com/brine/brine/daemons/internal/daemon"
	"github.com/brine/brine/framing/value"
)

// exitIncomplete is Salt's exit code for a command line that lacks a part.
const exitIncomplete = 42

type options struct {
	*daemon.Flags
	target *cli.TargetFlags
	output *cli.OutputFlags
	args   *cli.ArgFlags
	auth   *cli.AuthFlags

	timeout, batchWait                     float64
	subset, safeLimit                      int
	batch, safeSize                        client.BatchSize
	async, static, failhard, preview, doc  bool
	verbose, showJID, hideTimeout, summary bool
	startEvent                             bool
	returners, retConfig, separator        string
}

// yamlOptions are the flags whose values go to the minions as YAML.
var yamlOptions = []struct{ flag, key, help string }{
	{"return_kwargs", "ret_kwargs", "settings for the returners, as a `YAML` map"},
	{"metadata", "metadata", "`YAML` to store with the job and its returns"},
	{"module-executors", "module_executors", "the executors that run the function, as a `YAML` list"},
	{"executor-opts", "executor_opts", "settings for the executors, as a `YAML` map"},
}

func newOptions() *options {
	o := &options{Flags: daemon.NewFlags("salt", "[options] '<target>' <function> [arguments]"), safeSize: client.BatchSize{Count: 8}}
	o.target = cli.AddTargetFlags(o.FlagSet)
	o.BoolVar(&o.preview, "preview-target", false, "list the minions that the target names, and send nothing")
	o.IntVar(&o.subset, "subset", 0, "run on `N` of the minions, picked at random")
	o.Float64VarP(&o.timeout, "timeout", "t", 0, "`SECONDS` to wait before asking who is still working (default: the timeout setting)")
	o.BoolVar(&o.async, "async", false, "print the job's id and do not wait")
	o.BoolVarP(&o.static, "static", "s", false, "print all the returns at the end, as one document")
	o.VarP(&o.batch, "batch-size", "b", "run on at most this many minions at once: a number, or a percentage such as 25%")
	cli.Alias(o.FlagSet, "batch-size", "batch")
	o.Float64Var(&o.batchWait, "batch-wait", 0, "`SECONDS` between one minion's return and the next one's start")
	o.IntVar(&o.safeLimit, "batch-safe-limit", 0, "run in batches if the target names `N` minions or more")
	o.Var(&o.safeSize, "batch-safe-size", "the size of those batches")
	o.BoolVar(&o.failhard, "failhard", false, "stop a batch run at the first failure")
	o.BoolVarP(&o.verbose, "verbose", "v", false, "print the job's id, and name the minions in a summary")
	o.BoolVar(&o.showJID, "show-jid", false, "print the job's id")
	o.BoolVar(&o.hideTimeout, "hide-timeout", false, "do not name the minions that did not return")
	o.BoolVar(&o.summary, "summary", false, "end with counts of the minions")
	o.BoolVarP(&o.doc, "doc", "d", false, "print the documentation of the minions' functions")
	cli.Alias(o.FlagSet, "doc", "documentation")
	o.StringVar(&o.separator, "args-separator", ",", "`TEXT` between the arguments of the functions of a compound command")
	o.args = cli.AddArgFlags(o.FlagSet)
	o.BoolVar(&o.startEvent, "start-event", false, "have each minion fire an event as it starts the job")
	o.StringVar(&o.returners, "return", "", "have the minions also send their returns to these `RETURNERS`")
	o.StringVar(&o.retConfig, "return_config", "", "`NAME` of the returners' alternative settings")
	for _, opt := range yamlOptions {
		o.String(opt.flag, "", opt.help)
	}
	o.output = cli.AddOutputFlags(o.FlagSet)
	o.auth = cli.AddAuthFlags(o.FlagSet)
	cli.Unsupported(o.FlagSet, "progress", "p", false, "the progress bar is not supported; use --summary")
	cli.Unsupported(o.FlagSet, "config-dump", "", false, "it is not supported")
	cli.Unsupported(o.FlagSet, "saltfile", "", true, "a Saltfile is not supported")
	cli.Unsupported(o.FlagSet, "hard-crash", "", false, "it applies only to Python")
	return o
}

// request returns the job that the words left after the flags describe.
func (o *options) request(words []string) (r client.Request, err error) {
	switch {
	case o.async && (o.batch.Given() || o.static):
		return r, errors.New("--async cannot be combined with --batch-size or --static")
	case o.subset < 0 || o.safeLimit < 0:
		return r, errors.New("--subset and --batch-safe-limit cannot be negative")
	case o.doc:
		if words, err = docWords(words); err != nil {
			return r, err
		}
	case o.preview && len(words) == 1:
		words = append(words, "")
	}
	if len(words) < 2 {
		return r, incomplete("a target and a function are needed; see salt --help")
	}
	if r.Target, err = o.target.Target(words[0]); err != nil {
		return r, err
	}
	r.Returners, r.Timeout, r.Options = o.returners, client.Seconds(o.timeout), o.minionOptions()
	if !strings.Contains(words[1], ",") {
		r.Fun, r.Arg = words[1], o.arguments(words[2:])
		return r, nil
	}
	funs, lists := strings.Split(words[1], ","), value.NewList()
	for _, part := range splitCompound(words[2:], o.separator, len(funs)) {
		lists.Append(o.arguments(part))
	}
	switch {
	case len(lists.Items) < len(funs):
		return r, incomplete("Cannot execute compound command without defining all arguments.")
	case len(lists.Items) > len(funs):
		return r, incomplete("Cannot execute compound command with more arguments than commands.")
	}
	r.Fun, r.Arg = value.Of(funs), lists
	return r, nil
}

// incomplete is a mistake in the command line that exits with exitIncomplete.
type incomplete string

func (e incomplete) Error() string { return string(e) }

func (o *options) arguments(words []string) *value.List {
	return value.NewList(args.Join(args.Parse(words, o.args.NoParse()))...)
}

func (o *options) minionOptions() *value.Map {
	passed := value.NewMap()
	for _, opt := range yamlOptions {
		if text := o.Lookup(opt.flag).Value.String(); text != "" {
			passed.Set(opt.key, args.Yamlify(text))
		}
	}
	if o.retConfig != "" {
		passed.Set("ret_config", o.retConfig)
	}
	if o.startEvent {
		passed.Set("start_event", true)
	}
	return passed
}

// docWords turns [TARGET [NAME]] into a call of sys.doc.
func docWords(words []string) ([]string, error) {
	if len(words) == 0 {
		words = []string{"*"}
	}
	if len(words) < 2 || words[1] != sysDoc {
		words = slices.Insert(words, 1, sysDoc)
	}
	if len(words) > 3 {
		return nil, fmt.Errorf("--doc takes a target and one name, not %d", len(words)-2)
	}
	return words, nil
}

// splitCompound deals words out to n functions. Separators that stand alone are
// used if there are just enough of them; otherwise those inside words count too.
func splitCompound(words []string, separator string, n int) [][]string {
	alone := 0
	for _, word := range words {
		if word == separator {
			alone++
		}
	}
	parts := [][]string{nil}
	for _, word := range words {
		pieces := []string{word}
		if separator != "" && (word == separator || alone != n-1) {
			pieces = strings.Split(word, separator)
		}
		for i, piece := range pieces {
			if i > 0 {
				parts = append(parts, nil)
			}
			if piece != "" || len(pieces) == 1 {
				parts[len(parts)-1] = append(parts[len(parts)-1], piece)
			}
		}
	}
	return parts
}
