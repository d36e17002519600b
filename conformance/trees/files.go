package trees

import (
	"archive/tar"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"unicode/utf8"
)

// Files describes, by path, all that differs from the host.
type Files map[string]File

// File is a file, folder or link. The zero value is one that does not exist.
type File struct {
	Kind    string // with its owner and mode
	Content string // text, a hash, or a link's target
}

// readFiles reads an archive of an overlay's upper layer.
func readFiles(archive string) (Files, error) {
	f, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	files := Files{}
	for in := tar.NewReader(f); ; {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(in)
		if err != nil {
			return nil, err
		}
		file := describe(h, content)
		if h.Typeflag == tar.TypeLink { // which of two names comes first is chance
			file = files[path.Join("/", h.Linkname)]
		}
		files[path.Join("/", h.Name)] = file
	}
}

func describe(h *tar.Header, content []byte) File {
	if h.Typeflag == tar.TypeChar { // how an overlay marks a removal
		return File{}
	}
	file := File{fmt.Sprintf("%v %d:%d", h.FileInfo().Mode(), h.Uid, h.Gid), h.Linkname + string(content)}
	if len(content) > 256<<10 || !utf8.Valid(content) {
		file.Content = fmt.Sprintf("%d bytes, sha256 %x", len(content), sha256.Sum256(content))
	}
	return file
}

// at returns a file, taking one that is not in the overlay from the host. A
// file that was opened for writing and left alone is thus no change.
func (fs Files) at(name string) File {
	if f, ok := fs[name]; ok {
		return f
	}
	info, err := os.Lstat(name)
	if err != nil {
		return File{}
	}
	target, _ := os.Readlink(name)
	h, err := tar.FileInfoHeader(info, target)
	if err != nil {
		return File{}
	}
	var content []byte
	if info.Mode().IsRegular() {
		content, _ = os.ReadFile(name) // one that cannot be read will differ
	}
	return describe(h, content)
}
