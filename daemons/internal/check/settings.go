package check

import (
	"errors"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/pyhost"
	"github.com/brine/brine/daemons/internal/schedule"
	"github.com/brine/brine/daemons/internal/yaml"
	"github.com/brine/brine/framing/value"
)

var (
	nativePillars = []string{"git", "cmd_yaml", "cmd_json", "file_tree", "extra_minion_data_in_pillar"}
	nativeSDB     = []string{"env", "yaml"}
)

func origin(cfg *config.Common, setting string) Place {
	file, line := cfg.Origin(setting)
	return Place{file, line}
}

// unreadConfig returns an error for each file of the settings that this user may not read.
func unreadConfig(cfg *config.Common) (err error) {
	for _, n := range cfg.Notices {
		if n.Setting == "" && n.Level >= slog.LevelError {
			err = errors.Join(err, errors.New(n.String()))
		}
	}
	return err
}

// settings reads what masters and minions have in common.
func (r *reader) settings(cfg *config.Common) {
	noticed := map[string]bool{}
	for _, n := range cfg.Notices {
		noticed[n.Setting] = true
		r.notice(cfg, n)
	}
	for key, v := range cfg.Opts.All() {
		name := value.Str(key)
		at := origin(cfg, name)
		if profile, _ := v.(*value.Map); profile.Has("driver") && !config.IsSaltSetting(name) {
			driver := profile.Text("driver")
			r.plugin("sdb driver", driver, slices.Contains(nativeSDB, driver), at)
		} else if at.File != "" && !noticed[name] {
			r.as(roleOf(name, r.role)).add(Native, "setting", name, "", at)
		}
	}
}

func roleOf(setting string, otherwise Role) Role {
	if otherwise == Master && slices.ContainsFunc([]string{"rest_", "netapi_", "api_"}, func(p string) bool { return strings.HasPrefix(setting, p) }) {
		return API
	}
	return otherwise
}

func (r *reader) notice(cfg *config.Common, n config.Notice) {
	at := Place{n.File, n.Line}
	if setting, _, _ := strings.Cut(n.Setting, ":"); at.File == "" {
		at = origin(cfg, setting)
	}
	r = r.as(roleOf(n.Setting, r.role))
	switch {
	case n.Level < slog.LevelInfo || n.Setting == "" && n.Level == slog.LevelInfo:
	case n.Level >= slog.LevelError || strings.Contains(n.Message, "not implemented"):
		r.add(Unsupported, "setting", n.Setting, n.Message, at)
	default:
		r.add(Note, "setting", n.Setting, n.Message, at)
	}
}

func (r *reader) masterSettings(cfg *config.Master) {
	r.settings(&cfg.Common)
	r.remotes(&cfg.Common, &cfg.FileServer)
	for _, name := range cfg.EventReturn {
		r.returner(name, origin(&cfg.Common, "event_return"))
	}
	for name := range cfg.Nodegroups.All() {
		r.target(value.Str(name), "nodegroup", cfg.Nodegroups, origin(&cfg.Common, "nodegroups"))
	}
	at := origin(&cfg.Common, "schedule")
	entries, errs := schedule.Parse(cfg.Schedule)
	for _, err := range errs {
		r.add(Unsupported, "setting", "schedule", err.Error(), at)
	}
	for _, e := range entries {
		r.function(runnerKind, e.Function, at)
	}
	if cfg.IPCFraming == "bare" && r.ran3006(cfg) {
		r.add(Note, "setting", "ipc_framing", "Salt 3006 is installed here, or has left its cache; set this to prefixed if its clients are to read Brine's event bus", Place{File: cfg.ConfFile})
	}
}

// ran3006 reports whether Salt 3006 is installed, or has left its cache of minions' data.
func (c *checker) ran3006(cfg *config.Master) bool {
	cached, _ := filepath.Glob(filepath.Join(globOf(cfg.CacheDir), "minions", "*", "data.p")) // the pattern is sound
	return cached != nil || strings.HasPrefix(c.pythons[Master].saltVersion, "3006")
}

