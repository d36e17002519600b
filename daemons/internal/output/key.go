package output

import (
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

var keySections = map[string]struct {
	title            string
	titleColor, item color
}{
	"local":            {"Local Keys:", lightMagenta, magenta},
	"minions":          {"Accepted Keys:", lightGreen, green},
	"minions_denied":   {"Denied Keys:", lightMagenta, magenta},
	"minions_pre":      {"Unaccepted Keys:", lightRed, red},
	"minions_rejected": {"Rejected Keys:", lightBlue, blue},
}

// keyOut prints, under each status, a list of names or a map from name to key.
func keyOut(data any, opts Options) (string, error) {
	sections, ok := data.(*value.Map)
	if !ok {
		return "", errShape
	}
	var lines []string
	for _, status := range sortedKeys(sections) {
		section, ok := keySections[value.Str(status)]
		if !ok {
			return "", errShape
		}
		lines = append(lines, opts.paint(section.titleColor, section.title))
		switch keys := sections.Get(status).(type) {
		case *value.List:
			for _, name := range slices.Sorted(slices.Values(strs(keys.Items))) {
				lines = append(lines, opts.show(section.item, name))
			}
		case *value.Map:
			for _, name := range sortedKeys(keys) {
				lines = append(lines, opts.show(section.item, value.Str(name)+":  "+value.Str(keys.Get(name))))
			}
		default:
			return "", errShape
		}
	}
	return strings.Join(lines, "\n"), nil
}
