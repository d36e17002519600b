package pillar

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// plainWord matches an ID that means nothing to a shell and is no option or
// relative path. Quoting other IDs would not do: a command may hand its text on
// to a second shell, as ssh and sh -c do.
var plainWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN_][\pL\pN_.:@+-]*$`) })

type commandArgs struct {
	Command string `salt:"command,required"`
}

// As in Salt, a shell reads the command of cmd_yaml and not that of cmd_json.
func cmdYAML(a commandArgs) (source, error) { return a.source(true, yaml.Load) }
func cmdJSON(a commandArgs) (source, error) { return a.source(false, pyjson.Load) }

func (a commandArgs) source(shell bool, parse func([]byte) (any, error)) (source, error) {
	if strings.TrimSpace(a.Command) == "" {
		return nil, errors.New("the command is empty")
	}
	return func(ctx context.Context, p *compilation) (*value.Map, error) {
		if strings.Contains(a.Command, "%s") && !plainWord().MatchString(p.req.ID) {
			return nil, fmt.Errorf("the minion ID %q cannot be put in a command safely", p.req.ID)
		}
		output, err := p.output(ctx, strings.ReplaceAll(a.Command, "%s", p.req.ID), shell)
		if err != nil || output == "" {
			return nil, err
		}
		doc, err := parse([]byte(output))
		found, isMap := doc.(*value.Map)
		if err != nil {
			return nil, fmt.Errorf("reading the command's output: %w", err)
		} else if !isMap && value.Truthy(doc) {
			return nil, fmt.Errorf("the command printed a %s, not a dictionary", value.TypeName(doc))
		}
		return found, nil
	}, nil
}

// output runs a command as a template would, under the same limits.
func (p *compilation) output(ctx context.Context, command string, shell bool) (string, error) {
	v, err := p.newTree(p.saltenv, p.pillarenv).call(ctx, "cmd.run_all", []any{command}, value.NewMap("python_shell", shell, "output_loglevel", "quiet"))
	if err != nil {
		return "", err
	}
	result, _ := v.(*value.Map)
	if result.Bool("truncated") {
		return "", errors.New("the command printed more than max_command_output")
	}
	if code := result.Int("retcode"); code != 0 {
		return "", fmt.Errorf("the command exited with status %d: %.1000s", code, result.Text("stderr"))
	}
	return string(result.Bytes("stdout")), nil
}
