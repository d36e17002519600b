package files

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/render"
	"github.com/brine/brine/daemons/internal/resources/edits"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// hashArgs say how a download is verified.
type hashArgs struct {
	SourceHash     string `salt:"source_hash" doc:"The hash that a download or local source must have, or the URL of a file of hashes."`
	SourceHashName string `salt:"source_hash_name" doc:"The name to look for in that file."`
	SkipVerify     bool   `salt:"skip_verify" default:"false" doc:"Download without a hash, once, and use that copy from then on."`
	UseEtag        bool   `salt:"use_etag" default:"false" doc:"Download without a hash, in every run."`
	_              any    `salt:"source_hash_sig,unsupported"`
	_              any    `salt:"signed_by_any,unsupported"`
	_              any    `salt:"signed_by_all,unsupported"`
	_              any    `salt:"keyring,unsupported"`
	_              any    `salt:"gnupghome,unsupported"`
	_              any    `salt:"sig_backend,unsupported" default:"gpg"`
}

// source is one place that a file's content may come from.
type source struct{ url, hash string }

func (s source) isSalt() bool { return strings.HasPrefix(s.url, "salt://") }
func (s source) isLocal() bool {
	return !strings.Contains(s.url, "://") || strings.HasPrefix(s.url, "file://")
}

// sources reads the argument source, in whose list a URL may map to its own hash.
func (a managedArgs) sources() []source {
	var all []source
	for _, item := range asList(a.Source) {
		own, isMap := item.(*value.Map)
		if !isMap {
			all = append(all, source{value.Str(item), a.SourceHash})
		}
		for url, hash := range own.All() {
			if !value.Truthy(hash) {
				hash = a.SourceHash
			}
			all = append(all, source{value.Str(url), value.Str(hash)})
		}
	}
	return all
}

// unavailable is the error for a source that the next in a list may stand in for.
type unavailable struct{ error }

// fetched is a source that was found.
type fetched struct {
	source
	*content
	// inPlace says that the file to manage has the source's hash, and so
	// nothing was fetched.
	inPlace bool
}

// fetch returns the content of the first source that exists.
func (a managedArgs) fetch(ctx context.Context, c *state.Call) (fetched, error) {
	_, isList := value.Items(a.Source)
	for _, s := range a.sources() {
		got, err := a.fetchOne(ctx, c, s, isList)
		if _, next := errors.AsType[unavailable](err); next && isList && ctx.Err() == nil {
			continue
		}
		if err == nil && a.Template != "" {
			got.content, err = a.renderSource(ctx, c, got)
		}
		if err != nil && !c.Test {
			err = module.Failf("Unable to manage file: %w", err)
		}
		return got, err
	}
	return fetched{}, module.Failf("Unable to manage file: none of the specified sources were found")
}

func (a managedArgs) fetchOne(ctx context.Context, c *state.Call, s source, isList bool) (fetched, error) {
	if s.isSalt() {
		return a.fetchSalt(ctx, c, s)
	}
	opts := modules.FetchOptions{SkipTLSVerify: !a.VerifySSL, Reuse: a.SkipVerify && !a.UseEtag}
	var err error
	var unverifiable error
	switch {
	case a.SkipVerify:
	case s.hash != "":
		if opts.Sum, err = c.SourceSum(ctx, s.hash, s.url, a.SourceHashName, a.Name, c.Saltenv(), opts); err != nil {
			return fetched{}, err
		}
		if !s.isLocal() && a.isInPlace(ctx, opts.Sum) {
			return fetched{s, &content{sum: opts.Sum, mode: hostfile.Keep}, true}, nil
		}
	case !s.isLocal() && !a.UseEtag:
		unverifiable = module.Failf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify to True", web.Redact(s.url))
		if !isList { // in a list, that matters only if it exists
			return fetched{}, unverifiable
		}
	}
	path, err := c.Fetch(ctx, s.url, c.Saltenv(), opts)
	if err = cmp.Or(s.explain(err), unverifiable); err != nil {
		return fetched{}, err
	}
	got := &content{path: path, sum: opts.Sum, mode: hostfile.Keep}
	if s.isLocal() {
		if err := hostfile.CheckLinks(path); err != nil {
			return fetched{}, err
		}
		got.mode = stat(path).attrs().Mode
	}
	if got.sum.Hex == "" {
		got.sum, err = hostfile.Hash(ctx, path, "sha256")
	}
	return fetched{source: s, content: got}, err
}

// explain words an error of Fetch.
func (s source) explain(err error) error {
	if wrong, ok := errors.AsType[*fileclient.Mismatch](err); ok {
		return module.Failf("Specified %s checksum for %s (%s) does not match actual checksum (%s)",
			wrong.Want.Type, web.Redact(s.url), wrong.Want.Hex, wrong.Got.Hex)
	}
	switch {
	case err == nil:
		return nil
	case !s.isLocal():
		return unavailable{module.Failf("Failed to cache %w", err)}
	case errors.Is(err, fs.ErrNotExist):
		return unavailable{module.Failf("Local file source %s does not exist", strings.TrimPrefix(s.url, "file://"))}
	}
	return err
}

