package python

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
	"github.com/brine/brine/framing/value"
)

// commaList is a list, or a text with commas between its items.
type commaList []string

func (l *commaList) Coerce(v any) error {
	var list module.Opt[[]string]
	if !value.Truthy(v) {
		return nil
	}
	err := list.Coerce(v)
	if text, ok := v.(string); ok {
		list.Value = strings.Split(text, ",")
	}
	for _, item := range list.Value {
		*l = append(*l, strings.TrimSpace(item))
	}
	return err
}

// extraArgs is a list of words, in which {option: value} stands for two.
type extraArgs []string

func (e *extraArgs) Coerce(v any) error {
	items, isList := value.Items(v)
	if !isList && v != nil {
		items = []any{v}
	}
	var flat []any
	for _, item := range items {
		pairs, isMap := item.(*value.Map)
		if !isMap {
			flat = append(flat, item)
		}
		for option, operand := range pairs.All() {
			flat = append(flat, option, operand)
		}
	}
	var words module.Opt[[]string]
	if words.Coerce(value.NewList(flat...)) != nil {
		return errors.New("must list words, or options with one value each")
	}
	*e = words.Value
	return nil
}

// generalOptions are those of any subcommand.
type generalOptions struct {
	Log     string `salt:"log" doc:"A file for pip's full log."`
	Proxy   any    `salt:"proxy" doc:"A proxy's URL, or False to leave out the minion's proxy_host."`
	Timeout int    `salt:"timeout" doc:"Seconds to wait on a connection."`
}

// installOptions are those that pip and virtualenv states name alike.
type installOptions struct {
	generalOptions
	variables
	Requirements   commaList `salt:"requirements" doc:"Requirements files: paths or salt:// URLs."`
	Editable       commaList `salt:"editable" doc:"Paths or VCS URLs to install in editable mode."`
	IndexURL       string    `salt:"index_url" doc:"The package index."`
	ExtraIndexURL  []string  `salt:"extra_index_url" doc:"Further indexes."`
	FindLinks      commaList `salt:"find_links" doc:"Folders or pages that hold packages."`
	NoIndex        bool      `salt:"no_index" default:"false" doc:"Use only find_links."`
	PreReleases    bool      `salt:"pre_releases" default:"false" doc:"Accept pre-releases."`
	Cert           string    `salt:"cert" doc:"A file of certificate authorities."`
	TrustedHost    []string  `salt:"trusted_host" doc:"Hosts to use without valid HTTPS."`
	Target         string    `salt:"target" doc:"A folder to install into, in place of the environment."`
	Source         string    `salt:"source" doc:"Where to check out editable packages."`
	ForceReinstall bool      `salt:"force_reinstall" default:"false" doc:"Install again what is already there."`
	NoDeps         bool      `salt:"no_deps" default:"false" doc:"Leave out dependencies."`
	NoBinary       commaList `salt:"no_binary" doc:"Packages to build from source, or :all:."`
	InstallOptions commaList `salt:"install_options" doc:"Options for setup.py install, where pip still has them."`
	GlobalOptions  commaList `salt:"global_options" doc:"Options for setup.py, where pip still has them."`
	ExtraArgs      extraArgs `salt:"extra_args" doc:"Further arguments for pip."`

	_ bool `salt:"use_vt,unsupported" default:"false"`
	_ bool `salt:"use_wheel,unsupported" default:"false"`
	_ bool `salt:"no_use_wheel,unsupported" default:"false"`
	_ bool `salt:"process_dependency_links,unsupported" default:"false"`
}

