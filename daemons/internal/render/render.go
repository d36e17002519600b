// Package render turns state, pillar and template files into data or text as
// Salt does: a pipeline of jinja, yaml, json and gpg, with Salt's additions to
// Jinja.
package render

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/daemons/internal/lru"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/framing/value"
)

// Defaults of [Options].
const (
	DefaultPipeline   = "jinja|yaml"
	DefaultTimeout    = 60 * time.Second
	DefaultCacheBytes = 64 << 20

	cacheEntries = 4096
	// maxNesting bounds renders started by functions that templates call.
	maxNesting = 16
)

// Options are a daemon's rendering settings. The zero value has Salt's defaults,
// except that gpg needs a key folder.
type Options struct {
	Pipeline             string     // renderer
	Blacklist, Whitelist []string   // renderer_blacklist, renderer_whitelist
	JinjaEnv             *value.Map // jinja_env, for all but SLS files
	JinjaSLSEnv          *value.Map // jinja_sls_env
	TrimBlocks           bool       // jinja_trim_blocks
	LstripBlocks         bool       // jinja_lstrip_blocks
	AllowUndefined       bool       // allow_undefined
	GPGKeyDir            string     // gpg_keydir; Salt's default is gpgkeys in the config folder
	GPGMayFail           bool       // the opposite of gpg_decrypt_must_succeed

	Timeout    time.Duration // of one render
	MaxBytes   int           // that one render may build
	CacheBytes int           // of compiled templates

	Log *slog.Logger // nil means slog's default
}

// Input is one file to render.
type Input struct {
	// Name is the file's path. It appears in errors and as tplpath, and with SLS
	// gives tpldir and the like if it ends in that SLS's own path.
	Name   string
	Source []byte
	// Saltenv and SLS become the variables saltenv and sls. SLS is empty for
	// a file that is not an SLS.
	Saltenv, SLS string
	// Vars are the other variables, such as grains, pillar and opts, and they win
	// over computed ones. A template never changes them, so they may be shared.
	Vars *value.Map
	// Loader reads a template to import or include. The name is a clean path
	// inside the environment. It reports a missing file with fs.ErrNotExist.
	Loader func(ctx context.Context, name string) ([]byte, error)
	// Call runs salt['fun'](...). It may change lists and maps among the
	// arguments, and may return shared data, which is copied. kwargs is never nil.
	// It must pass ctx on to any render that it starts.
	Call func(ctx context.Context, fun string, args []any, kwargs *value.Map) (any, error)
	// Find says why Call does not know a function, or returns nil. If it is nil,
	// Call is taken to know them all.
	Find func(ctx context.Context, fun string) error
	// Python, unless nil, runs the stages and engines that are not built in.
	Python func(ctx context.Context, r pyhost.Render) (any, error)
	// Pipeline, if set, replaces the default one. A shebang line still wins.
	Pipeline string
}

// Renderer renders files. A daemon makes one; it is safe for concurrent use and
// holds nothing that needs closing.
type Renderer struct {
	opts              Options
	env               *jinja.Env
	syntax, slsSyntax jinja.Syntax
	cache             *lru.Cache[cacheKey, *jinja.Template]
}

// New returns a renderer. It fails on a Jinja setting that it cannot honour.
func New(opts Options) (*Renderer, error) {
	opts.Pipeline = cmp.Or(opts.Pipeline, DefaultPipeline)
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	opts.MaxBytes = cmp.Or(opts.MaxBytes, jinja.DefaultMaxBytes)
	opts.Log = cmp.Or(opts.Log, slog.Default())
	r := &Renderer{
		opts:  opts,
		env:   jinja.NewEnv(extensions()),
		cache: lru.New[cacheKey, *jinja.Template](cacheEntries, cmp.Or(opts.CacheBytes, DefaultCacheBytes)),
	}
	return r.withSyntax()
}

// With returns a renderer that shares r's cache, and follows the settings in
// opts that a master lays down for its minions: renderer and those of Jinja.
func (r *Renderer) With(opts *value.Map) (*Renderer, error) {
	other := &Renderer{opts: r.opts, env: r.env, cache: r.cache}
	o := &other.opts
	o.Pipeline = cmp.Or(opts.Text("renderer"), DefaultPipeline)
	o.JinjaEnv, o.JinjaSLSEnv = opts.Map("jinja_env"), opts.Map("jinja_sls_env")
	o.TrimBlocks, o.LstripBlocks = opts.Bool("jinja_trim_blocks"), opts.Bool("jinja_lstrip_blocks")
	return other.withSyntax()
}

func (r *Renderer) withSyntax() (*Renderer, error) {
	if err := r.configure(&r.syntax, r.opts.JinjaEnv); err != nil {
		return nil, fmt.Errorf("jinja_env: %w", err)
	}
	if err := r.configure(&r.slsSyntax, r.opts.JinjaSLSEnv); err != nil {
		return nil, fmt.Errorf("jinja_sls_env: %w", err)
	}
	for _, syntax := range []*jinja.Syntax{&r.syntax, &r.slsSyntax} {
		syntax.TrimBlocks = syntax.TrimBlocks || r.opts.TrimBlocks
		syntax.LstripBlocks = syntax.LstripBlocks || r.opts.LstripBlocks
	}
	return r, nil
}

// Text renders a template with Jinja alone, as file.managed does. A shebang line
// is ordinary text to it.
func (r *Renderer) Text(ctx context.Context, in Input) (string, error) {
	ctx, cancel, err := r.begin(ctx, in.Name)
	if err != nil {
		return "", err
	}
	defer cancel()
	return r.jinja(ctx, in, string(in.Source))
}

type nestingKey struct{}

// begin returns the context of one render.
func (r *Renderer) begin(ctx context.Context, name string) (context.Context, context.CancelFunc, error) {
	nesting, _ := ctx.Value(nestingKey{}).(int)
	if nesting == maxNesting {
		return nil, nil, fmt.Errorf("%s: %w: more than %d renders within one another", name, jinja.ErrTooDeep, maxNesting)
	}
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, nestingKey{}, nesting+1), r.opts.Timeout)
	ctx, end := pyhost.Begin(ctx)
	return ctx, func() { end(); cancel() }, nil
}
