package fileserver

import (
	"fmt"
	"strings"
	"testing"
)

func BenchmarkHashAndServe64KiB(b *testing.B) {
	s := newSite(b, "", "a/f", strings.Repeat("x", 64<<10))
	s.settle()
	for b.Loop() {
		must(s.try("_file_hash", "path", "f"))
		must(s.try("_serve_file", "path", "f", "loc", 0))
		must(s.try("_serve_file", "path", "f", "loc", 64<<10))
	}
}

func BenchmarkList2000FilesIn200Folders(b *testing.B) {
	s := newSite(b, "")
	for i := range 2000 {
		s.write(fmt.Sprintf("a/%d/%d.sls", i%200, i), "")
	}
	s.settle()
	for b.Loop() {
		must(s.try("_file_list"))
	}
}
