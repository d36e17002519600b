package netapi

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

const (
	jsonType = "application/json"
	yamlType = "application/x-yaml"
	htmlType = "text/html;charset=utf-8"
	// statusGone stands in the access log for a caller that hung up.
	statusGone = 499
)

var (
	errNoSession = &Error{http.StatusUnauthorized, "No permission -- see authorization schemes"}
	errMethod    = &Error{http.StatusMethodNotAllowed, "Specified method is invalid for this resource"}
)

func errNoPath(r *request) *Error {
	return &Error{http.StatusNotFound, fmt.Sprintf("The path '%.200s' was not found.", r.Request.URL.Path)}
}

func badRequest(format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func busy(setting string, limit int, what string) *Error {
	return &Error{http.StatusServiceUnavailable, fmt.Sprintf("Too many %s: %s is %d. Try again.", what, setting, limit)}
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return http.StatusInternalServerError
}

// fail answers with err. Like Salt, it gives a refusal as a page and a fault as data.
func (s *Server) fail(r *request, err error) {
	if refusal, ok := errors.AsType[*Error](err); ok {
		writeError(r.Writer, refusal)
		return
	}
	if r.Request.Context().Err() != nil {
		r.Status(statusGone)
		if c := connOf(r.Request.Context()); c != nil {
			c.cut() // a caller that has closed only its own half could still read that status
		}
		return
	}
	s.cfg.Log.Error("A request failed", "route", r.FullPath(), "error", err)
	const message = "An unexpected error occurred"
	if r.format.encode == nil || r.reply(http.StatusInternalServerError, value.NewMap("status", 500, "return", message)) != nil {
		writeError(r.Writer, &Error{http.StatusInternalServerError, message})
	}
}

func writeError(w http.ResponseWriter, e *Error) {
	title := fmt.Sprint(e.Status, " ", http.StatusText(e.Status))
	// Quotes are harmless between tags, and programs look for messages that have them.
	text := strings.NewReplacer("&#39;", "'", "&#34;", `"`).Replace(html.EscapeString(e.Message))
	page := fmt.Sprintf("<!DOCTYPE html>\n<html>\n<head><title>%s</title></head>\n<body>\n<h2>%[1]s</h2>\n<p>%s</p>\n</body>\n</html>\n", title, text)
	w.Header().Set("Content-Type", htmlType)
	w.Header().Set("Content-Length", strconv.Itoa(len(page)))
	if e.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(e.Status)
	_, _ = io.WriteString(w, page) // a caller that has gone needs no answer
}

// A format is how a response is written.
type format struct {
	mediaType string
	encode    func(any) ([]byte, error)
}

// negotiated chooses the response's format first, so that no job runs whose result cannot be given.
func (s *Server) negotiated(h handler) handler {
	return func(r *request) error {
		switch accept := r.GetHeader("Accept"); preferred(accept, jsonType, yamlType) {
		case jsonType:
			r.format = format{jsonType, s.cfg.JSON.Encode}
		case yamlType:
			r.format = format{yamlType, s.cfg.YAML.Encode}
		default:
			return &Error{http.StatusNotAcceptable, fmt.Sprintf(
				"Your client sent this Accept header: %.200s. But this resource only emits these media types: %s, %s.", accept, jsonType, yamlType)}
		}
		return h(r)
	}
}

func (r *request) reply(status int, v any) error {
	data, err := r.format.encode(v)
	if err != nil {
		return &Error{http.StatusInternalServerError, "Could not serialize the return data from Salt: " + err.Error()}
	}
	r.Header("Content-Length", strconv.Itoa(len(data)))
	r.Data(status, r.format.mediaType, data)
	return nil
}

// preferred returns the offer that an Accept header likes best, or "". As in
// Salt, a tie goes to the range that sorts last, which puts wildcards behind names.
func preferred(accept string, offers ...string) string {
	if accept == "" {
		return offers[0]
	}
	best, bestRange, bestQuality := "", "", 0.0
	for element := range strings.SplitSeq(strings.ToLower(accept), ",") {
		name, params, _ := strings.Cut(element, ";")
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(offers, func(offer string) bool {
			return name == offer || name == "*/*" || strings.HasSuffix(name, "/*") && strings.HasPrefix(offer, name[:len(name)-1])
		})
		if q := quality(params); i >= 0 && q > 0 && cmp.Or(cmp.Compare(q, bestQuality), cmp.Compare(name, bestRange)) > 0 {
			best, bestRange, bestQuality = offers[i], name, q
		}
	}
	return best
}

func quality(params string) float64 {
	for param := range strings.SplitSeq(params, ";") {
		if text, ok := strings.CutPrefix(strings.TrimSpace(param), "q="); ok {
			q, _ := strconv.ParseFloat(text, 64) // what is no number accepts nothing
			return q
		}
	}
	return 1
}
