package pillar

import (
	"regexp"

	"github.com/brine/brine/daemons/internal/version"
	"github.com/brine/brine/framing/value"
)

var (
	// secretName matches the names of credentials, and of settings that hold
	// them under names of the site's choosing.
	secretName = regexp.MustCompile(`(?i)pass|pwd|bindpw|secret|token|credential|private|privkey|(api|access|auth)key|dsn|webhook|` +
		`(^|[._-])(key|pw|aes|proxy)$|^(database_url|ext_pillar|external_auth|pillar|grains|schedule)$|_remotes(_ng)?$`)
	urlWithUser = regexp.MustCompile(`://[^/\s]*@`)
)

// publicOpts returns the settings less all that looks like a credential, at any depth.
func publicOpts(opts *value.Map) *value.Map {
	public, _ := withoutSecrets(opts, 0).(*value.Map)
	public.Set("saltversion", version.Salt)
	return public
}

func withoutSecrets(v any, depth int) any {
	if depth > value.MaxDepth {
		return nil
	}
	if m, ok := v.(*value.Map); ok {
		kept := value.NewMap()
		for key, item := range m.All() {
			if !secretName.MatchString(value.Str(key)) {
				kept.Set(key, withoutSecrets(item, depth+1))
			}
		}
		return kept
	}
	if items, ok := value.Items(v); ok {
		kept := value.NewList()
		for _, item := range items {
			kept.Append(withoutSecrets(item, depth+1))
		}
		return kept
	}
	if text, ok := v.(string); ok {
		return urlWithUser.ReplaceAllString(text, "://")
	}
	return v
}

// shownOpts returns the value of the key master under pillar_opts.
func (p *compilation) shownOpts() *value.Map {
	opts := p.publicOpts.Clone()
	opts.Update(p.ownOpts(p.saltenv, p.pillarenv))
	return opts
}
