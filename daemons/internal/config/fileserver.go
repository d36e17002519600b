package config

import (
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/brine/brine/framing/value"
)

// FileServer says which files are served under salt://.
type FileServer struct {
	FileserverBackend   []string      `salt:"fileserver_backend" default:"[roots]" doc:"Sources of files, in order: roots and gitfs."`
	FileRoots           *value.Map    `salt:"file_roots" default:"{base: [/srv/salt, /srv/spm/salt]}" doc:"Folders of the backend roots, by environment. Patterns are expanded at the start. The environment __env__ stands for any other, and that word in its folders for the name."`
	FileIgnoreRegex     []string      `salt:"file_ignore_regex" default:"[]" doc:"Regular expressions for the paths in file_roots that are not served."`
	FileIgnoreGlob      []string      `salt:"file_ignore_glob" default:"[]" doc:"Patterns for the paths in file_roots that are not served."`
	FollowSymlinks      bool          `salt:"fileserver_followsymlinks" default:"true" doc:"Serve what a link in file_roots leads to, even outside them."`
	IgnoreSymlinks      bool          `salt:"fileserver_ignoresymlinks" default:"false" doc:"Leave the links in file_roots out of lists."`
	FileBufferSize      int64         `salt:"file_buffer_size" default:"1048576" minion:"262144" min:"1" max:"33554432" doc:"Bytes of a file that are sent at a time."`
	FileRecv            bool          `salt:"file_recv" default:"false" doc:"Let minions push files to minions/ID/files in cachedir."`
	FileRecvMaxSize     int64         `salt:"file_recv_max_size" default:"100" min:"0" max:"1000000000" doc:"Largest file that may be pushed, in MiB."`
	FileserverEvents    bool          `salt:"fileserver_events" default:"false" doc:"Fire salt/fileserver/BACKEND/update after each round of updates."`
	RootsUpdateInterval time.Duration `salt:"roots_update_interval" default:"60" min:"0.001" doc:"Time between those events for roots. Edits are served at once, whatever it is."`
	SaltCPChunkSize     int           `salt:"salt_cp_chunk_size" default:"98304" minion:"65536" min:"1" max:"4194304" doc:"Bytes in each job of salt-cp --chunked."`

	GitfsRemotes               any           `salt:"gitfs_remotes" default:"[]" doc:"Repositories of the backend gitfs, in order. Each is a URL, or a URL with a list of the gitfs settings, less their prefix, that differ for it."`
	GitfsBase                  string        `salt:"gitfs_base" default:"master" doc:"Branch, tag or commit that is the environment base."`
	GitfsFallback              string        `salt:"gitfs_fallback" default:"\"\"" doc:"Ref to serve where a remote lacks the one asked for."`
	GitfsRoot                  string        `salt:"gitfs_root" default:"\"\"" doc:"Folder in each repository that is served."`
	GitfsMountpoint            string        `salt:"gitfs_mountpoint" default:"\"\"" doc:"Path under salt:// at which it is served."`
	GitfsSaltenv               any           `salt:"gitfs_saltenv" default:"[]" doc:"The ref, root and mountpoint of single environments."`
	GitfsSaltenvWhitelist      []string      `salt:"gitfs_saltenv_whitelist" default:"[]" doc:"If set, the only environments served: names, patterns or regular expressions."`
	GitfsSaltenvBlacklist      []string      `salt:"gitfs_saltenv_blacklist" default:"[]" doc:"Environments that are not served."`
	GitfsDisableSaltenvMapping bool          `salt:"gitfs_disable_saltenv_mapping" default:"false" doc:"Serve only base and the environments that are given a ref."`
	GitfsRefTypes              []string      `salt:"gitfs_ref_types" default:"[branch, tag, sha]" doc:"Kinds of ref that can be environments, in the order in which they are tried."`
	GitfsRefspecs              []string      `salt:"gitfs_refspecs" default:"['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*']" doc:"What is fetched."`
	GitfsUpdateInterval        time.Duration `salt:"gitfs_update_interval" default:"60" min:"0.001" doc:"Time between fetches."`
	GitfsSSLVerify             bool          `salt:"gitfs_ssl_verify" default:"true" doc:"Check the certificates of HTTPS remotes."`
	GitfsProxy                 string        `salt:"gitfs_proxy" default:"\"\"" doc:"Proxy for HTTP and HTTPS remotes."`
	GitfsUser                  string        `salt:"gitfs_user" default:"\"\"" doc:"User name for HTTPS remotes."`
	GitfsPassword              string        `salt:"gitfs_password" default:"\"\"" doc:"Password for HTTPS remotes."`
	GitfsInsecureAuth          bool          `salt:"gitfs_insecure_auth" default:"false" doc:"Allow that password over plain HTTP."`
	GitfsPrivkey               string        `salt:"gitfs_privkey" default:"\"\"" doc:"File of the private key for SSH remotes."`
	GitfsPubkey                string        `salt:"gitfs_pubkey" default:"\"\"" doc:"File of its public key, which ssh does not need."`
	GitfsPassphrase            string        `salt:"gitfs_passphrase" default:"\"\"" doc:"Passphrase of that key."`
}

