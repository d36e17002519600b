package pillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/framing/value"
)

// decryptedKeys returns the keys of decrypt_pillar, whose renderer must be gpg.
func decryptedKeys(cfg *config.Common) ([]string, error) {
	renderers, err := dictList(cfg.DecryptPillar)
	if err != nil {
		return nil, err
	}
	var keys []string
	for key, given := range renderers.All() {
		renderer := cfg.DecryptPillarDefault
		if value.Truthy(given) {
			renderer = value.Str(given)
		}
		if valid := cfg.DecryptPillarRenderers; len(valid) > 0 && !slices.Contains(valid, renderer) {
			return nil, fmt.Errorf("the renderer %q is not in decrypt_pillar_renderers", renderer)
		} else if renderer != "gpg" {
			return nil, fmt.Errorf("the renderer %q is not supported; only gpg decrypts", renderer)
		}
		keys = append(keys, value.Str(key))
	}
	return keys, nil
}

// dictList reads a map, which may be written as a list of maps and bare keys.
func dictList(v any) (*value.Map, error) {
	if m, ok := v.(*value.Map); ok || !value.Truthy(v) {
		return m, nil
	}
	malformed := errors.New("expected a mapping, or a list of names and mappings")
	items, ok := value.Items(v)
	if !ok {
		return nil, malformed
	}
	m := value.NewMap()
	for _, item := range items {
		switch item := item.(type) {
		case *value.Map:
			m.Update(item)
		case string:
			m.Set(item, nil)
		default:
			return nil, malformed
		}
	}
	return m, nil
}

// decrypt replaces the PGP messages under the keys of decrypt_pillar.
func (p *compilation) decrypt(ctx context.Context, pillar *value.Map) {
	// Messages are often kept in the open, so one that a minion sends may be another's.
	if len(p.decrypted) > 0 && strings.Contains(value.Repr(value.Tuple{p.req.Override, p.req.ExtraData}), "BEGIN PGP MESSAGE") {
		p.failf("Failed to decrypt the pillar: a PGP message in an override or in extra minion data is refused")
		return
	}
	delimiter := cmp.Or(p.cfg.DecryptPillarDelimiter, data.Delimiter)
	for _, key := range p.decrypted {
		parts := strings.Split(key, delimiter)
		parent, last := pillar, parts[len(parts)-1]
		for _, part := range parts[:len(parts)-1] {
			parent = parent.Map(part)
		}
		if parent.Get(last) == nil {
			continue
		}
		if plain, err := p.renderer.Decrypt(ctx, parent.Get(last)); err != nil {
			p.failWith(fmt.Sprintf("Failed to decrypt pillar key '%s': ", key), err)
		} else {
			parent.Set(last, plain)
		}
	}
}
