package pyhost

import (
	"regexp"
	"slices"
	"strings"
)

// StandsIn reports whether a site's code can use a dotted name of Salt's, such as
// salt.utils.files.fopen, where Python Salt is not installed.
func StandsIn(name string) bool {
	if slices.Contains(StandIns(), name) {
		return true
	}
	parts := strings.Split(name, ".")
	if len(parts) > 3 && parts[1] == "modules" {
		return slices.Contains(forwarded, parts[2])
	}
	for n := len(parts) - 1; n > 1; n-- {
		if source, err := program.ReadFile("child/" + strings.Join(parts[:n], "_") + ".py"); err == nil {
			word := regexp.QuoteMeta(parts[n])
			if parts[1] == "exceptions" { // most are made from lists of names
				return regexp.MustCompile(`\b` + word + `\b`).Match(source)
			}
			return regexp.MustCompile(`(?m)^(?:(?:def|class) ` + word + `\b|(?:\w+(?: =|,) )*` + word + `\s*[:=,]|(?:from \S+ )?import .*\b` + word + `\b)`).Match(source)
		}
	}
	return false
}
