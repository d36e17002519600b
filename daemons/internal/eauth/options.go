package eauth

import (
	"fmt"
	"slices"
	"strings"

	"github.com/brine/brine/framing/value"
)

// checkOptions refuses any ^name in a backend's table that is not known.
func checkOptions(table *value.Map, known ...string) error {
	for key := range table.All() {
		if name, ok := strings.CutPrefix(value.Str(key), "^"); ok && !slices.Contains(known, name) {
			return fmt.Errorf("there is no option ^%s", name)
		}
	}
	return nil
}

func option(table *value.Map, name, fallback string) string {
	if v := table.Get("^" + name); v != nil {
		return value.Str(v)
	}
	return fallback
}
