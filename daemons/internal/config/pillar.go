package config

import (
	"log/slog"
	"slices"
	"time"

	"github.com/brine/brine/framing/value"
)

// Pillar says how pillars are compiled, by a master or by a minion that has none.
type Pillar struct {
	PillarRoots               *value.Map `salt:"pillar_roots" default:"{base: [/srv/pillar, /srv/spm/pillar]}" doc:"Folders of pillar files, by environment. The environment __env__ stands for any other, and that word in its folders for the name."`
	PillarenvFromSaltenv      bool       `salt:"pillarenv_from_saltenv" default:"false" doc:"Use the saltenv as the pillarenv where none is given."`
	PillarMergingStrategy     string     `salt:"pillar_source_merging_strategy" default:"smart" oneof:"smart recurse aggregate overwrite list none" doc:"How pillar files and external pillars are merged."`
	PillarMergeLists          bool       `salt:"pillar_merge_lists" default:"false" doc:"Join two lists under the same key, rather than keep the later."`
	PillarIncludesOverrideSLS bool       `salt:"pillar_includes_override_sls" default:"false" doc:"Let an included file win over the one that includes it."`
	PillarOpts                bool       `salt:"pillar_opts" default:"false" doc:"Put the settings in each pillar, under master. Those that look like credentials are left out."`
	PillarSafeRenderError     bool       `salt:"pillar_safe_render_error" default:"true" doc:"Keep the cause of a pillar error, which may quote secrets, to the log."`
	PillarRaiseOnMissing      bool       `salt:"pillar_raise_on_missing" default:"false" doc:"Make pillar.get fail for a missing key that has no default."`
	DecryptPillar             any        `salt:"decrypt_pillar" default:"[]" doc:"Pillar keys under which PGP messages are decrypted."`
	DecryptPillarDefault      string     `salt:"decrypt_pillar_default" default:"gpg" doc:"Renderer for those keys that name none."`
	DecryptPillarDelimiter    string     `salt:"decrypt_pillar_delimiter" default:"\":\"" doc:"What separates the parts of those keys."`
	DecryptPillarRenderers    []string   `salt:"decrypt_pillar_renderers" default:"[gpg]" doc:"Renderers that those keys may name."`
	ExtPillar                 any        `salt:"ext_pillar" default:"[]" doc:"External pillars, in order: git, cmd_yaml, cmd_json, file_tree and extra_minion_data_in_pillar, and those in Python. Any other is refused."`
	ExtPillarFirst            bool       `salt:"ext_pillar_first" default:"false" doc:"Compile external pillars before the files, which then see them and win over them."`
	ExcludeExtPillar          []string   `salt:"exclude_ext_pillar" doc:"External pillars that are passed over."`
	OnDemandExtPillar         []string   `salt:"on_demand_ext_pillar" default:"[libvirt, virtkey]" doc:"External pillars that a minion may ask for with arguments of its own. git is never served so."`
}

func (p *Pillar) finish(l *loader) (err error) {
	if p.PillarRoots, err = l.expandRoots("pillar_roots", p.PillarRoots); err != nil {
		return err
	}
	for _, name := range p.OnDemandExtPillar {
		switch {
		case name == "git":
			l.notice(slog.LevelWarn, "on_demand_ext_pillar", "git is never served on demand, since a minion would choose the templates that run here")
		case l.role == RoleMaster && slices.Contains([]string{"cmd_yaml", "cmd_json", "file_tree"}, name):
			l.notice(slog.LevelWarn, "on_demand_ext_pillar", "%s lets every minion choose what the master runs or reads", name)
		}
	}
	return nil
}

// GitPillar holds the defaults of the remotes of the external pillar git.
type GitPillar struct {
	GitPillarBase           string        `salt:"git_pillar_base" default:"master" doc:"Branch or tag that is the environment base."`
	GitPillarBranch         string        `salt:"git_pillar_branch" default:"master" doc:"Branch or tag of a remote that names none."`
	GitPillarEnv            string        `salt:"git_pillar_env" default:"\"\"" doc:"Environment of each remote, if that is not named after its branch."`
	GitPillarRoot           string        `salt:"git_pillar_root" default:"\"\"" doc:"Folder in each repository that holds the top file."`
	GitPillarFallback       string        `salt:"git_pillar_fallback" default:"\"\"" doc:"Branch or tag to use where a remote lacks the one asked for."`
	GitPillarIncludes       bool          `salt:"git_pillar_includes" default:"true" doc:"Let a remote use the files of others in its environment."`
	GitPillarUpdateInterval time.Duration `salt:"git_pillar_update_interval" default:"60" min:"0.001" doc:"Time between fetches."`
	GitPillarSSLVerify      bool          `salt:"git_pillar_ssl_verify" default:"true" doc:"Check the certificates of HTTPS remotes."`
	GitPillarRefspecs       []string      `salt:"git_pillar_refspecs" default:"['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*']" doc:"What is fetched from each remote."`
	GitPillarRefTypes       []string      `salt:"git_pillar_ref_types" default:"[branch, tag, sha]" doc:"Kinds of ref that a remote's branch may be, in order."`
	GitPillarProxy          string        `salt:"git_pillar_proxy" default:"\"\"" doc:"Proxy for HTTP and HTTPS remotes."`
	GitPillarUser           string        `salt:"git_pillar_user" default:"\"\"" doc:"User name for HTTPS remotes."`
	GitPillarPassword       string        `salt:"git_pillar_password" default:"\"\"" doc:"Password for HTTPS remotes."`
	GitPillarInsecureAuth   bool          `salt:"git_pillar_insecure_auth" default:"false" doc:"Allow that password over plain HTTP."`
	GitPillarPrivkey        string        `salt:"git_pillar_privkey" default:"\"\"" doc:"File of the private key for SSH remotes."`
	GitPillarPubkey         string        `salt:"git_pillar_pubkey" default:"\"\"" doc:"File of its public key, which ssh does not need."`
	GitPillarPassphrase     string        `salt:"git_pillar_passphrase" default:"\"\"" doc:"Passphrase of that key."`
}

// MasterPillar holds the minion's settings that a master applies to pillars.
type MasterPillar struct {
	Pillarenv        string   `salt:"pillarenv" doc:"Environment of the pillar of a minion that names none."`
	DisableModules   []string `salt:"disable_modules" default:"[]" doc:"Modules that pillar templates may not call."`
	WhitelistModules []string `salt:"whitelist_modules" default:"[]" doc:"If set, the only modules that pillar templates may call."`
}
