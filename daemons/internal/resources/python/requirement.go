package python

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/web"
)

// requirement is something to install.
type requirement struct {
	text    string // as pip takes it
	name    string // normalized; empty if only pip can tell
	clauses []clause
}

type grammar struct{ separators, named, clause, egg, comma *regexp.Regexp }

var forms = sync.OnceValue(func() grammar {
	return grammar{
		separators: regexp.MustCompile(`[-_.]+`),
		named:      regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[\w.,\s-]*\])?\s*(?:@.+|\(?([<>=!~][^;()]*)?\)?\s*(?:;.*)?)$`),
		clause:     regexp.MustCompile(`^\s*(===|[=!<>~]=|[<>])\s*([\w.*+!-]+)\s*$`),
		egg:        regexp.MustCompile(`[#&]egg=([\w.-]+)`),
		comma:      regexp.MustCompile(`;(\s*[<>=!~])`),
	}
})

// normalize returns the form of a name by which packages are compared.
func normalize(name string) string {
	return strings.ToLower(forms().separators.ReplaceAllString(name, "-"))
}

func checkOperand(text string) error {
	if text == "" || text[0] == '-' || strings.ContainsFunc(text, unicode.IsControl) {
		return module.Invalidf("%q is not a package; options belong in extra_args", web.RedactText(text))
	}
	return nil
}

// withCommas reads a>1;<2 as a>1,<2, which is how a list in one text must write it.
func withCommas(text string) string {
	return forms().comma.ReplaceAllString(strings.TrimSpace(text), ",$1")
}

func parseRequirement(text string) (requirement, error) {
	r := requirement{text: withCommas(text)}
	if err := checkOperand(r.text); err != nil {
		return r, err
	}
	m := forms().named.FindStringSubmatch(r.text)
	isArchive := slices.Contains([]string{".whl", ".zip", ".gz", ".tgz", ".bz2", ".xz", ".tar"}, path.Ext(r.text))
	switch {
	case m != nil && (!isArchive || strings.Contains(r.text, "@")):
		r.name = normalize(m[1])
		return r, r.parseClauses(m[2])
	case path.Ext(r.text) == ".whl":
		if parts := strings.Split(path.Base(r.text), "-"); len(parts) >= 5 {
			r.name, r.clauses = normalize(parts[0]), []clause{{"==", parts[1]}}
		}
	case isArchive || strings.Contains(r.text, "/") || r.text[0] == '.':
		if egg := forms().egg.FindStringSubmatch(r.text); egg != nil {
			r.name = normalize(egg[1])
		}
	default:
		return r, fmt.Errorf("'%s' is not a valid requirement", r.text)
	}
	return r, nil
}

func (r *requirement) parseClauses(specifier string) error {
	for part := range strings.FieldsFuncSeq(specifier, func(c rune) bool { return c == ',' }) {
		switch m := forms().clause.FindStringSubmatch(part); {
		case m != nil:
			r.clauses = append(r.clauses, clause{m[1], m[2]})
		case part[0] == '=' && !strings.HasPrefix(part, "=="):
			return module.Failf("Invalid version specification in package %s. '=' is not supported, use '==' instead.", r.text)
		default:
			return module.Failf("Invalid version specification in package %s", r.text)
		}
	}
	return nil
}

// admits reports whether a version, which is empty for none, meets the requirement.
func (r requirement) admits(version string) bool {
	return version != "" && !slices.ContainsFunc(r.clauses, func(c clause) bool { return !c.admits(version) })
}

func (r requirement) String() string { return web.RedactText(r.text) }