func (r *reader) minionSettings(cfg *config.Minion) {
	r.settings(&cfg.Common)
	for _, name := range []string{"schedule", "mine_functions", "beacons"} {
		r.periodic(nodeOf(name, cfg.Opts.Get(name), origin(&cfg.Common, name)))
	}
	_, errs := schedule.ParseMinion(cfg.Schedule)
	for _, err := range errs {
		r.add(Unsupported, "setting", "schedule", err.Error(), origin(&cfg.Common, "schedule"))
	}
	for _, name := range cfg.Return {
		r.returner(name, origin(&cfg.Common, "return"))
	}
}

// remotes reads the settings of whichever daemon serves files and compiles pillars.
func (r *reader) remotes(cfg *config.Common, files *config.FileServer) {
	if slices.Contains(files.FileserverBackend, "gitfs") || slices.Contains(files.FileserverBackend, "git") {
		r.unfetched("gitfs remote", "--file-root", nodeOf("", files.GitfsRemotes, origin(cfg, "gitfs_remotes")))
	}
	for _, source := range nodeOf("", cfg.ExtPillar, origin(cfg, "ext_pillar")).children {
		if slices.Contains(cfg.ExcludeExtPillar, source.key) {
			continue
		}
		r.function(pillarKind, source.key, source.at)
		if _, own := r.custom[pillarKind][source.key+pillarKind.entry]; own && !pyhost.New(cfg, slog.New(slog.DiscardHandler)).Overrides(pyhost.Pillar, source.key) {
			r.add(Note, pillarKind.label, source.key, "has not been synced, which a master needs to start: run salt-run saltutil.sync_pillar", source.at)
		}
		if source.key == "git" {
			r.unfetched("git pillar", "--pillar-root", source)
		}
	}
}

func (r *reader) unfetched(kind, flag string, remotes *node) {
	for _, remote := range remotes.children {
		words := strings.Fields(remote.key)
		for i, word := range words {
			if u, err := url.Parse(word); err == nil && u.User != nil {
				u.User = nil // it may be a token
				words[i] = u.String()
			} else if scheme, _, ok := strings.Cut(word, "://"); ok && err != nil {
				words[i] = scheme + "://" + word[max(strings.LastIndex(word, "@")+1, len(scheme)+3):]
			}
		}
		r.add(Unread, kind, strings.Join(words, " "), "is not fetched; check it out and give it with "+flag, remote.at)
	}
}

// reactor queues the files of the reactor's rules. Those under salt:// are in trees.
func (r *reader) reactor(cfg *config.Master, trees []*tree) {
	rules, at := cfg.Reactor, origin(&cfg.Common, "reactor")
	if file, ok := rules.(string); ok && file != "" {
		text, err := r.readFile(file)
		if err != nil {
			r.add(Unread, "file", file, cause(err), at)
			return
		}
		rules, err = yaml.Load([]byte(text))
		if fault, ok := errors.AsType[*yaml.Error](err); ok {
			r.add(Unsupported, "syntax", "", fault.Cause, Place{file, fault.Line})
		}
		at = Place{File: file}
	}
	base := &tree{}
	if len(trees) > 0 {
		base = trees[0]
	}
	for _, rule := range nodeOf("", rules, at).children {
		for _, ref := range rule.scalars() {
			var jobs []job
			if name, served := strings.CutPrefix(ref, "salt://"); served {
				name, _, _ = strings.Cut(name, "?")
				for _, t := range trees {
					if file, ok := t.paths[name]; ok {
						jobs = append(jobs, job{t, name, file, asStates, Master})
					}
				}
			} else {
				files, _ := filepath.Glob(ref) // a bad pattern matches nothing
				for _, file := range files {
					jobs = append(jobs, job{base, "", file, asStates, Master})
				}
			}
			if jobs == nil {
				r.add(Unread, "reactor file", ref, elsewhere, at)
			}
			for _, j := range jobs {
				r.reactorFiles[j.path] = true
				r.enqueue(j)
			}
		}
	}
}
