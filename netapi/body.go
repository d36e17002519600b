package netapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// A body is what a request sent. Both fields are empty if it sent nothing.
type body struct {
	raw  []byte
	data any
}

func (s *Server) withBody(h handler) handler {
	return func(r *request) (err error) {
		if r.body.raw, err = s.read(r); err == nil && len(r.body.raw) > 0 {
			r.body.data, err = s.decode(strings.ToLower(r.ContentType()), r.body.raw)
		}
		if err != nil {
			return err
		}
		if c := connOf(r.Request.Context()); c != nil {
			s.conns.setResting(c, false)
		}
		return h(r)
	}
}

// read takes memory only as bytes arrive, whatever length was announced.
func (s *Server) read(r *request) ([]byte, error) {
	var raw []byte
	for size := r.Request.ContentLength; size <= int64(s.cfg.MaxBodyBytes) && len(raw) <= s.cfg.MaxBodyBytes; {
		raw = slices.Grow(raw, 512)
		n, err := r.Request.Body.Read(raw[len(raw):cap(raw)])
		if raw = raw[:len(raw)+n]; len(raw) > s.cfg.MaxBodyBytes {
			break
		}
		if !s.heldBytes.take(n) {
			return nil, busy("max_held_body_size", s.cfg.MaxHeldBytes, "bytes of requests are held")
		}
		switch r.held += n; {
		case errors.Is(err, io.EOF):
			return raw, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, &Error{http.StatusRequestTimeout, fmt.Sprintf("The body took longer than io_progress_timeout, %v.", s.cfg.Bus.WriteTimeout)}
		case err != nil:
			return nil, badRequest("The body cannot be read: %v.", err)
		}
	}
	return nil, &Error{http.StatusRequestEntityTooLarge, fmt.Sprintf("The body is larger than max_request_body_size, %d bytes.", s.cfg.MaxBodyBytes)}
}

func (s *Server) decode(mediaType string, raw []byte) (any, error) {
	if !utf8.Valid(raw) {
		return nil, badRequest("The body is not UTF-8.")
	}
	switch mediaType {
	case "application/x-www-form-urlencoded":
		return s.decodeForm(string(raw))
	case jsonType:
		return decodeAs("JSON", s.cfg.JSON, raw)
	case yamlType, "text/yaml":
		return decodeAs("YAML", s.cfg.YAML, raw)
	case "text/plain", "":
		if data, err := s.cfg.JSON.Decode(raw); err == nil {
			return data, nil
		}
		return string(raw), nil
	}
	return nil, &Error{http.StatusNotAcceptable, "Content type not supported"}
}

func decodeAs(name string, codec Codec, raw []byte) (any, error) {
	data, err := codec.Decode(raw)
	if err != nil {
		return nil, badRequest("Invalid %s document: %.200s", name, err)
	}
	return data, nil
}

// decodeForm keeps the order of fields, makes a list of a repeated one, and drops an empty one.
func (s *Server) decodeForm(form string) (any, error) {
	fields := value.NewMap()
	for pair := range strings.SplitSeq(form, "&") {
		name, text, _ := strings.Cut(pair, "=")
		if text == "" {
			continue
		}
		name, text = unescape(name), unescape(text)
		var item any = text
		if name == "arg" || name == "kwarg" {
			item = s.cfg.ParseArg(text)
		}
		if !fields.Has(name) {
			fields.Set(name, value.NewList())
		}
		fields.Get(name).(*value.List).Append(item)
	}
	for name, items := range fields.All() {
		if items := items.(*value.List).Items; len(items) == 1 && name != "arg" {
			fields.Set(name, items[0])
		}
	}
	return fields, nil
}

// unescape leaves a percent sign that begins no escape as it is, so that batch=25% works.
func unescape(text string) string {
	var b strings.Builder
	text = strings.ReplaceAll(text, "+", " ")
	for i := 0; i < len(text); i++ {
		if text[i] == '%' {
			if char, err := url.PathUnescape(text[i:min(i+3, len(text))]); err == nil {
				b.WriteString(char)
				i += 2
				continue
			}
		}
		b.WriteByte(text[i])
	}
	return strings.ToValidUTF8(b.String(), "\uFFFD")
}

// chunks returns the body as lowstate. Each is a copy, since YAML can name one map twice.
func (b body) chunks() ([]*value.Map, error) {
	items, isList := value.Items(b.data)
	if one, ok := b.data.(*value.Map); ok && one.Len() > 0 {
		items = []any{one}
	} else if !isList {
		return nil, badRequest("Lowstates must be a list")
	}
	chunks := make([]*value.Map, len(items))
	for i, item := range items {
		chunk, ok := item.(*value.Map)
		if !ok {
			return nil, badRequest("Lowstate %d is of type %s; it must be a mapping.", i+1, value.TypeName(item))
		}
		chunks[i] = chunk.Copy()
	}
	return chunks, nil
}

// firstChunk serves the routes that take one set of fields.
func (b body) firstChunk() (*value.Map, error) {
	chunks, err := b.chunks()
	if err != nil || len(chunks) == 0 {
		return nil, badRequest("The body must be a mapping of fields, or a list that begins with one.")
	}
	return chunks[0], nil
}
