package edits

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
)

// A hostEntry is an address with its names or, without an address, a line of comment.
type hostEntry struct {
	addr    string
	names   []string
	comment string
}

func parseHostLine(line string) hostEntry {
	entry, comment, _ := strings.Cut(line, "#")
	fields := strings.Fields(entry)
	if len(fields) == 0 {
		return hostEntry{comment: strings.TrimSpace(line)}
	}
	return hostEntry{fields[0], fields[1:], strings.TrimSpace(comment)}
}

func (e hostEntry) String() string {
	if e.addr == "" {
		return e.comment + "\n"
	}
	line := e.addr + "\t\t" + strings.Join(e.names, " ")
	if e.comment != "" {
		line += "\t\t# " + e.comment
	}
	return strings.TrimSpace(line) + "\n"
}

// check refuses an entry that would be read back as something else.
func (e hostEntry) check() error {
	if _, err := netip.ParseAddr(e.addr); err != nil || !isHostWord(e.addr) {
		return module.Invalidf("Invalid IP Address for %s (%s)", strings.Join(e.names, " "), e.addr)
	}
	for _, name := range e.names {
		if !isHostWord(name) {
			return module.Invalidf("The host name %q is empty, or holds white space or a #", name)
		}
	}
	return oneLine("A host's comment", e.comment)
}

func isHostWord(text string) bool { return text != "" && !strings.ContainsAny(text, space+"#") }

// hostTable is a hosts file with one entry for each address, and no blank lines.
type hostTable []*hostEntry

func parseHosts(text string) hostTable {
	var table hostTable
	byAddr := map[string]*hostEntry{} // a block list has a hundred thousand lines
	for line := range strings.Lines(text) {
		e := parseHostLine(line)
		if first := byAddr[e.addr]; first != nil && e.addr != "" {
			first.names = append(first.names, e.names...)
			if e.comment != "" {
				first.comment = e.comment
			}
		} else if e.addr != "" || e.comment != "" {
			table, byAddr[e.addr] = append(table, &e), &e
		}
	}
	return table
}

// entry returns an address's entry, or an empty one that is not in the table.
func (t hostTable) entry(addr string) *hostEntry {
	for _, e := range t {
		if e.addr == addr && addr != "" {
			return e
		}
	}
	return &hostEntry{}
}

func (t hostTable) has(addr, name string) bool { return slices.Contains(t.entry(addr).names, name) }

func (t hostTable) String() string {
	var b strings.Builder
	for _, e := range t {
		b.WriteString(e.String())
	}
	return b.String()
}

// addHost gives an address one more name. As in Salt, it lays the whole file out afresh.
func addHost(text, addr, name string) string {
	table := parseHosts(text)
	switch e := table.entry(addr); {
	case slices.Contains(e.names, name):
		return text
	case e.addr == "":
		table = append(table, &hostEntry{addr: addr, names: []string{name}})
	default:
		e.names = append(e.names, name)
	}
	return table.String()
}

// commentHost sets the comment of an address that is in the file.
func commentHost(text, addr, comment string) string {
	table := parseHosts(text)
	e := table.entry(addr)
	if e.addr == "" || e.comment == comment {
		return text
	}
	e.comment = comment
	return table.String()
}

// removeHost takes a name from an address, and drops the lines left without names.
func removeHost(text, addr, name string) string {
	if !parseHosts(text).has(addr, name) {
		return text
	}
	return rewriteHost(text, addr, func(e hostEntry) string {
		names := slices.DeleteFunc(e.names, func(held string) bool { return held == name })
		if len(names) == 0 {
			return ""
		}
		if e.comment != "" {
			e.comment = "# " + e.comment
		}
		return addr + "\t\t" + strings.Join(names, " ") + " " + e.comment + "\n"
	})
}

// setHost makes an entry the only one for its address. One without names removes the address.
func setHost(text string, entry hostEntry) string {
	line := ""
	if len(entry.names) > 0 {
		line = entry.String()
	}
	text = rewriteHost(text, entry.addr, func(hostEntry) (first string) {
		first, line = line, ""
		return first
	})
	if line == "" {
		return text
	}
	return terminated(text, "\n") + line
}

func rewriteHost(text, addr string, rewrite func(hostEntry) string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if e := parseHostLine(line); e.addr == addr {
			line = rewrite(e)
		}
		b.WriteString(line)
	}
	return b.String()
}
