package netapi

import (
	"archive/tar"
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/brine/brine/framing/value"
)

func returned(results ...any) *value.Map { return value.NewMap("return", value.NewList(results...)) }

func welcome(r *request) error {
	clients := []string{"local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "ssh", "wheel", "wheel_async"}
	return r.reply(http.StatusOK, value.NewMap("return", "Welcome", "clients", clients))
}

// run carries out chunks in order, as the session's user if there is one, and stops at the first that fails.
func (s *Server) run(r *request, chunks ...*value.Map) ([]any, error) {
	var all []any
	for _, low := range chunks {
		if r.session.token != "" {
			low.Set("token", r.session.token)
		}
		if token, ok := low.Lookup("token"); ok && !isToken(token) {
			return nil, &Error{http.StatusUnauthorized, "Invalid token"}
		} else if !ok && low.Has("eauth") {
			if err := s.checkUser(r, low); err != nil {
				return nil, err
			}
		}
		results, err := s.backend.Run(r.Request.Context(), low)
		if err != nil {
			return nil, err
		}
		all = append(all, results...)
	}
	return all, nil
}

// runOne is run for a call whose result is one map. It gives nil for any other.
func (s *Server) runOne(r *request, low *value.Map) (*value.Map, error) {
	results, err := s.run(r, low)
	if len(results) != 1 {
		return nil, err
	}
	result, _ := results[0].(*value.Map)
	return result, nil
}

func (s *Server) answer(r *request, chunks ...*value.Map) error {
	results, err := s.run(r, chunks...)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, returned(results...))
}

func (s *Server) postLowstate(r *request) error {
	chunks, err := r.body.chunks()
	if err != nil {
		return err
	}
	return s.answer(r, chunks...)
}

// subject returns the id in the path, or else in the query field name. Other
// fields are refused: one that was meant to narrow the call would not.
func (r *request) subject(name string) (string, error) {
	query := r.Request.URL.Query()
	for field := range query {
		if field != name {
			return "", &Error{http.StatusNotFound, "Unexpected query string parameters: " + field[:min(len(field), 64)]}
		}
	}
	return cmp.Or(r.Param("id"), query.Get(name)), nil
}

func (s *Server) getMinions(r *request) error {
	id, err := r.subject("mid")
	if err != nil {
		return err
	}
	return s.answer(r, value.NewMap("client", "local", "tgt", cmp.Or(id, "*"), "fun", "grains.items"))
}

func (s *Server) postMinions(r *request) error {
	chunks, err := r.body.chunks()
	if err != nil {
		return err
	}
	for _, low := range chunks {
		low.Set("client", "local_async")
	}
	jobs, err := s.run(r, chunks...)
	if err != nil {
		return err
	}
	links := value.NewList()
	for _, job := range jobs {
		if job, _ := job.(*value.Map); job.Has("jid") {
			links.Append(value.NewMap("href", "/jobs/"+job.Text("jid")))
		}
	}
	return r.reply(http.StatusAccepted, value.NewMap("return", value.NewList(jobs...), "_links", value.NewMap("jobs", links)))
}

func (s *Server) getJobs(r *request) error {
	jid, err := r.subject("jid")
	if err != nil {
		return err
	}
	if jid == "" {
		return s.answer(r, value.NewMap("client", "runner", "fun", "jobs.list_jobs"))
	}
	results, err := s.run(r, value.NewMap("client", "runner", "fun", "jobs.list_job", "jid", jid))
	if err != nil {
		return err
	}
	returns := value.NewMap()
	for _, info := range results {
		info, _ := info.(*value.Map)
		for minion, ret := range info.Map("Result").All() {
			ret, _ := ret.(*value.Map)
			returns.Set(minion, ret.Get("return"))
		}
	}
	return r.reply(http.StatusOK, value.NewMap("info", value.NewList(results...), "return", value.NewList(returns)))
}

func (s *Server) getKeys(r *request) error {
	id, err := r.subject("mid")
	if err != nil {
		return err
	}
	low := value.NewMap("client", "wheel", "fun", "key.list_all")
	if id != "" {
		low.Update(value.NewMap("fun", "key.finger", "match", id))
	}
	result, err := s.runOne(r, low)
	if err != nil {
		return err
	}
	return r.reply(http.StatusOK, value.NewMap("return", result.Map("data").Get("return")))
}

// postKeys makes and accepts a minion's key pair, and gives it as a tar file.
func (s *Server) postKeys(r *request) error {
	low, err := r.body.firstChunk()
	if err != nil {
		return err
	}
	if id, ok := low.Delete("mid"); ok {
		low.Set("id_", id)
	}
	id := low.Text("id_")
	if id == "" {
		return badRequest("The field mid must name the minion.")
	}
	low.Update(value.NewMap("client", "wheel", "fun", "key.gen_accept"))
	result, err := s.runOne(r, low)
	if err != nil {
		return err
	}
	pair := result.Map("data").Map("return")
	if pair == nil {
		return badRequest("No key was made: %s", value.Str(result.Map("data").Get("return")))
	} else if !pair.Has("priv") {
		return &Error{http.StatusConflict, "That minion has a key already; force replaces it."}
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	add := func(name string, mode int64, text []byte) error {
		err := w.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(text)), ModTime: time.Now().Truncate(time.Second)})
		if err == nil {
			_, err = w.Write(text)
		}
		return err
	}
	if err := errors.Join(add("minion.pub", 0o644, pair.Bytes("pub")), add("minion.pem", 0o600, pair.Bytes("priv")), w.Close()); err != nil {
		return err
	}
	r.Header("Content-Disposition", `attachment; filename="saltkeys-`+url.PathEscape(id)+`.tar"`)
	r.Header("Cache-Control", "no-cache")
	r.Data(http.StatusOK, "application/x-tar", archive.Bytes())
	return nil
}