func (f *FileServer) finish(l *loader) (err error) {
	if l.role == RoleMinion {
		for _, name := range []string{"file_recv", "file_recv_max_size", "fileserver_events", "roots_update_interval", "salt_cp_chunk_size"} {
			if l.given.Has(name) {
				l.notice(slog.LevelWarn, name, "has no effect on a minion")
			}
		}
	}
	usesGit := false
	for _, name := range f.FileserverBackend {
		if name == "gitfs" || name == "git" {
			usesGit = true
		} else if name != "roots" {
			l.notice(slog.LevelWarn, "fileserver_backend", "%s is not implemented, and serves no files", name)
		}
	}
	if value.Truthy(f.GitfsRemotes) && !usesGit {
		l.notice(slog.LevelWarn, "gitfs_remotes", "has no effect, since fileserver_backend does not name gitfs")
	}
	f.FileRoots, err = l.expandRoots("file_roots", f.FileRoots)
	return err
}

// expandRoots gives each environment of a setting a list of folders, with their
// patterns expanded.
func (l *loader) expandRoots(setting string, roots *value.Map) (*value.Map, error) {
	expanded := value.MakeMap(roots.Len())
	for env, v := range roots.All() {
		patterns, err := toStrings(v)
		if err != nil {
			return nil, l.errorf(setting, "%s: %w", value.Str(env), err)
		}
		var folders []string
		for _, pattern := range patterns {
			found := []string{pattern}
			if strings.ContainsAny(pattern, "*?[") {
				if found, err = glob(".", pattern); err != nil {
					return nil, l.errorf(setting, "%s: %w", pattern, err)
				}
			}
			folders = slices.Concat(folders, found)
		}
		expanded.Set(value.Str(env), folders)
	}
	l.opts.Set(setting, expanded)
	return expanded, nil
}

// Downloads says how functions reach web servers.
type Downloads struct {
	ProxyHost     string   `salt:"proxy_host" default:"\"\"" doc:"HTTP proxy for downloads and http.query. Without it, http_proxy and https_proxy in the daemon's environment apply."`
	ProxyPort     int      `salt:"proxy_port" default:"0" min:"0" max:"65535" doc:"Its port."`
	ProxyUsername string   `salt:"proxy_username" default:"\"\"" doc:"User name for that proxy."`
	ProxyPassword string   `salt:"proxy_password" default:"\"\"" doc:"Password for that proxy."`
	NoProxy       []string `salt:"no_proxy" doc:"Hosts that are reached without a proxy."`
	CABundle      string   `salt:"ca_bundle" doc:"File of the authorities to trust for HTTPS, in place of the system's."`
	HTTPMaxBody   int64    `salt:"http_max_body" default:"107374182400" min:"1" doc:"Largest download, in bytes."`
}
