package returner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/framing/value"
)

// Job says where the returners of a minion's job find their options.
type Job struct {
	// Option returns a top-level setting from the configuration, grains or pillar, or nil.
	Option func(name string) any
	Config string     // ret_config: a prefix under which other options are looked for first
	Kwargs *value.Map // ret_kwargs: options that win over all those
	// Published says that Kwargs came with a publication. Its sender may be
	// allowed no more than test.echo, and so cannot have root write just anywhere.
	Published bool

	Program string    // the default tag in syslog
	Stdout  io.Writer // where local prints
}

// ForJob returns the returner that Salt calls name, for one job's result.
func ForJob(name string, j Job) (Returner, error) {
	switch name {
	case "rawfile_json":
		return j.rawfile()
	case "syslog":
		return newSyslog(&config.MasterEventReturn{
			SyslogLevel:    textOr(j.option(name, "level"), "LOG_INFO"),
			SyslogFacility: textOr(j.option(name, "facility"), "LOG_USER"),
			SyslogTag:      textOr(j.option(name, "tag"), j.Program),
			SyslogOptions:  texts(j.option(name, "options")),
			SyslogSocket:   textOr(j.configured(name, "socket"), "/dev/log"),
		})
	case "local":
		return printer{j.Stdout}, nil
	}
	return nil, errors.New("there is no such returner; Brine's minion has rawfile_json, syslog and local")
}

func (j Job) rawfile() (Returner, error) {
	configured := textOr(j.configured("rawfile_json", "filename"), "/var/log/salt/events")
	asked := textOr(j.Kwargs.Get("filename"), configured)
	if !j.Published || asked == configured {
		return rawfile(asked), nil
	}
	if asked = filepath.Clean(asked); filepath.Dir(asked) != filepath.Dir(configured) {
		return nil, fmt.Errorf("a job may name a file only in %s, the folder of rawfile_json.filename", filepath.Dir(configured))
	}
	return rawfile(asked), nil
}

func (j Job) option(returner, name string) any {
	if v, ok := j.Kwargs.Lookup(name); ok {
		return v
	}
	return j.configured(returner, name)
}

func (j Job) configured(returner, name string) any {
	if j.Config != "" {
		if v := j.under(j.Config+"."+returner, name); value.Truthy(v) {
			return v
		}
	}
	return j.under(returner, name)
}

// under returns an option that is nested under section or, failing that, dotted onto it.
func (j Job) under(section, name string) any {
	nested, _ := j.Option(section).(*value.Map)
	if v, ok := nested.Lookup(name); ok {
		return v
	}
	return j.Option(section + "." + name)
}

func textOr(v any, fallback string) string {
	if v == nil {
		return fallback
	}
	return cmp.Or(value.Str(v), fallback)
}

// texts takes a list, or one item in its place.
func texts(v any) (list []string) {
	items, ok := value.Items(v)
	if !ok && value.Truthy(v) {
		items = []any{v}
	}
	for _, item := range items {
		list = append(list, value.Str(item))
	}
	return list
}

// printer writes each record as Python prints a dictionary.
type printer struct{ to io.Writer }

func (p printer) Return(_ context.Context, records []*value.Map) (stored int, err error) {
	for _, record := range records {
		if _, err := fmt.Fprintln(p.to, value.Repr(record)); err != nil {
			return stored, err
		}
		stored++
	}
	return stored, nil
}