// pipOptions adds the options that virtualenv.managed names with a prefix.
type pipOptions struct {
	installOptions
	Upgrade         bool   `salt:"upgrade" default:"false" doc:"Install the newest version that is allowed."`
	IgnoreInstalled bool   `salt:"ignore_installed" default:"false" doc:"Install over what is there."`
	ExistsAction    string `salt:"exists_action" doc:"What to do if a path exists: s(witch), i(gnore), w(ipe) or b(ackup)."`
	NoCacheDir      bool   `salt:"no_cache_dir" default:"false" doc:"Use no cache."`
	CacheDir        string `salt:"cache_dir" doc:"The folder of pip's cache."`
	DownloadCache   string `salt:"download_cache" doc:"An older name for cache_dir."`

	_ any  `salt:"mirrors,unsupported"`
	_ any  `salt:"build,unsupported"`
	_ any  `salt:"download,unsupported"`
	_ bool `salt:"no_install,unsupported" default:"false"`
	_ bool `salt:"no_download,unsupported" default:"false"`
	_ bool `salt:"allow_all_external,unsupported" default:"false"`
	_ any  `salt:"allow_external,unsupported"`
	_ any  `salt:"allow_unverified,unsupported"`
}

func (c *command) flag(name string, on bool) {
	if on {
		c.args = append(c.args, "--"+name)
	}
}

// option adds an option for each value that is not empty.
func (c *command) option(name string, values ...string) {
	for _, v := range values {
		c.flag(name+"="+v, v != "")
	}
}

// address is option for URLs. Those with credentials go in pip's variable for
// the option, since any user can read a command line.
func (c *command) address(name string, urls ...string) {
	for _, u := range urls {
		if !strings.Contains(u, "@") || strings.HasPrefix(u, "/") {
			c.option(name, u)
			continue
		}
		variable := "PIP_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		c.vars[variable] = strings.TrimSpace(c.vars[variable] + " " + u)
	}
}

func (o generalOptions) addTo(c *command, env *modules.Env) {
	c.option("log", o.Log)
	if o.Timeout != 0 {
		c.option("timeout", strconv.Itoa(o.Timeout))
	}
	if value.Truthy(o.Proxy) {
		c.address("proxy", value.Str(o.Proxy))
	} else if proxy := web.FromOpts(env.Opts).Proxy; proxy != nil && o.Proxy != false {
		c.address("proxy", proxy.String())
	}
}

// searching returns a subcommand with the options that say where packages are found.
func (o pipOptions) searching(env *modules.Env, args ...string) (*command, error) {
	if o.NoIndex && (o.IndexURL != "" || o.ExtraIndexURL != nil) {
		return nil, module.Failf("'no_index' and ('index_url' or 'extra_index_url') are mutually exclusive.")
	}
	for _, link := range o.FindLinks {
		if _, err := os.Stat(link); err != nil && strings.HasPrefix(link, "/") {
			return nil, module.Failf("'%s' is not a valid URL or path", link)
		}
	}
	c := newCommand(args...)
	o.addTo(c, env)
	c.address("index-url", o.IndexURL)
	c.address("extra-index-url", o.ExtraIndexURL...)
	c.address("find-links", o.FindLinks...)
	c.flag("no-index", o.NoIndex)
	c.flag("pre", o.PreReleases)
	c.option("cert", o.Cert)
	c.option("trusted-host", o.TrustedHost...)
	c.option("no-binary", strings.Join(o.NoBinary, ","))
	c.option("cache-dir", cmp.Or(o.DownloadCache, o.CacheDir))
	c.flag("no-cache-dir", o.NoCacheDir)
	return c, nil
}

// installing returns pip install with its options, but nothing yet to install.
func (o pipOptions) installing(env *modules.Env) (*command, error) {
	action := strings.ToLower(o.ExistsAction)
	if !slices.Contains([]string{"", "s", "i", "w", "b"}, action) {
		return nil, module.Failf("The exists_action pip option only supports the values s, i, w, and b. '%s' is not valid.", o.ExistsAction)
	}
	c, err := o.searching(env, "install")
	if err != nil {
		return nil, err
	}
	c.option("exists-action", action)
	c.option("target", o.Target)
	c.option("src", o.Source)
	c.flag("upgrade", o.Upgrade)
	c.flag("force-reinstall", o.ForceReinstall)
	c.flag("ignore-installed", o.IgnoreInstalled)
	c.flag("no-deps", o.NoDeps)
	c.option("global-option", o.GlobalOptions...)
	c.option("install-option", o.InstallOptions...)
	c.args = append(c.args, o.ExtraArgs...)
	return c, nil
}
