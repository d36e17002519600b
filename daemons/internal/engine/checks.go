package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// checker tries the conditions of one chunk.
type checker struct {
	env      *modules.Env
	low      *value.Map
	warnings []string
}

// before tries onlyif, unless and creates. It returns an outcome if they keep
// the state from running.
func (c *checker) before(ctx context.Context) (*outcome, error) {
	var comments []string
	skip := false
	for _, key := range []string{"onlyif", "unless"} {
		entries := listOf(c.low.Get(key))
		if len(entries) == 0 {
			continue
		}
		holds, err := c.all(ctx, key, entries)
		if err != nil {
			return nil, fmt.Errorf("%s could not be checked: %w", key, err)
		}
		comments = append(comments, fmt.Sprintf("%s condition is %t", key, holds))
		skip = skip || holds == (key == "unless")
	}
	if paths, ok := c.low.Lookup("creates"); ok {
		comment, exist := created(paths)
		comments, skip = append(comments, comment), skip || exist
	}
	if !skip {
		return nil, nil
	}
	return outcomeOf(c.low.Get("name"), state.Result{Comment: strings.Join(comments, "\n"), Extra: value.NewMap("skip_watch", true)}), nil
}

func created(paths any) (comment string, exist bool) {
	missing := func(path any) bool {
		_, err := os.Stat(value.Str(path))
		return err != nil
	}
	if path, ok := paths.(string); ok && !missing(path) {
		return path + " exists", true
	}
	if list, ok := value.Items(paths); ok && !slices.ContainsFunc(list, missing) {
		return "All files in creates exist", true
	}
	return "Creates files not found", false
}

// all reports whether every entry of onlyif or unless holds.
func (c *checker) all(ctx context.Context, key string, entries []any) (bool, error) {
	for _, item := range entries {
		var holds bool
		var err error
		if line, ok := item.(string); ok {
			holds, err = c.succeeds(ctx, line, c.commandOptions())
			if err != nil && module.KindOf(err) == module.Failed && ctx.Err() == nil {
				// Its folder or user may be one that a test run has not made.
				c.warnings = append(c.warnings, fmt.Sprintf("The state was skipped because its %s command could not start: %v", key, err))
				holds, err = key == "unless", nil
			}
		} else if m, _ := item.(*value.Map); m.Has("fun") {
			holds, err = c.returnsTrue(ctx, m)
		} else {
			c.warnings = append(c.warnings, fmt.Sprintf("The state was run because its %s holds a %s, which is neither a command nor a dictionary with 'fun'.", key, value.TypeName(item)))
			return key == "onlyif", nil
		}
		if err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

// commandOptions returns the arguments of the state that its conditions share.
func (c *checker) commandOptions() *value.Map {
	options, excluded := value.NewMap(), listOf(c.low.Get("cmd_opts_exclude"))
	for _, key := range []any{"cwd", "runas", "env", "prepend_path", "timeout", "success_retcodes", "shell"} {
		if v := c.low.Get(key); v != nil && !slices.Contains(excluded, key) {
			options.Set(key, value.Clone(v))
		}
	}
	if options.Text("env") != "" { // the old name of saltenv
		options.Delete("env")
	}
	return options
}

func (c *checker) succeeds(ctx context.Context, line any, options *value.Map) (bool, error) {
	if !options.Has("shell") {
		options.Set("shell", c.env.Grains.Having(ctx, "shell").Get("shell"))
	}
	if c.low.Bool("no_log") {
		options.Set("output_loglevel", "quiet")
	}
	options.Update(value.NewMap("python_shell", true, "ignore_retcode", true))
	code, err := c.env.Funcs.Call(ctx, c.env, "cmd.retcode", []any{line}, options)
	return code == int64(0), err
}

// returnsTrue calls the execution function that a condition names.
func (c *checker) returnsTrue(ctx context.Context, condition *value.Map) (bool, error) {
	kwargs, err := fillSlots(ctx, c.env, condition)
	if err != nil {
		return false, err
	}
	kwargs = kwargs.Clone()
	fun, _ := kwargs.Delete("fun")
	args, _ := kwargs.Delete("args")
	path, _ := kwargs.Delete("get_return")
	ctx = module.Inner(ctx)
	ret, err := c.env.Funcs.Forward(ctx, c.env, value.Str(fun), listOf(args), kwargs)
	if value.Truthy(path) {
		if part, found := data.Traverse(ret, value.Str(path), ""); found {
			ret = part
		} else {
			ret = nil
		}
	}
	return value.Truthy(ret) && module.Retcode(ctx) == 0, err
}

// after lets check_cmd decide the result.
func (c *checker) after(ctx context.Context, o *outcome) error {
	for _, line := range listOf(c.low.Get("check_cmd")) {
		ok, err := c.succeeds(ctx, line, value.NewMap())
		if err != nil {
			return fmt.Errorf("check_cmd could not be run: %w", err)
		}
		if o.fields.Set("result", ok); !ok {
			o.fields.Set("comment", "check_cmd determined the state failed")
			break
		}
		o.fields.Set("comment", "check_cmd determined the state succeeded")
	}
	return nil
}
