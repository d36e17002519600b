package accounts

import (
	"context"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

type tableFileArgs struct {
	Name           string `salt:"name,required" doc:"The URL or path of the file."`
	SourceHash     string `salt:"source_hash" default:"" doc:"Its hash, or a file of hashes; a download needs one."`
	SourceHashName string `salt:"source_hash_name" doc:"Its name in the file of hashes."`
	cronOwner
	Template string     `salt:"template" doc:"jinja, to render the file."`
	Context  *value.Map `salt:"context" doc:"Variables for the template."`
	Replace  bool       `salt:"replace" default:"true" doc:"Replace a table that the user already has."`
	Defaults *value.Map `salt:"defaults" doc:"Variables for the template, which context overrides."`
	_        string     `salt:"backup,unsupported" default:""`
	Vars     *value.Map `salt:"kwargs,kwargs"`
}

func (a tableFileArgs) fetch(ctx context.Context, c *state.Call) ([]byte, error) {
	var o modules.FetchOptions
	var err error
	if a.SourceHash != "" {
		if o.Sum, err = c.SourceSum(ctx, a.SourceHash, a.Name, a.SourceHashName, "", c.Saltenv()); err != nil {
			return nil, err
		}
	} else if strings.HasPrefix(strings.ToLower(a.Name), "http") {
		return nil, module.Failf("Unable to verify upstream hash of source file %s, please set source_hash", web.Redact(a.Name))
	}
	path, err := c.Fetch(ctx, a.Name, c.Saltenv(), o)
	if err != nil {
		return nil, err
	}
	return hostfile.Read(path, hostfile.MaxText)
}

func (a tableFileArgs) content(ctx context.Context, c *state.Call) (string, error) {
	text, err := a.fetch(ctx, c)
	if err != nil || a.Template == "" {
		return string(text), err
	}
	if a.Template != "jinja" {
		return "", module.Failf("Specified template format %s is not supported", a.Template)
	}
	in, err := c.Template(ctx, c.Saltenv(), web.Redact(a.Name), text)
	if err != nil {
		return "", err
	}
	for _, vars := range []*value.Map{value.NewMap("source", a.Name, "user", a.User), a.Vars, a.Defaults, a.Context} {
		in.Vars.Update(vars)
	}
	return c.Renderer.Text(ctx, in)
}

func planTable(ctx context.Context, c *state.Call, a tableFileArgs) (state.Plan, error) {
	if _, ok := hostfile.UID(a.User); !ok {
		return state.Plan{}, module.Failf("Could not identify group for user %s", a.User)
	}
	user := cronUser(a.User)
	old, err := user.read(ctx, c.Env)
	if err != nil {
		return state.Plan{}, err
	}
	if !a.Replace && old != "" {
		return state.Done(fmt.Sprintf("User %s already has a crontab. No changes made", user))
	}
	text, err := a.content(ctx, c)
	if err != nil {
		return state.Plan{}, module.Failf("Unable to manage file: %w", err)
	}
	if strings.TrimRight(text, " \t\n") == strings.TrimSuffix(old, "\n") {
		return state.Done(fmt.Sprintf("Crontab for user %s is in the correct state", user))
	}
	text = strings.TrimSuffix(text, "\n") + "\n" // crontab wants the last line ended
	if old == "" {
		old = "\n" // as in Salt's diff
	}
	diff := hostfile.Diff(hostfile.Lines(old), hostfile.Lines(text), "", "")
	return state.Change(fmt.Sprintf("The following values are set to be changed:\ndiff: %s\n", diff), nil, func(ctx context.Context) (state.Result, error) {
		defer lockEdits(c.Env)()
		if err := user.write(ctx, c.Env, text); err != nil {
			return state.Result{}, module.Failf("Unable to update user %s crontab. Error: %w", user, err)
		}
		return state.Result{Comment: fmt.Sprintf("Crontab for user %s was updated", user), Changes: value.NewMap("diff", diff)}, nil
	})
}
