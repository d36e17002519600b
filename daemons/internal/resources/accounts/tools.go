package accounts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

// tools runs useradd and its kin on one system.
type tools struct {
	env  *modules.Env
	root passwd.Root
}

// rootArg is the argument that picks another system than the host.
type rootArg struct {
	Root string `salt:"root" doc:"Work on the system under this folder."`
}

func (a rootArg) on(env *modules.Env) tools { return tools{env, passwd.Root(a.Root)} }

// localTools returns the tools of a state, whose argument local hides the name service.
func localTools(env *modules.Env, local bool) tools {
	if local {
		return tools{env, passwd.Local}
	}
	return tools{env, passwd.NSS}
}

// refusal is the failure of a program that did run.
type refusal struct {
	program string
	modules.Output
}

func (r *refusal) Error() string {
	if r.Stderr == "" {
		return fmt.Sprintf("%s exited with %d", r.program, r.Code)
	}
	return r.Stderr
}

// run runs a program on the account called name. An option and its value must
// be one word, because these programs look for --root in every word.
func (t tools) run(ctx context.Context, program, name string, options ...string) error {
	if err := checkNames(name); err != nil {
		return err
	}
	return t.feed(ctx, "", program, append(options, name)...)
}

func (t tools) feed(ctx context.Context, stdin, program string, args ...string) error {
	argv := []string{program}
	if t.root != passwd.NSS && t.root != passwd.Local {
		argv = append(argv, "--root", string(t.root))
	}
	out, err := t.env.Exec(ctx, modules.Program{Args: slices.Concat(argv, args), Stdin: stdin})
	if err == nil && out.Code != 0 {
		return &refusal{program, out}
	}
	return err
}

// libuser returns the program to use, or with local its counterpart in
// libuser, which ignores the name service and knows no other root.
func (t tools) libuser(local bool, program string) (tools, string) {
	if local {
		return tools{t.env, passwd.Local}, "l" + program
	}
	return t, program
}

// verdict is the result of an execution function: False if a program refused.
func (t tools) verdict(err error) (bool, error) {
	if r, ok := errors.AsType[*refusal](err); ok {
		t.env.Log.Error("Command failed", "command", r.program, "error", r.Error())
		return false, nil
	}
	return err == nil, err
}

// list returns the text of a whole database.
func (t tools) list(ctx context.Context, database string) (string, error) {
	if t.root != passwd.NSS {
		return t.root.Read(database)
	}
	// The C library has one cursor for the process, which jobs would share.
	return t.env.Output(ctx, modules.Program{Args: []string{"getent", database}})
}

// checkNames refuses what a program would read as an option, or as several names.
func checkNames(names ...string) error {
	for _, name := range names {
		if name == "" || name[0] == '-' || strings.ContainsAny(name, ":,\n\r\x00") {
			return module.Invalidf("%s is not a valid name for a user or group", value.Repr(name))
		}
	}
	return nil
}

// checkField refuses what would break a line of /etc/passwd or /etc/shadow.
func checkField(what, text string) error {
	if strings.ContainsAny(text, ":\n\r\x00") {
		return module.Invalidf("The %s must not contain a colon or a line break", what)
	}
	return nil
}

// number is an integer argument for which the empty string and False mean None.
type number struct {
	n   int
	set bool
}

// Coerce implements module.Coercer.
func (n *number) Coerce(v any) error {
	if v == "" || v == false {
		v = nil
	}
	var opt module.Opt[int]
	err := opt.Coerce(v)
	*n = number{opt.Value, opt.Set}
	return err
}

func (n number) String() string { return strconv.Itoa(n.n) }

// days is a number of days, for which a date stands for those since 1970.
type days struct{ number }

// Coerce implements module.Coercer.
func (d *days) Coerce(v any) error {
	if date, err := time.Parse(time.DateOnly, value.Str(v)); err == nil {
		v = date.Unix() / (24 * 60 * 60)
	}
	return d.number.Coerce(v)
}

// commaList is a list, or a string with commas between the items.
type commaList []string

// Coerce implements module.Coercer.
func (l *commaList) Coerce(v any) error {
	if text, ok := v.(string); ok {
		*l = strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
		return nil
	}
	var opt module.Opt[[]string]
	err := opt.Coerce(v)
	*l = opt.Value
	return err
}

// sortedSet returns the texts of the lists in order, each once.
func sortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// listChanges words what a state is about to change, a line for each key.
func listChanges(kind string, changes *value.Map) string {
	var b strings.Builder
	fmt.Fprintf(&b, "The following %s attributes are set to be changed:\n", kind)
	for key, v := range changes.All() {
		fmt.Fprintf(&b, "%s: %s\n", key, value.Str(v))
	}
	return b.String()
}
