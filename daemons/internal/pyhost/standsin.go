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

// Forwarded returns the function of Brine's that the stand-in for a name such as
// salt.modules.cmdmod._run_quiet calls. child/brine_forward.py does the same.
func Forwarded(name string) (string, bool) {
	parts := strings.Split(name, ".")
	if len(parts) < 4 || parts[1] != "modules" {
		return "", false
	}
	mod, fun := parts[2], strings.TrimRight(parts[3], "_")
	if mod == "cmdmod" {
		if mod = "cmd"; strings.HasSuffix(fun, "_quiet") {
			fun = strings.TrimPrefix(strings.TrimSuffix(fun, "_quiet"), "_")
		}
	}
	return mod + "." + fun, true
}
