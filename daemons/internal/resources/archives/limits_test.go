package archives

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestExtractedSizeAtItsEdge(t *testing.T) {
	h, to := host(t, "f:a/b:1234 f:a/c:56")
	if got := h.Env.Opts.Int("archive_max_size"); got != 64<<30 {
		t.Errorf("the default is %d", got)
	}
	h.Write(filepath.Join(to, "old"), "kept")
	h.Env.Opts.Set("archive_max_size", 5)
	for _, format := range []string{"tar", "zip"} {
		fails(t, h.Apply(extracted, "{name: $DIR/to, source: $DIR/a."+format+", clean_parent: true}"), "archive_max_size, 5 bytes")
	}
	if _, err := h.Call("archive.unzip", "{zip_file: $DIR/a.zip, dest: $DIR/to}"); err == nil || !strings.Contains(err.Error(), "archive_max_size") {
		t.Errorf("archive.unzip: %v", err)
	}
	has(t, to, "f:old:kept")
	for format, limit := range map[string]int{"tar": 6, "zip": 0} {
		h.Env.Opts.Set("archive_max_size", limit)
		h.Converge(extracted, "{name: $DIR/"+format+", source: $DIR/a."+format+"}")
		has(t, filepath.Join(h.Dir, format), "d:a f:a/b:1234 f:a/c:56")
	}
}

func TestAMemberIsNoLargerThanItSays(t *testing.T) {
	h, to := host(t, "")
	var b bytes.Buffer
	zw := zip.NewWriter(&b)
	w, err := zw.CreateRaw(&zip.FileHeader{Name: "a/b", CompressedSize64: 4, UncompressedSize64: 1, CRC32: crc32.ChecksumIEEE([]byte("1234"))})
	must(t, err)
	fmt.Fprint(w, "1234")
	must(t, zw.Close())
	h.Write(filepath.Join(h.Dir, "a.zip"), b.String())
	fails(t, h.Apply(extracted, "{name: $DIR/to, source: $DIR/a.zip}"), "not a valid zip")
	has(t, to, "d:a")
}

func TestListingLimitsAtTheirEdges(t *testing.T) {
	for count, name := range map[int]string{1 << 20: "", 128: strings.Repeat("a", 1<<20)} {
		l := lister{all: make(listing, 0, count)}
		for range count {
			if err := l.add(member{entry: entry{Name: name}}); err != nil {
				t.Fatal(err)
			}
		}
		if l.add(member{entry: entry{Name: "a"}}) == nil {
			t.Errorf("one more than %d members with names of %d bytes is listed", count, len(name))
		}
	}
}

func TestWindowLimitAtItsEdge(t *testing.T) {
	checked := func(b string) string {
		return string(binary.LittleEndian.AppendUint32([]byte(b), crc32.ChecksumIEEE([]byte(b))))
	}
	// Each stream holds the letter a, uncompressed, and asks for the window that one byte spells.
	xz := func(window string) string {
		return "\xfd7zXZ\x00" + checked("\x00\x00") + checked("\x02\x00\x21\x01"+window+"\x00\x00\x00") + "\x01\x00\x00a\x00"
	}
	zstd := func(window string) string { return "\x28\xb5\x2f\xfd\x00" + window + "\x09\x00\x00a" }
	for stream, fits := range map[string]bool{xz("\x1e"): true, xz("\x1f"): false, zstd("\x88"): true, zstd("\x89"): false} {
		plain, err := decompress(strings.NewReader(stream))
		if err == nil {
			_, err = io.ReadFull(plain, make([]byte, 1))
			plain.Close()
		}
		if (err == nil) != fits {
			t.Errorf("%q: %v", stream, err)
		}
	}
}
