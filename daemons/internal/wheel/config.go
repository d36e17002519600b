package wheel

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

const redacted = "REDACTED"

var (
	secretName = regexp.MustCompile(`(?i)pass(word|wd|phrase|$)|secret|credential|token$|proxy$|pw$|pwd|(api|access|private|priv)_?key|^key$`)
	// A URL may hold a secret before its host, or in its query.
	urlUser  = regexp.MustCompile(`(://)\S*@`)
	urlQuery = regexp.MustCompile(`(://[^\s?]*\?)\S+`)
	// These hold commands and arguments, where a secret has no name to know it by.
	freeForm = []string{"ext_pillar", "master_tops", "engines", "schedule"}
)

// configValues shows only settings whose meaning is known, and those by which
// SaltGUI is configured. Of a site's other keys it shows the names.
func configValues(_ context.Context, env *Env, _ module.None) (*value.Map, error) {
	shown := value.MakeMap(env.Config.Opts.Len())
	for key, v := range env.Config.Opts.All() {
		name := value.Str(key)
		known := config.IsSaltSetting(name) && !slices.Contains(freeForm, name) || strings.HasPrefix(name, "saltgui_")
		shown.Set(key, scrub(v, !known || secretName.MatchString(name), 0))
	}
	return shown, nil
}

// scrub returns a copy of v without what may be a secret. That nothing is set is not one.
func scrub(v any, secret bool, depth int) any {
	if _, isBool := v.(bool); isBool || !value.Truthy(v) {
		return value.Clone(v)
	}
	if secret || depth == value.MaxDepth/2 {
		return redacted
	}
	if items, ok := value.Items(v); ok {
		list := value.NewList()
		for _, item := range items {
			list.Append(scrub(item, false, depth+1))
		}
		return list
	}
	switch v := v.(type) {
	case *value.Map:
		m := value.MakeMap(v.Len())
		for key, item := range v.All() {
			m.Set(scrubKey(key), scrub(item, secretName.MatchString(value.Str(key)), depth+1))
		}
		return m
	case string:
		if strings.Contains(v, "PRIVATE KEY-----") {
			return redacted
		}
		return urlQuery.ReplaceAllString(urlUser.ReplaceAllString(v, "${1}"+redacted+"@"), "${1}"+redacted)
	}
	return v
}

// scrubKey scrubs a map's key, since the URL of a git remote is one.
func scrubKey(key any) any {
	if _, isText := key.(string); isText {
		return scrub(key, false, 0)
	}
	return key
}
