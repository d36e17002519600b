package render

import (
	"strings"

	"github.com/brine/brine/daemons/internal/jinja"
	"github.com/brine/brine/framing/value"
)

var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")

// toXML writes a dict of one key as a document. A dict's scalars become its
// attributes, and a list repeats its element.
func toXML(s *jinja.State, a []any) any {
	root := s.Dict(s.Export(a[0]))
	if root.Len() != 1 {
		s.Failf("an XML document needs a dict of exactly one key")
	}
	w := xmlWriter{State: s}
	w.put(`<?xml version="1.0" ?>`, "\n")
	for tag, v := range root.All() {
		w.element("", w.name(tag), v)
	}
	return w.text.String()
}

type xmlWriter struct {
	*jinja.State
	text strings.Builder
}

func (w *xmlWriter) put(pieces ...string) {
	for _, piece := range pieces {
		w.Charge(len(piece), 1)
		w.text.WriteString(piece)
	}
}

func (w *xmlWriter) name(v any) string {
	name := w.Text(v)
	if name == "" || strings.ContainsAny(name, " \t\r\n<>&\"'=/?!") {
		w.Failf("%s is not a name in XML", w.Repr(v))
	}
	return name
}

func (w *xmlWriter) element(margin, tag string, v any) {
	switch x := v.(type) {
	case *value.List:
		for _, item := range x.Items {
			w.element(margin, tag, item)
		}
	case *value.Map:
		w.parent(margin, tag, x)
	case nil:
		w.Failf("None cannot be an element in XML")
	default:
		if v == "" {
			w.put(margin, "<", tag, "/>\n")
		} else {
			w.put(margin, "<", tag, ">", xmlEscaper.Replace(w.Str(v)), "</", tag, ">\n")
		}
	}
}

func (w *xmlWriter) parent(margin, tag string, m *value.Map) {
	w.put(margin, "<", tag)
	var children []any
	for key, v := range m.All() {
		switch v.(type) {
		case *value.List, *value.Map:
			children = append(children, key)
		default:
			w.put(" ", w.name(key), `="`, xmlEscaper.Replace(w.Str(v)), `"`)
		}
	}
	if children == nil {
		w.put("/>\n")
		return
	}
	w.put(">\n")
	for _, key := range children {
		w.element(margin+" ", w.name(key), m.Get(key))
	}
	w.put(margin, "</", tag, ">\n")
}
