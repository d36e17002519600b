package config

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"
)

// Files says where settings come from and where a daemon keeps its state.
// Its folders and PidFile are absolute.
type Files struct {
	DefaultInclude []string `salt:"default_include" default:"{role}.d/*.conf" doc:"Files read after the main file, relative to its folder."`
	Include        []string `salt:"include" doc:"More files or patterns to read, relative to the file that names them."`
	RootDir        string   `salt:"root_dir" default:"/" doc:"Folder that is put in front of the daemon's own paths."`
	PKIDir         string   `salt:"pki_dir" default:"/etc/salt/pki/{role}" path:"root" doc:"Folder of the keys."`
	CacheDir       string   `salt:"cachedir" default:"/var/cache/salt/{role}" path:"root" doc:"Folder of cached files and stored data."`
	SockDir        string   `salt:"sock_dir" default:"/var/run/salt/{role}" path:"root" doc:"Folder of the local sockets. If it is over 10 characters longer than cachedir, .salt-unix in cachedir is used, as in Salt."`
	PidFile        string   `salt:"pidfile" default:"/var/run/salt-{role}.pid" path:"root" doc:"File that holds the daemon's process id."`

	// ConfigDir is the absolute path of the configuration folder.
	ConfigDir string
	// ConfFile is the main file, which need not exist.
	ConfFile string

	origins map[string]origin
}

// Origin returns where a setting was last set, or "" if no file sets it.
func (f *Files) Origin(setting string) (file string, line int) {
	return f.origins[setting].file, f.origins[setting].line
}

func (*Files) prepare(l *loader) error {
	given, err := toText(l.opts.Get("root_dir"))
	if err != nil {
		return l.errorf("root_dir", "%w", err)
	}
	root, err := filepath.Abs(given)
	if err != nil {
		return l.errorf("root_dir", "%w", err)
	}
	l.opts.Set("root_dir", root)

	// Salt's own clients look for the sockets here, so the rule must be the same.
	cache := l.opts.Text("cachedir")
	if len(l.opts.Text("sock_dir")) > len(cache)+10 && !l.overrides.Has("sock_dir") {
		l.opts.Set("sock_dir", filepath.Join(cache, ".salt-unix"))
	}
	return nil
}

func (f *Files) finish(l *loader) error {
	f.origins = l.origins
	for _, name := range []string{"pki_dir", "cachedir", "sock_dir", "pidfile"} {
		if !filepath.IsAbs(l.opts.Text(name)) {
			return l.errorf(name, "%w", mismatch("a path", l.given.Get(name)))
		}
	}
	return nil
}

// deriveOtherPaths gives Opts the paths that Salt works out and templates read,
// for the settings among them that have no field.
func (l *loader) deriveOtherPaths(implemented map[string]bool) {
	derive := func(name, fallback string) {
		if !implemented[name] {
			l.opts.Set(name, l.underRoot(name, cmp.Or(l.opts.Text(name), fallback)))
		}
	}
	if l.role == RoleMaster {
		derive("token_dir", filepath.Join(l.common.CacheDir, "tokens"))
		derive("syndic_dir", filepath.Join(l.common.CacheDir, "syndics"))
		for _, name := range []string{"sqlite_queue_dir", "key_logfile", "ssh_log_file"} {
			derive(name, "")
		}
	}
}

// underRoot returns a setting's path under root_dir, unless it is there already,
// is empty, is a URL, or is an absolute path given as an override.
func (l *loader) underRoot(setting, path string) string {
	if u, err := url.Parse(path); path == "" || err == nil && u.Scheme != "" {
		return path
	}
	root := l.opts.Text("root_dir")
	if strings.HasPrefix(path, root+"/") || filepath.IsAbs(path) && l.overrides.Has(setting) {
		return filepath.Clean(path)
	}
	return filepath.Join(root, path)
}
