package config

import (
	"path/filepath"

	"github.com/brine/brine/framing/value"
)

// Rendering says how state, pillar and template files are read.
type Rendering struct {
	Renderer              string     `salt:"renderer" default:"jinja|yaml" doc:"Pipeline of a file that has no shebang line. The stages are jinja, yaml, json, gpg and py, and other renderers in Python."`
	RendererBlacklist     []string   `salt:"renderer_blacklist" default:"[]" doc:"Stages that are left out of every pipeline."`
	RendererWhitelist     []string   `salt:"renderer_whitelist" default:"[]" doc:"If set, the only stages that run."`
	JinjaEnv              *value.Map `salt:"jinja_env" default:"{}" doc:"Jinja's settings for templates that are not SLS files."`
	JinjaSLSEnv           *value.Map `salt:"jinja_sls_env" default:"{}" doc:"Jinja's settings for SLS files."`
	JinjaTrimBlocks       bool       `salt:"jinja_trim_blocks" default:"false" doc:"Older form of trim_blocks in both of those."`
	JinjaLstripBlocks     bool       `salt:"jinja_lstrip_blocks" default:"false" doc:"Older form of lstrip_blocks in both of those."`
	AllowUndefined        bool       `salt:"allow_undefined" default:"false" doc:"Let a template use an undefined variable, which prints as nothing."`
	GPGKeyDir             string     `salt:"gpg_keydir" doc:"Folder of the keys that decrypt PGP messages. By default it is gpgkeys in the configuration folder."`
	GPGDecryptMustSucceed bool       `salt:"gpg_decrypt_must_succeed" default:"true" doc:"Fail a file with a message that cannot be decrypted, rather than leave the message in it."`
}

func (r *Rendering) finish(l *loader) error {
	if r.GPGKeyDir == "" {
		r.GPGKeyDir = filepath.Join(l.common.ConfigDir, "gpgkeys")
	}
	return nil
}
