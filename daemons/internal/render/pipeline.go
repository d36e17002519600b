package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

// ErrUnsupported reports a renderer that Brine does not have.
var ErrUnsupported = errors.New("is not supported; Brine has jinja, yaml, json, gpg and py, and any other needs Python Salt")

// DataError is a failure to read rendered text as YAML or JSON.
type DataError struct {
	File    string
	Line    int    // in the rendered text; 0 if unknown
	Message string // without the place
	Excerpt string // the rendered text around Line
}

func (e *DataError) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s; in %s", e.Message, e.File)
	}
	return fmt.Sprintf("%s; line %d of %s\n\n%s", e.Message, e.Line, e.File, e.Excerpt)
}

// Render runs a file through the pipeline on its shebang line, or the default
// one. The result is the caller's own: data, or a string if no stage parses the
// text. A blank file gives an empty map.
func (r *Renderer) Render(ctx context.Context, in Input) (any, error) {
	in.Source = bytes.TrimPrefix(in.Source, []byte("\ufeff"))
	source := string(in.Source)
	if strings.TrimSpace(source) == "" {
		return value.NewMap(), nil
	}
	if err := checkEncoding(in.Name, source); err != nil {
		return nil, err
	}
	stages, err := r.stages(source, in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	ctx, cancel, err := r.begin(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	defer cancel()
	var result any = source
	for _, stage := range stages {
		if result, err = r.runStage(ctx, stage, in, result); err != nil {
			return nil, err
		}
	}
	if text, ok := result.(string); ok && strings.Contains(source, "\r\n") && !strings.Contains(text, "\r\n") {
		return strings.ReplaceAll(text, "\n", "\r\n"), nil
	}
	return result, nil
}

// stages returns the renderers to run. Those that are not built in keep their options.
func (r *Renderer) stages(source string, in Input) ([]string, error) {
	pipeline := r.opts.Pipeline
	if strings.HasPrefix(source, "#!") && !strings.HasPrefix(source, "#!/") {
		pipeline, _ = cutLine(source[2:])
		pipeline = strings.TrimSpace(pipeline)
	} else if in.Pipeline != "" {
		pipeline = in.Pipeline
	}
	// An old name such as yaml_jinja lists the stages backwards.
	if format, engine, ok := strings.Cut(pipeline, "_"); ok && slices.Contains([]string{"jinja", "mako", "wempy"}, engine) {
		pipeline = engine + "|" + format
	}
	var stages []string
	for part := range strings.SplitSeq(pipeline, "|") {
		name, options, _ := strings.Cut(strings.TrimSpace(part), " ")
		switch {
		case len(r.opts.Whitelist) > 0 && !slices.Contains(r.opts.Whitelist, name) || slices.Contains(r.opts.Blacklist, name):
			r.opts.Log.Warn("Skipping a renderer that the configuration disallows", "renderer", name, "file", in.Name)
		case !builtIn(name):
			stages = append(stages, strings.TrimSpace(part))
		case options != "" && (name != "jinja" || options != "-s"):
			return nil, fmt.Errorf("unknown option %q of the renderer %s", options, name)
		default:
			stages = append(stages, name)
		}
	}
	if len(stages) == 0 {
		return nil, fmt.Errorf("renderer_blacklist or renderer_whitelist disallows all of %q", pipeline)
	}
	return stages, nil
}

// cutLine splits text after its first line, whatever ends that.
func cutLine(text string) (line, rest string) {
	i := strings.IndexAny(text, "\r\n")
	if i < 0 {
		return text, ""
	}
	if strings.HasPrefix(text[i:], "\r\n") {
		i++
	}
	return text[:i+1], text[i+1:]
}

func (r *Renderer) runStage(ctx context.Context, stage string, in Input, input any) (any, error) {
	if !builtIn(stage) {
		name, options, _ := strings.Cut(stage, " ")
		if _, isText := input.(string); !isText && name == "py" {
			return nil, fmt.Errorf("%s: the renderer py needs text, but the one before it gave a %s", in.Name, value.TypeName(input))
		}
		return python(ctx, in, pyhost.Render{Engine: name, Options: options, Data: input})
	}
	if stage == "gpg" {
		plain, err := r.Decrypt(ctx, input)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", in.Name, err)
		}
		return plain, nil
	}
	text, ok := input.(string)
	switch {
	case !ok:
		return nil, fmt.Errorf("%s: the renderer %s needs text, but the one before it gave a %s", in.Name, stage, value.TypeName(input))
	case stage == "jinja":
		return r.jinja(ctx, in, text)
	case maxEntries(text) > r.opts.MaxBytes/entryCost:
		return nil, fmt.Errorf("%s: %w: render_max_size allows %d keys and items in the rendered text", in.Name, jinja.ErrTooLarge, r.opts.MaxBytes/entryCost)
	case stage == "yaml":
		data, err := loadYAML(in.Name, text)
		if err == nil && !value.Truthy(data) {
			data = value.NewMap()
		}
		return data, err
	}
	if strings.HasPrefix(text, "#!") {
		_, text = cutLine(text)
		text = "\n" + text // so that lines keep their numbers
	}
	if strings.TrimSpace(text) == "" {
		return value.NewMap(), nil
	}
	return loadJSON(in.Name, text)
}

// entryCost is about how many bytes parsing one key or item takes. The text may be
// a minion's, and a parse cannot be stopped, so its cost is judged beforehand.
const entryCost = 256

// maxEntries counts the marks that can begin a key or an item in YAML or JSON.
func maxEntries(text string) (n int) {
	for i := range len(text) {
		switch text[i] {
		case ',', '[', '{':
			n++
		case '-', ':', '?':
			// Some of YAML's line breaks lie beyond ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= utf8.RuneSelf {
				n++
			}
		}
	}
	return n
}

func loadYAML(name, text string) (any, error) {
	// An included file's byte order mark would become part of its first key.
	data, err := yaml.Load([]byte(strings.ReplaceAll(text, "\n\ufeff", "\n")))
	if fault, ok := errors.AsType[*yaml.Error](err); ok {
		return nil, &DataError{name, fault.Line, fault.Cause, jinja.Excerpt(text, fault.Line)}
	}
	return data, err
}

func loadJSON(name, text string) (any, error) {
	data, err := pyjson.Load([]byte(text))
	if fault, ok := errors.AsType[*pyjson.Error](err); ok {
		return nil, &DataError{name, fault.Line, fault.Cause, jinja.Excerpt(text, fault.Line)}
	}
	return data, err
}
