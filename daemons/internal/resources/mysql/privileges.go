package mysql

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/module"
)

const (
	allPrivileges = "ALL PRIVILEGES"
	grantOption   = "GRANT OPTION"
)

// A privilege may be limited to a column, whose name is then quoted.
type privilege struct{ name, column string }

type privileges []privilege

func (all privileges) String() string {
	var words []string
	for _, p := range all {
		if p.column != "" {
			p.name += " (" + p.column + ")"
		}
		words = append(words, p.name)
	}
	return strings.Join(words, ", ")
}

// synonyms lead to a name that both servers take.
var synonyms = map[string]string{
	"ALL": allPrivileges, "REPLICATION REPLICA": "REPLICATION SLAVE", "BINLOG MONITOR": "REPLICATION CLIENT", "REPLICA MONITOR": "SLAVE MONITOR",
}

const quotedName = "`(?:[^`]|``)*`"

var (
	privilegeWords = pattern(`(?i)^\s*([a-z][a-z0-9_ ]*)(?:\(((?:` + quotedName + `|[\w\s,])+)\))?\s*(?:,|$)`)
	columnName     = pattern(quotedName + `|\w+`)
	// grantLine is a line of SHOW GRANTS, up to the account.
	grantLine = pattern(`(?s)^GRANT ((?:` + quotedName + "|[^`])+?) ON ((?:" + quotedName + `|\*)\.(?:` + quotedName + `|\*)) TO `)
)

func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

// parsePrivileges reads a list such as "select (a, b), insert".
func parsePrivileges(text string) (all privileges, err error) {
	for rest := text; rest != "" || all == nil; {
		m := privilegeWords().FindStringSubmatch(rest)
		if m == nil {
			return nil, module.Invalidf("Invalid grant: '%s'", text)
		}
		rest = rest[len(m[0]):]
		words := strings.Fields(strings.ToUpper(m[1]))
		if slices.Contains(words, "ON") || slices.Contains(words, "TO") || slices.Contains(words, "FROM") {
			return nil, module.Invalidf("Invalid grant: '%s'", text)
		}
		name := strings.Join(words, " ")
		if usual, ok := synonyms[name]; ok {
			name = usual
		}
		columns := columnName().FindAllString(strings.ToLower(m[2]), -1)
		if columns == nil {
			all = append(all, privilege{name, ""})
		}
		for _, column := range columns {
			if column[0] != '`' {
				column = ident(column)
			}
			all = append(all, privilege{name, column})
		}
	}
	return all, nil
}

// cover reports whether the privileges include one, or imply it.
func (all privileges) cover(p privilege) bool {
	return p.name == "USAGE" || slices.Contains(all, p) || slices.Contains(all, privilege{p.name, ""}) ||
		p.name != grantOption && slices.Contains(all, privilege{allPrivileges, ""})
}

// beyond returns those that others do not cover.
func (all privileges) beyond(others privileges) privileges {
	return slices.DeleteFunc(slices.Clone(all), others.cover)
}
