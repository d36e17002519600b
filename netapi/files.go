package netapi

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
)

// readOnly does not wait for the writer of a named pipe.
const readOnly = os.O_RDONLY | syscall.O_NONBLOCK

// servePage answers with a static file or, to a browser, with the app. It
// reports whether it did.
func (s *Server) servePage(r *request) bool {
	path, accept := r.Request.URL.Path, r.GetHeader("Accept")
	name, static := below(path, s.cfg.StaticPath)
	switch {
	case static && s.cfg.Static != "" && s.serveStatic(r, name):
		return true
	case path == "/favicon.ico" && s.cfg.Favicon != "":
		return serveFile(r, s.cfg.Favicon, os.OpenFile)
	case s.cfg.App == "" || static && s.cfg.StaticPath != "/" || r.GetHeader("Upgrade") != "":
		return false
	}
	return preferred(accept, jsonType, yamlType, "text/event-stream", "text/html") == "text/html" && serveFile(r, s.cfg.App, os.OpenFile)
}

// serveStatic follows no path or link out of the folder. It opens that anew
// each time, so the folder can be replaced while the server runs.
func (s *Server) serveStatic(r *request, name string) bool {
	root, err := os.OpenRoot(s.cfg.Static)
	if err != nil {
		s.cfg.Log.Error("Cannot open the folder of static files", "error", err)
		return false
	}
	defer root.Close()
	return serveFile(r, "."+name, root.OpenFile)
}

func (s *Server) getApp(r *request) error {
	if !serveFile(r, s.cfg.App, os.OpenFile) {
		s.cfg.Log.Error("Cannot read the app", "file", s.cfg.App)
		return errNoPath(r)
	}
	return nil
}

// serveFile answers with a regular file, and reports whether there was one to read.
func serveFile(r *request, name string, open func(string, int, os.FileMode) (*os.File, error)) bool {
	f, err := open(name, readOnly, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	r.Writer.Header().Del("Allow") // the router sets it when the path is a route for another method
	r.Writer.Header().Add("Vary", "Accept")
	http.ServeContent(r.Writer, r.Request, filepath.Base(name), info.ModTime(), f)
	r.Writer.WriteHeaderNow()
	return true
}
