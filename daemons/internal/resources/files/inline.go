package files

import (
	"context"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/data"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// inlineArgs give a file's content without a source.
type inlineArgs struct {
	Contents   any    `salt:"contents" doc:"The text, or a list of lines."`
	Pillar     any    `salt:"contents_pillar" doc:"The pillar key that holds the text, or a list of keys."`
	Grains     any    `salt:"contents_grains" doc:"The grain that holds the text, or a list of grains."`
	Newline    bool   `salt:"contents_newline" default:"true" doc:"End the text with a newline; False strips any."`
	Delimiter  string `salt:"contents_delimiter" default:":" doc:"What separates the parts of those keys."`
	AllowEmpty bool   `salt:"allow_empty" default:"true" doc:"False fails on empty contents."`
}

func (a inlineArgs) count() (n int) {
	for _, v := range []any{a.Contents, a.Pillar, a.Grains} {
		if v != nil {
			n++
		}
	}
	return n
}

// lookup returns the value that the arguments name, and how to speak of it.
func (a inlineArgs) lookup(ctx context.Context, c *state.Call) (v any, label string, err error) {
	switch {
	case a.Pillar != nil:
		v, err = a.gather(a.Pillar, "Pillar", func(string) *value.Map { return pillarOf(c) })
		return v, "contents_pillar " + value.Str(a.Pillar), err
	case a.Grains != nil:
		v, err = a.gather(a.Grains, "Grain", func(key string) *value.Map {
			top, _, _ := strings.Cut(key, a.Delimiter)
			return c.Grains.Having(ctx, top)
		})
		return v, "contents_grains " + value.Str(a.Grains), err
	}
	return a.Contents, "'contents'", nil
}

func pillarOf(c *state.Call) *value.Map {
	if c.Pillar == nil {
		return value.NewMap()
	}
	return c.Pillar()
}

// gather returns the value of one key, or those of a list of keys as lines.
func (a inlineArgs) gather(keys any, what string, from func(key string) *value.Map) (any, error) {
	var lines []string
	_, isList := value.Items(keys)
	for _, key := range asList(keys) {
		v, found := data.Traverse(from(value.Str(key)), value.Str(key), a.Delimiter)
		if !found {
			return nil, module.Failf("%s %s does not exist", what, value.Str(key))
		}
		if !isList {
			return v, nil
		}
		lines = append(lines, value.Str(v))
	}
	return strings.Join(lines, "\n"), nil
}

func asList(v any) []any {
	if items, ok := value.Items(v); ok {
		return items
	}
	return []any{v}
}

// inline returns the content that the arguments give, or nil if they give none.
func (a managedArgs) inline(ctx context.Context, c *state.Call) (*content, error) {
	v, label, err := a.lookup(ctx, c)
	if err != nil || v == nil {
		return nil, err
	}
	if !a.AllowEmpty && !value.Truthy(v) {
		return nil, module.Failf("%s value would result in empty contents. Set allow_empty to True to allow the managed file to be empty.", label)
	}
	if raw, ok := v.([]byte); ok {
		v = string(raw)
	}
	if raw, ok := v.(string); ok && !utf8.ValidString(raw) {
		if a.Template != "" {
			return nil, module.Failf("The contents are binary data, which cannot be a template")
		}
		return textContent(raw), nil
	}
	parts := asList(v)
	if len(parts) == 0 {
		return nil, module.Failf("The contents are an empty list. Use '' for an empty file.")
	}
	text := joinLines(parts)
	if !a.Newline {
		text = strings.TrimRight(text, "\n")
	}
	if a.Template != "" {
		if text, err = a.render(ctx, c, "", []byte(text), nil); err != nil {
			return nil, err
		}
	}
	return a.encode(text)
}

// joinLines ends each line of each part with a newline. Lines end where
// Python's splitlines says, and an empty part has none.
func joinLines(parts []any) string {
	var b strings.Builder
	for _, part := range parts {
		open := false
		for _, r := range strings.ReplaceAll(value.Str(part), "\r\n", "\n") {
			if open = !strings.ContainsRune("\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029", r); !open {
				r = '\n'
			}
			b.WriteRune(r)
		}
		if open {
			b.WriteByte('\n')
		}
	}
	return b.String()
}

// encodingArgs say how text becomes bytes.
type encodingArgs struct {
	Encoding string `salt:"encoding" doc:"Of the contents: utf-8, utf-8-sig, utf-16, utf-16-le, utf-16-be, latin-1 or ascii."`
	Errors   string `salt:"encoding_errors" default:"strict" doc:"What becomes of a character that it lacks: strict, ignore or replace."`
}

func (a encodingArgs) encode(text string) (*content, error) {
	switch strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(a.Encoding)) {
	case "", "utf8":
		return textContent(text), nil
	case "utf8sig":
		return textContent("\ufeff" + text), nil
	case "utf16":
		return encodeUTF16("\ufeff"+text, binary.LittleEndian), nil
	case "utf16le":
		return encodeUTF16(text, binary.LittleEndian), nil
	case "utf16be":
		return encodeUTF16(text, binary.BigEndian), nil
	case "latin1", "iso88591":
		return a.encodeBytes(text, 0xff)
	case "ascii", "usascii":
		return a.encodeBytes(text, 0x7f)
	}
	return nil, module.Failf("The encoding '%s' is not supported by Brine", a.Encoding)
}

func encodeUTF16(text string, order binary.AppendByteOrder) *content {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		out = order.AppendUint16(out, unit)
	}
	return textContent(string(out))
}

func (a encodingArgs) encodeBytes(text string, highest rune) (*content, error) {
	var out []byte
	for at, r := range text {
		switch {
		case r <= highest:
			out = append(out, byte(r))
		case a.Errors == "replace":
			out = append(out, '?')
		case a.Errors != "ignore":
			return nil, module.Failf("The character at byte %d of the contents cannot be written in %s", at, a.Encoding)
		}
	}
	return textContent(string(out)), nil
}
