package actions

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// anyArgs takes any argument without a warning: trees give these states
// arguments for others to inherit with use.
type anyArgs struct {
	Name  any        `salt:"name,required" doc:"Any text."`
	Other *value.Map `salt:"kwargs,kwargs"`
}

type pretenceArgs struct {
	anyArgs
	Comment module.Opt[string] `salt:"comment" doc:"The comment to report."`
}

func testStates() state.Module {
	return state.NewModule("test",
		state.Func("nop", "Do nothing. It holds requisites, or arguments for use.", func(context.Context, *state.Call, anyArgs) (state.Plan, error) {
			return state.Done("Success!")
		}),
		state.Func("succeed_without_changes", "Succeed, and report no change.", func(_ context.Context, _ *state.Call, a pretenceArgs) (state.Plan, error) {
			return state.Done(a.Comment.Or("Success!"))
		}),
		state.Func("fail_without_changes", "Fail, and report no change.", failWithoutChanges),
		state.Func("succeed_with_changes", "Succeed, and report a change.", pretend(state.Succeeded, "Success!", "successful")),
		state.Func("fail_with_changes", "Fail, and report a change.", pretend(state.Failed, "Failure!", "failed")),
		state.Func("configurable_test_state", "Report the result, changes, comment and warnings that are asked for.", configurable),
		state.Func("show_notification", "Show a text as the comment.", showNotification),
		state.Func("check_pillar", "Fail unless the pillar has certain keys, with values of certain types.", checkPillar),
		state.Func("mod_watch", "Report which watched states changed.", testWatch),
	)
}

func pretendedChange() *value.Map {
	return value.NewMap("testing", value.NewMap("old", "Unchanged", "new", "Something pretended to change"))
}

func failWithoutChanges(_ context.Context, c *state.Call, a pretenceArgs) (state.Plan, error) {
	if c.Test {
		return state.Plan{}, module.Failf("If we weren't testing, this would be a failure!")
	}
	return state.Plan{}, module.Failf("%s", a.Comment.Or("Failure!"))
}

func pretend(outcome state.Outcome, comment, adjective string) func(context.Context, *state.Call, pretenceArgs) (state.Plan, error) {
	return func(_ context.Context, _ *state.Call, a pretenceArgs) (state.Plan, error) {
		return state.Change("If we weren't testing, this would be "+adjective+" with changes", pretendedChange(), func(context.Context) (state.Result, error) {
			return state.Result{Outcome: outcome, Comment: a.Comment.Or(comment), Changes: pretendedChange()}, nil
		})
	}
}

// toss reads True, False or Random.
func toss(option string, v any) (bool, error) {
	if b, ok := v.(bool); ok {
		return b, nil
	}
	if strings.EqualFold(value.Str(v), "random") {
		return rand.IntN(2) == 0, nil
	}
	return false, module.Invalidf("You have specified the state option '%s' with invalid arguments. It must be either True, False, or 'Random'", option)
}

func configurable(_ context.Context, c *state.Call, a struct {
	Name         any    `salt:"name,required" doc:"Any text."`
	Changes      any    `salt:"changes" default:"true" doc:"Whether to report a change: True, False or Random."`
	Result       any    `salt:"result" default:"true" doc:"Whether to succeed: True, False or Random."`
	Comment      string `salt:"comment" doc:"The comment to report."`
	Warnings     any    `salt:"warnings" doc:"A warning to report, or a list of them."`
	AllowFailure bool   `salt:"allow_test_mode_failure" default:"false" doc:"Let a result of False show in a test run too."`
}) (plan state.Plan, err error) {
	changes, err := toss("changes", a.Changes)
	if err != nil {
		return plan, err
	}
	succeeds, err := toss("result", a.Result)
	if err != nil {
		return plan, err
	}
	if plan.Warnings, err = texts("warnings", a.Warnings); err != nil {
		return plan, err
	}
	if plan.Comment = a.Comment; changes {
		plan.Changes = pretendedChange()
	}
	if c.Test {
		plan.Comment = cmp.Or(a.Comment, "This is a test")
	}
	if !succeeds && (!c.Test || a.AllowFailure && a.Result == false) {
		plan.Outcome = state.Failed
	} else if c.Test && a.Changes != false {
		plan.Outcome = state.Pending
	}
	return plan, nil
}