// fetchSalt asks only for the hash, if the file to manage has it.
func (a managedArgs) fetchSalt(ctx context.Context, c *state.Call, s source) (fetched, error) {
	ref, _ := fileclient.Parse(s.url, c.Saltenv())
	if c.Files == nil {
		return fetched{}, module.Failf("There is no file server here for %s", s.url)
	}
	info, err := c.Files.Stat(ctx, ref)
	if errors.Is(err, fs.ErrNotExist) {
		return fetched{}, unavailable{module.Failf("Source file %s not found in saltenv '%s'", s.url, c.Saltenv())}
	} else if err != nil {
		return fetched{}, err
	}
	if s.hash != "" {
		c.Log.Warn("source_hash has no effect on a salt:// source, which is checked against the file server's hash", "source", s.url)
	}
	got := &content{sum: info.Sum, mode: info.Mode}
	if a.isInPlace(ctx, info.Sum) {
		return fetched{s, got, true}, nil
	}
	if got.path, err = c.Files.Path(ref); err != nil || holds(ctx, got.path, info.Sum) {
		return fetched{source: s, content: got}, err
	}
	if _, err = c.Files.Cache(ctx, ref); err == nil {
		got.sum, err = hostfile.Hash(ctx, got.path, info.Type) // it may have been saved again since
	}
	return fetched{source: s, content: got}, err
}

func (a managedArgs) isInPlace(ctx context.Context, sum hostfile.Sum) bool {
	return a.Template == "" && statIf(a.Name, a.FollowSymlinks).isFile() && holds(ctx, a.Name, sum)
}

// discard removes the cached copy of a source.
func (s source) discard(c *state.Call) {
	if path, err := c.CachePath(s.url, c.Saltenv()); err == nil && !s.isLocal() {
		_ = os.Remove(path) // there may be none
	}
}

// templateArgs say how content is rendered.
type templateArgs struct {
	Template templateName `salt:"template" doc:"jinja renders the content. Other keywords of the state become its variables too."`
	Context  any          `salt:"context" doc:"Variables for the template."`
	Defaults any          `salt:"defaults" doc:"Variables that context overrides."`

	state.Lenient
}

// templateName is empty for None and False.
type templateName string

// Coerce implements module.Coercer.
func (t *templateName) Coerce(v any) error {
	if value.Truthy(v) {
		*t = templateName(value.Str(v))
	}
	return nil
}

// settle checks the arguments, and returns them with all variables in Context.
// Keywords that it takes for variables are no longer warned of as unknown.
func (a templateArgs) settle() (templateArgs, error) {
	given, isMap := a.Context.(*value.Map)
	if !isMap && a.Context != nil {
		return a, module.Failf("Context must be formed as a dict")
	}
	defaults, isMap := a.Defaults.(*value.Map)
	if !isMap && value.Truthy(a.Defaults) {
		return a, module.Failf("Defaults must be formed as a dict")
	}
	if a.Template == "" {
		return a, nil
	}
	vars := value.NewMap()
	for _, key := range a.Unknown.Keys() {
		v, _ := a.Unknown.Delete(key)
		vars.Set(key, v)
	}
	vars.Update(defaults)
	vars.Update(given)
	return templateArgs{Template: a.Template, Context: vars}, nil
}

// render runs a template, in which the state's own variables win over vars.
func (a templateArgs) render(ctx context.Context, c *state.Call, name string, text []byte, vars *value.Map) (string, error) {
	in, err := c.Template(ctx, c.Saltenv(), name, text)
	if err != nil {
		return "", err
	}
	given, _ := a.Context.(*value.Map)
	in.Vars.Update(vars)
	in.Vars.Update(given)
	if a.Template == "py" {
		in.Vars.Set("context", given)
	}
	rendered, err := c.Renderer.TextWith(ctx, string(a.Template), in)
	if errors.Is(err, render.ErrUnsupported) {
		err = module.Failf("Specified template format %s is not supported", a.Template)
	}
	return rendered, err
}

// renderSource leaves a binary file as it is, since a folder of templates may hold images.
func (a managedArgs) renderSource(ctx context.Context, c *state.Call, from fetched) (*content, error) {
	if head, err := from.head(ctx); err != nil || hostfile.IsBinary(head) && !utf8.ValidString(head) {
		return from.content, err
	}
	text, err := hostfile.Read(from.path, hostfile.MaxText)
	if err != nil {
		return nil, err
	}
	vars := value.NewMap("name", a.Name, "source", from.url, "user", a.user(), "group", a.Group, "mode", nil, "attrs", nil)
	if a.Mode.IsSet() {
		vars.Set("mode", a.Mode.String())
	}
	if a.Attrs.Set {
		vars.Set("attrs", a.Attrs.Value)
	}
	if gathered := edits.Accumulated(c, a.Name); gathered != nil {
		vars.Set("accumulator", gathered)
	}
	rendered, err := a.render(ctx, c, web.Redact(from.url), text, vars)
	got := textContent(rendered)
	got.mode = from.mode
	return got, err
}
