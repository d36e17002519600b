package modules

import (
	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/pyre"
	"github.com/brine/brine/framing/value"
)

type filterChoices struct {
	Choices *value.Map `salt:"lookup_dict,required" doc:"The entries to choose from."`
}

// filterOptions are shared by grains.filter_by and pillar.filter_by.
type filterOptions struct {
	Merge   any `salt:"merge" doc:"A dictionary to merge over the chosen entry."`
	Default any `salt:"default" default:"default" doc:"The key to choose if none matches."`
	Base    any `salt:"base" doc:"The key of an entry to merge under the chosen one."`
}

// choose returns the entry for subject or, if that is a list, for its first
// item that has one.
func (o filterOptions) choose(choices *value.Map, subject any) (any, error) {
	subjects, isList := value.Items(subject)
	if !isList {
		subjects = []any{subject}
	}
	var chosen any
	for _, text := range texts(subjects) {
		for key, entry := range choices.All() {
			if pyre.Glob(value.Str(key), text) {
				chosen = entry
				break
			}
		}
		if chosen != nil {
			break
		}
	}
	if chosen == nil {
		chosen = choices.Get(o.Default)
	}
	if base, ok := choices.Lookup(o.Base); ok && value.Truthy(o.Base) {
		if chosen == nil {
			chosen = base
		} else if under, ok := base.(*value.Map); ok {
			over, ok := chosen.(*value.Map)
			if !ok {
				return nil, module.Failf("filter_by default and look-up values must both be dictionaries.")
			}
			under = under.Clone()
			if err := data.Update(under, over, false); err != nil {
				return nil, err
			}
			chosen = under
		}
	}
	return mergeOver(chosen, o.Merge, false)
}

// mergeOver merges a filter_by's merge argument into its choice, in place.
func mergeOver(chosen, merge any, mergeLists bool) (any, error) {
	if !value.Truthy(merge) {
		return chosen, nil
	}
	over, ok := merge.(*value.Map)
	if !ok {
		return nil, module.Failf("filter_by merge argument must be a dictionary.")
	}
	if chosen == nil {
		return over, nil
	}
	under, ok := chosen.(*value.Map)
	if !ok {
		return nil, module.Failf("filter_by cannot merge a dictionary into a %s.", value.TypeName(chosen))
	}
	return under, data.Update(under, over, mergeLists)
}