// texts reads a string, or a list of them.
func texts(option string, v any) (list []string, err error) {
	if text, ok := v.(string); ok {
		return []string{text}, nil
	}
	items, ok := value.Items(v)
	if !ok && v != nil {
		return nil, module.Invalidf("You have specified the state option '%s' with invalid arguments. It must be a string or a list of strings", option)
	}
	for _, item := range items {
		list = append(list, value.Str(item))
	}
	return list, nil
}

func showNotification(_ context.Context, _ *state.Call, a struct {
	anyArgs
	Text any `salt:"text" doc:"The text, or a list of lines."`
}) (state.Plan, error) {
	if !value.Truthy(a.Text) {
		return state.Plan{}, module.Invalidf("Missing required argument text.")
	}
	if lines, err := texts("text", a.Text); err == nil {
		return state.Done(strings.Join(lines, "\n"))
	}
	return state.Done(value.Str(a.Text))
}

func testWatch(_ context.Context, c *state.Call, a struct {
	pretenceArgs
	Result  bool `salt:"result" default:"true" doc:"Whether to succeed."`
	Changes any  `salt:"changes" doc:"A dictionary to report as the changes."`
}) (plan state.Plan, err error) {
	plan.Comment = a.Comment.Or("Watch statement fired.")
	if plan.Changes, _ = a.Changes.(*value.Map); plan.Changes == nil {
		plan.Changes = value.NewMap("Requisites with changes", c.Changed)
	}
	if !a.Result {
		plan.Outcome = state.Failed
	}
	return plan, nil
}

type checkPillarArgs struct {
	Name       any  `salt:"name,required" doc:"Any text."`
	Present    any  `salt:"present" doc:"Keys, which may be nested, that must have a value."`
	Boolean    any  `salt:"boolean" doc:"Keys that must be True or False."`
	Integer    any  `salt:"integer" doc:"Keys that must be integers."`
	String     any  `salt:"string" doc:"Keys that must be strings."`
	Listing    any  `salt:"listing" doc:"Keys that must be lists."`
	Dictionary any  `salt:"dictionary" doc:"Keys that must be dictionaries."`
	Verbose    bool `salt:"verbose" default:"false" doc:"Also list the keys that passed."`
}

func checkPillar(ctx context.Context, c *state.Call, a checkPillarArgs) (plan state.Plan, err error) {
	faults, passed := value.NewMap(), value.NewMap() // a line for each key
	for _, check := range []struct {
		option, kind, shown string
		keys                any
	}{
		{"present", "", "None", a.Present}, {"boolean", "bool", "<class 'bool'>", a.Boolean},
		{"integer", "int", "<class 'int'>", a.Integer}, {"string", "str", "(<class 'str'>,)", a.String},
		{"listing", "list", "<class 'list'>", a.Listing}, {"dictionary", "dict", "<class 'dict'>", a.Dictionary},
	} {
		keys, err := texts(check.option, check.keys)
		if err != nil {
			return plan, err
		}
		for _, key := range keys {
			v, err := c.Funcs.Call(ctx, c.Env, "pillar.get", []any{key, nil}, nil)
			switch kind := value.TypeName(v); {
			case err != nil:
				return plan, err
			case v == nil:
				faults.Set(key, fmt.Sprintf("Pillar key \"%s\" is missing.\n", key))
			case check.kind != "" && kind != check.kind && (kind != "bool" || check.kind != "int"):
				faults.Set(key, fmt.Sprintf("Pillar key \"%s\" is not %s.\n", key, check.shown))
			default:
				passed.Set(key, fmt.Sprintf("- %s (%s)\n", key, check.shown))
			}
		}
	}
	if faults.Len()+passed.Len() == 0 {
		return plan, module.Invalidf("No pillar key was named")
	}
	if plan.Comment = concatenated(faults); faults.Len() > 0 {
		plan.Outcome = state.Failed
	}
	if a.Verbose && passed.Len() > 0 {
		plan.Comment += "Those keys passed the check:\n" + concatenated(passed)
	}
	return plan, nil
}

func concatenated(lines *value.Map) string {
	var b strings.Builder
	for _, line := range lines.All() {
		b.WriteString(value.Str(line))
	}
	return b.String()
}
