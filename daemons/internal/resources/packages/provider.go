package packages

import (
	"context"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

// provider is a package manager. The names that it gets have passed checkNames.
type provider interface {
	repositories
	traits() traits
	// normalize drops the architecture from a name if it is the system's own.
	normalize(name string) string

	// database lists the paths that change when what is installed does.
	database() []string
	list(ctx context.Context) (*inventory, error)
	// providing lists the installed packages that stand in for a virtual one.
	providing(ctx context.Context, name string) ([]string, error)
	owner(ctx context.Context, path string) (string, error)
	files(ctx context.Context, names []string) ([]string, error)
	// inspect returns the name and version of a package file.
	inspect(ctx context.Context, path string) (name, version string, err error)

	// refresh fetches the repositories' indexes, and returns what pkg.refresh_db does.
	refresh(ctx context.Context) (any, error)
	// candidates returns the version that installing each name would bring, where there is one.
	candidates(ctx context.Context, names []string) (map[string]string, error)
	// offered lists all the versions of a package that can be had.
	offered(ctx context.Context, name string) ([]string, error)
	upgrades(ctx context.Context, dist bool) (map[string]string, error)

	install(ctx context.Context, steps []step) error
	remove(ctx context.Context, steps []step, purge bool) error
	// upgrade upgrades the named packages, or all.
	upgrade(ctx context.Context, names []string, dist bool) error

	// selections returns "hold" for each package that is held, and for others
	// whatever else the package manager has on record.
	selections(ctx context.Context, installed *inventory) (map[string]string, error)
	setHold(ctx context.Context, name string, hold bool) error
}

// traits are the ways in which providers differ, and Salt's reports with them.
type traits struct {
	compare ordering
	// dpkg says that packages leave configuration files, and have a selection that need not be "hold".
	dpkg bool
	// The openings of errors.
	installFailed, removeFailed string
}

// step is the installation or removal of one package.
type step struct {
	name, version string // the version is exact or empty
	file          string
	verb          string // install, downgrade or reinstall
}

// inventory is what is installed. It is shared, and so never changed once made.
type inventory struct {
	installed versions
	residual  versions          // removed, but for configuration files
	selected  map[string]string // dpkg's selections
}

// versions holds each package's versions, oldest first.
type versions map[string][]string

func (v versions) has(name string) bool { return len(v[name]) > 0 }

func (v versions) text(name string) string { return strings.Join(v[name], ",") }

func (v versions) add(name, version string, compare ordering) {
	if i, found := slices.BinarySearchFunc(v[name], version, compare); !found {
		v[name] = slices.Insert(v[name], i, version)
	}
}

// repoOptions choose repositories. Each provider reads those that it has a use for.
type repoOptions struct {
	Fromrepo        string   `salt:"fromrepo,orfalse" doc:"With apt the release to prefer, and with dnf the only repository to use."`
	Repo            string   `salt:"repo,orfalse" doc:"Another name for fromrepo."`
	Enablerepo      []string `salt:"enablerepo,orfalse" doc:"dnf: repositories to use although they are disabled."`
	Disablerepo     []string `salt:"disablerepo,orfalse" doc:"dnf: repositories to leave out."`
	Disableexcludes string   `salt:"disableexcludes" doc:"dnf: main, all or a repository, whose excludes do not apply."`
	Setopt          []string `salt:"setopt" doc:"dnf: settings, as key=value."`
	CacheValidTime  float64  `salt:"cache_valid_time" default:"0" doc:"apt: skip a refresh if the indexes are younger than this many seconds."`
	_               any      `salt:"branch,unsupported"`
}

// options say how packages are changed.
type options struct {
	repoOptions
	SkipVerify        bool             `salt:"skip_verify" default:"false" doc:"Accept packages that are not signed by a trusted key."`
	InstallRecommends module.Opt[bool] `salt:"install_recommends" doc:"apt: whether to install recommended packages; by default as apt is configured."`
	OnlyUpgrade       bool             `salt:"only_upgrade" default:"false" doc:"apt: do not install a package that is absent."`
	ForceYes          bool             `salt:"force_yes" default:"false" doc:"apt: allow downgrades, changes to held packages and the removal of essential ones."`
	ForceConfNew      bool             `salt:"force_conf_new" default:"false" doc:"apt: replace changed configuration files with the package's."`
	AllowDowngrades   bool             `salt:"allow_downgrades" default:"false" doc:"apt: let an upgrade downgrade packages."`
	Downloadonly      bool             `salt:"downloadonly" default:"false" doc:"Only fetch the packages."`
	UpdateHolds       bool             `salt:"update_holds" default:"false" doc:"dnf: change held packages and hold them again, which apt always does."`
	IgnoreEpoch       module.Opt[bool] `salt:"ignore_epoch" doc:"Compare versions without epochs; by default only for an exact version that has none."`
	Env               *value.Map       `salt:"env" doc:"Variables for the package manager."`
	_                 any              `salt:"normalize,unsupported" default:"true"`
	_                 any              `salt:"diff_attr,unsupported"`
}
