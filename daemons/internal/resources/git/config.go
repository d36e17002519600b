package git

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

// settings is a repository's configuration, or a user's.
type settings struct {
	repo
	global bool
}

func (s settings) command(action string, operands ...string) []string {
	scope := "--local"
	if s.global {
		scope = "--global"
	}
	return append([]string{"config", scope, "-z", action, "--"}, operands...)
}

// query returns the records that git prints, or nil if nothing matches.
func (s settings) query(ctx context.Context, action string, operands ...string) ([]string, error) {
	records, found, err := s.ask(ctx, s.command(action, operands...)...)
	if !found {
		return nil, err
	}
	return strings.Split(strings.TrimSuffix(records, "\x00"), "\x00"), nil
}

func (s settings) get(ctx context.Context, key string) ([]string, error) {
	return s.query(ctx, "--get-all", key)
}

// matching returns a list of values for each key that matches.
func (s settings) matching(ctx context.Context, keyPattern string, valuePattern module.Opt[string]) (*value.Map, error) {
	records, err := s.query(ctx, "--get-regexp", withOptional(keyPattern, valuePattern)...)
	found := value.NewMap()
	for _, record := range records {
		key, text, _ := strings.Cut(record, "\n")
		appendTo(found, key, text)
	}
	return found, err
}

func withOptional(first string, second module.Opt[string]) []string {
	if second.Set {
		return []string{first, second.Value}
	}
	return []string{first}
}

// set gives a key its values, after those that it has if add is true.
func (s settings) set(ctx context.Context, key string, values []string, add bool) error {
	for i, text := range values {
		action := "--replace-all"
		if add || i > 0 {
			action = "--add"
		}
		if _, err := s.run(ctx, s.command(action, key, text)...); err != nil {
			return err
		}
	}
	return nil
}

func (s settings) unset(ctx context.Context, key string, valuePattern module.Opt[string], all bool) error {
	action := "--unset"
	if all {
		action = "--unset-all"
	}
	args := s.command(action, withOptional(key, valuePattern)...)
	switch out, err := s.exec(ctx, args...); {
	case err != nil || out.Code == 0:
		return err
	case out.Code == 1:
		return module.Failf("Section or key is invalid")
	case out.Code == 6:
		return module.Failf("The value_regex is invalid")
	case out.Code != 5:
		return failure(args, out)
	case strings.Contains(out.Stderr, "multiple values"):
		return module.Failf("Multiple values exist for key '%s'", key)
	}
	return module.Failf("Key '%s' does not exist", key)
}

// commaList is a list, or a text with commas between its items.
type commaList []string

func (l *commaList) Coerce(v any) error {
	var list module.Opt[[]string]
	err := list.Coerce(v)
	if _, isList := value.Items(v); !isList && len(list.Value) == 1 {
		list.Value = strings.Split(list.Value[0], ",")
	}
	*l = list.Value
	return err
}

type newValues struct {
	Value    module.Opt[string]    `salt:"value" doc:"The one value that the key is to have."`
	Multivar module.Opt[commaList] `salt:"multivar" doc:"Its values, as a list or with commas between them."`
}

func (n newValues) list() ([]string, error) {
	switch {
	case n.Value.Set && n.Multivar.Set:
		return nil, module.Invalidf("Only one of 'value' and 'multivar' is permitted")
	case n.Value.Set:
		return []string{n.Value.Value}, nil
	case len(n.Multivar.Value) == 0:
		return nil, module.Invalidf("One of 'value' and 'multivar' is required")
	}
	return n.Multivar.Value, nil
}

type keyArgs struct {
	Key string `salt:"key,required" doc:"The setting's name, such as user.email."`
	Cwd string `salt:"cwd" doc:"The repository; required unless global is set."`
	account
	retcode
	Global bool `salt:"global" default:"false" doc:"Use the user's own configuration."`
}

type retcode struct {
	IgnoreRetcode bool `salt:"ignore_retcode" default:"false" doc:"Has no effect: git's exit status is never logged, nor made the job's."`
}

func (a keyArgs) settings(env *modules.Env) (settings, error) {
	if a.Cwd == "" && !a.Global {
		return settings{}, module.Invalidf("'cwd' argument required unless global=True")
	}
	return settings{a.open(env, a.Cwd), a.Global}, nil
}

type valueFilter struct {
	ValueRegex module.Opt[string] `salt:"value_regex" doc:"Only the values that match this regular expression."`
}

func configGet(ctx context.Context, env *modules.Env, a struct {
	keyArgs
	All bool `salt:"all,keyword" default:"false" doc:"Return a list of all its values, not just the last."`
}) (any, error) {
	s, err := a.settings(env)
	if err != nil {
		return nil, err
	}
	values, err := s.get(ctx, a.Key)
	switch {
	case values == nil:
		return nil, err
	case a.All:
		return values, nil
	}
	return values[len(values)-1], nil
}

func configGetRegexp(ctx context.Context, env *modules.Env, a struct {
	keyArgs
	valueFilter
}) (*value.Map, error) {
	s, err := a.settings(env)
	if err != nil {
		return nil, err
	}
	return s.matching(ctx, a.Key, a.ValueRegex)
}

func configSet(ctx context.Context, env *modules.Env, a struct {
	keyArgs
	newValues
	Add bool `salt:"add,keyword" default:"false" doc:"Keep the values that it has."`
}) ([]string, error) {
	s, err := a.settings(env)
	if err != nil {
		return nil, err
	}
	values, err := a.list()
	if err != nil {
		return nil, err
	}
	if err := s.set(ctx, a.Key, values, a.Add); err != nil {
		return nil, err
	}
	return s.get(ctx, a.Key)
}

func configUnset(ctx context.Context, env *modules.Env, a struct {
	keyArgs
	valueFilter
	All bool `salt:"all,keyword" default:"false" doc:"Allow several values to be removed."`
}) (bool, error) {
	s, err := a.settings(env)
	if err != nil {
		return false, err
	}
	return true, s.unset(ctx, a.Key, a.ValueRegex, a.All)
}
