package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

// configure applies settings named as in Jinja2's Environment.
func (r *Renderer) configure(syntax *jinja.Syntax, settings *value.Map) error {
	flags := map[string]*bool{
		"trim_blocks": &syntax.TrimBlocks, "lstrip_blocks": &syntax.LstripBlocks, "keep_trailing_newline": &syntax.KeepTrailingNewline,
	}
	texts := map[string]*string{
		"block_start_string": &syntax.BlockStart, "block_end_string": &syntax.BlockEnd,
		"variable_start_string": &syntax.VariableStart, "variable_end_string": &syntax.VariableEnd,
		"comment_start_string": &syntax.CommentStart, "comment_end_string": &syntax.CommentEnd,
		"line_statement_prefix": &syntax.LineStatementPrefix, "line_comment_prefix": &syntax.LineCommentPrefix,
		"newline_sequence": &syntax.NewlineSequence,
	}
	for key, v := range settings.All() {
		name := strings.ToLower(value.Str(key))
		text, isText := v.(string)
		switch {
		case flags[name] != nil:
			*flags[name] = value.Truthy(v)
		case texts[name] == nil:
			r.opts.Log.Warn("Ignoring a Jinja setting that Salt does not recognise either", "setting", name)
		case !isText && v != nil:
			return fmt.Errorf("%s must be text, not %s", name, value.Repr(v))
		default:
			*texts[name] = text
		}
	}
	if !slices.Contains([]string{"", "\n", "\r\n", "\r"}, syntax.NewlineSequence) {
		return fmt.Errorf("newline_sequence must be a line ending, not %q", syntax.NewlineSequence)
	}
	return nil
}

// applyHeader obeys and removes a line such as #jinja2: {"trim_blocks": true},
// which comes first or after the shebang.
func (r *Renderer) applyHeader(syntax *jinja.Syntax, name, source string) (string, error) {
	shebang, rest := "", source
	if strings.HasPrefix(source, "#!") && !strings.HasPrefix(source, "#!/") {
		shebang, rest = cutLine(source)
	}
	rest, ok := strings.CutPrefix(rest, "#jinja2:")
	if !ok {
		return source, nil
	}
	header, rest := cutLine(rest)
	parsed, _ := pyjson.Load([]byte(header))
	settings, ok := parsed.(*value.Map)
	if !ok {
		r.opts.Log.Warn("Ignoring a #jinja2: header that is not a JSON object", "file", name)
		return source, nil
	}
	if err := r.configure(syntax, settings); err != nil {
		return "", fmt.Errorf("%s: #jinja2 header: %w", name, err)
	}
	return shebang + rest, nil
}
