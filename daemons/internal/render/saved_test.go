package render

import (
	"context"
	"encoding/binary"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/brine/brine/daemons/internal/config"
	"github.com/brine/brine/daemons/internal/grains"
	"github.com/brine/brine/daemons/internal/pyjson"
	"github.com/brine/brine/framing/value"
)

const (
	savedFile = "testdata/saved.json"
	bom       = "\ufeff"
	plainYAML = "key: café\ntext: |\n  one\n  two\n"
)

// savedKinds are the files that people edit. Each is read directly, or else by
// the SLS file in user. Top and pillar files are read as SLS files are.
var savedKinds = map[string]struct{ reader, text, user string }{
	"config":      {"config", plainYAML, ""},
	"include":     {"include", plainYAML, ""},
	"grains":      {"grains", plainYAML, ""},
	"sls":         {"sls", "{% set a = 'café' %}\nkey: {{ a }}\ntext: |\n  one\n  two\n", ""},
	"shebang":     {"sls", "#!yaml\nkey: '{{ 1 }} café'\n", ""},
	"json":        {"sls", "#!json\n{\"key\": \"café\",\n\"n\": 1e3}\n", ""},
	"header":      {"sls", "#jinja2: {\"variable_start_string\": \"<<\"}\nkey: << 1 }} café\n", ""},
	"template":    {"template", "a = {{ 1 }}\n{% if 1 %}\nb = café\n{% endif %}\n", ""},
	"map":         {"sls", "{% set a = {\n  'key': 'café',\n} %}\n", "{% from 'saved' import a %}{{ a|json }}"},
	"import_yaml": {"sls", plainYAML, "{% import_yaml 'saved' as a %}a: {{ a|json }}"},
	"import_json": {"sls", "{\"key\":\n\"café\"}\n", "{% import_json 'saved' as a %}a: {{ a|json }}"},
	"import_text": {"sls", plainYAML, "{% import_text 'saved' as a %}a: {{ a|json }}"},
	"included":    {"sls", plainYAML, "first: 1\n{% include 'saved' %}\n"},
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func wide(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

// savedForms are the ways in which editors save a text.
var savedForms = map[string]func(string) string{
	"plain":      func(s string) string { return s },
	"crlf":       crlf,
	"cr":         func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
	"bom":        func(s string) string { return bom + s },
	"bom-crlf":   func(s string) string { return bom + crlf(s) },
	"unended":    func(s string) string { return strings.TrimSuffix(s, "\n") },
	"scripts":    func(s string) string { return strings.ReplaceAll(s, "café", "кафе 喫茶 مقهى 🍵") },
	"latin-1":    func(s string) string { return strings.ReplaceAll(s, "é", "\xe9") },
	"utf-16":     func(s string) string { return wide(bom+crlf(s), binary.LittleEndian) },
	"utf-16-be":  func(s string) string { return wide(bom+s, binary.BigEndian) },
	"empty":      func(string) string { return "" },
	"blank":      func(string) string { return " \r\n\r\n" },
	"bom-only":   func(string) string { return bom },
	"comment":    func(string) string { return "# café\r\n# nothing" },
	"empty-yaml": func(string) string { return "---\n" },
}

// savedBetter are the files that Brine reads as their plain form, where Salt
// fails or misses their first line.
var savedBetter = regexp.MustCompile(`^((shebang|json|header|import_json|included) bom(-crlf)?|json cr|(config|include) utf-16.*)$`)

// A savedCase is a folder that holds one kind of file in one form.
type savedCase struct{ name, dir, reader, main, file string }

func savedCases(t *testing.T) (cases []savedCase) {
	root := t.TempDir()
	for _, kindName := range slices.Sorted(maps.Keys(savedKinds)) {
		for _, form := range slices.Sorted(maps.Keys(savedForms)) {
			kind := savedKinds[kindName]
			if kindName == "template" && strings.HasPrefix(form, "utf-16") {
				continue // file.managed copies it as a binary file
			}
			c := savedCase{kindName + " " + form, filepath.Join(root, kindName, form), kind.reader, "saved", "saved"}
			files := map[string]string{}
			if c.name == "included empty-yaml" {
				continue // the fault is the including file's, which gets two documents
			}
			switch {
			case kind.user != "":
				c.main, files["user.sls"] = "user.sls", kind.user
			case kind.reader == "config":
				c.file = "minion"
			case kind.reader == "include":
				files["minion"] = "include: saved"
			case kind.reader == "grains":
				c.file, files["minion"] = "grains", ""
			}
			files[c.file] = savedForms[form](kind.text)
			if err := os.MkdirAll(c.dir, 0o700); err != nil {
				t.Fatal(err)
			}
			for name, text := range files {
				if err := os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			cases = append(cases, c)
		}
	}
	return cases
}

func (c savedCase) read(ctx context.Context, r *Renderer) (any, error) {
	switch c.reader {
	case "config", "include":
		cfg, err := config.LoadMinion(c.dir, value.NewMap("id", "test", "root_dir", c.dir))
		if err != nil {
			return nil, err
		}
		return value.NewList(cfg.Opts.Get("key"), cfg.Opts.Get("text")), nil
	case "grains":
		return grains.ReadFile(c.dir)
	}
	in := Input{Name: c.main, Loader: func(_ context.Context, name string) ([]byte, error) { return os.ReadFile(filepath.Join(c.dir, name)) }}
	var err error
	if in.Source, err = in.Loader(ctx, c.main); err != nil {
		return nil, err
	}
	if c.reader == "template" {
		return r.Text(ctx, in)
	}
	in.SLS = "saved"
	return r.Render(ctx, in)
}

// recordedSaves returns what Salt makes of each case, or None where it fails.
func recordedSaves(t *testing.T) *value.Map {
	text, err := os.ReadFile(savedFile)
	if err != nil {
		t.Fatal(err)
	}
	answers, err := pyjson.Load(text)
	if err != nil {
		t.Fatal(err)
	}
	return answers.(*value.Map)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	r, salt := newRenderer(t, Options{}), recordedSaves(t)
	for _, c := range savedCases(t) {
		kind, form, _ := strings.Cut(c.name, " ")
		want, recorded := salt.Lookup(c.name)
		if savedBetter.MatchString(c.name) {
			want = salt.Get(kind + " plain")
		}
		got, err := c.read(t.Context(), r)
		switch {
		case !recorded:
			t.Errorf("%s is not in %s", c.name, savedFile)
		case want != nil && (err != nil || !value.Equal(got, want)), want == nil && err == nil:
			t.Errorf("%s: got %s, %v; want %s", c.name, value.Repr(got), err, value.Repr(want))
		case err == nil:
		case !strings.Contains(err.Error(), c.file) || !strings.Contains(err.Error(), "line "):
			t.Errorf("%s: the error lacks the file or the line: %v", c.name, err)
		case (form == "latin-1" || strings.HasPrefix(form, "utf-16")) && !strings.Contains(err.Error(), "as UTF-8"):
			t.Errorf("%s: the error lacks the cause: %v", c.name, err)
		}
	}
}

func TestAFaultInAnImportedFileNamesThatFile(t *testing.T) {
	r := newRenderer(t, Options{})
	for text, want := range map[string]string{"a: 1\na: 2": "line 2 of d.yaml", "a: 1\r\n\r\nb: caf\xe9": "0xE9 is not UTF-8; save the file as UTF-8; line 3 of d.yaml"} {
		if got := outcome(t, r, Input{Loader: loaderOf(value.NewMap("d.yaml", text))}, "{% import_yaml 'd.yaml' as d %}"); !strings.Contains(got, want) {
			t.Errorf("%q: got %s", text, got)
		}
	}
}
