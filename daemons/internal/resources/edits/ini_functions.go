package edits

import (
	"context"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/framing/value"
)

func iniFunctions() module.Module[*modules.Env] {
	return module.New("ini",
		module.Func("get_ini", "Return all the options and sections of an INI file.", iniGet),
		module.Func("get_section", "Return the options of a section.", iniGetSection),
		module.Func("get_option", "Return an option's value, or None.", iniGetOption),
		module.Func("set_option", "Set options, making the file and sections as needed, and return what changed.", iniSetOption),
		module.Func("remove_option", "Remove an option and return its value, or None.", iniRemoveOption),
		module.Func("remove_section", "Remove a section and return its options, or None.", iniRemoveSection),
	)
}

type iniSyntax struct {
	Separator string `salt:"separator" default:"=" doc:"What stands between a key and its value."`
	encoded
}

type iniSpacing struct {
	NoSpaces bool `salt:"no_spaces" default:"false" doc:"Write no spaces around the separator."`
}

// iniFile is an INI file that is being edited.
type iniFile struct {
	*document
	*ini
}

func (s iniSyntax) open(path string) (iniFile, error) {
	d, err := readText(path)
	if err != nil {
		return iniFile{}, err
	}
	return iniFile{d, parseINI(d.text, s.Separator)}, nil
}

// edited returns the new text, with the kind of line break that the old began with.
func (f iniFile) edited(noSpaces bool) string {
	text := f.format(noSpaces)
	if first, _, _ := strings.Cut(f.text, "\n"); strings.HasSuffix(first, "\r") {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}

type iniPath struct {
	Path string `salt:"file_name,required" doc:"The file's path."`
}

type iniSectionArgs struct {
	iniPath
	Section string `salt:"section,required" doc:"The section's name."`
	iniSyntax
}

type iniOptionArgs struct {
	iniPath
	Section string `salt:"section,required" doc:"The section's name, or None for what precedes the sections."`
	Option  string `salt:"option,required" doc:"The option's key."`
	iniSyntax
}

func iniGet(_ context.Context, _ *modules.Env, a struct {
	iniPath
	iniSyntax
}) (*value.Map, error) {
	f, err := a.open(a.Path)
	if err != nil {
		return nil, err
	}
	return f.all(), nil
}

func iniGetSection(_ context.Context, _ *modules.Env, a iniSectionArgs) (*value.Map, error) {
	f, err := a.open(a.Path)
	if err != nil {
		return nil, err
	}
	return f.options(a.Section), nil
}

func iniGetOption(_ context.Context, _ *modules.Env, a iniOptionArgs) (any, error) {
	f, err := a.open(a.Path)
	if err != nil {
		return nil, err
	}
	return f.options(a.Section).Get(a.Option), nil
}

func iniSetOption(ctx context.Context, _ *modules.Env, a struct {
	iniPath
	Sections *value.Map `salt:"sections" doc:"Options, and sections as dictionaries of options."`
	iniSyntax
	iniSpacing
}) (*value.Map, error) {
	f, err := a.open(a.Path)
	if err != nil {
		return nil, err
	}
	changes, err := f.update(a.Sections)
	if changes.Len() == 0 {
		return nil, err
	}
	return changes, f.save(ctx, f.edited(a.NoSpaces), "")
}

func iniRemoveOption(ctx context.Context, _ *modules.Env, a iniOptionArgs) (any, error) {
	f, err := a.open(a.Path)
	if err != nil {
		return nil, err
	}
	if old := f.removeOption(a.Section, a.Option); old != nil {
		return old, f.save(ctx, f.edited(false), "")
	}
	return nil, nil
}

func iniRemoveSection(ctx context.Context, _ *modules.Env, a iniSectionArgs) (any, error) {
	f, err := a.open(a.Path)
	if err != nil {
		return nil, err
	}
	if old := f.removeSection(a.Section); old != nil {
		return old, f.save(ctx, f.edited(false), "")
	}
	return nil, nil
}
