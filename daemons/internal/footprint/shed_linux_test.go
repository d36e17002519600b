package footprint

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// mapFile returns a private mapping of a page of zeros.
func mapFile(t *testing.T, protection int) []byte {
	t.Helper()
	f := must(os.Create(filepath.Join(t.TempDir(), "a library")))
	defer f.Close()
	must(f.Write(make([]byte, os.Getpagesize())))
	page := must(unix.Mmap(int(f.Fd()), 0, os.Getpagesize(), protection, unix.MAP_PRIVATE))
	t.Cleanup(func() { must(0, unix.Munmap(page)) })
	return page
}

func isMapped(page []byte) bool {
	pagemap := must(os.Open("/proc/self/pagemap"))
	defer pagemap.Close()
	var entry uint64
	number := uintptr(unsafe.Pointer(&page[0])) / uintptr(os.Getpagesize())
	must(pagemap.ReadAt(unsafe.Slice((*byte)(unsafe.Pointer(&entry)), 8), int64(number)*8))
	return entry>>63 == 1
}

func TestShedUnmapsOnlyWhatTheFileHolds(t *testing.T) {
	read, relocated := mapFile(t, unix.PROT_READ), mapFile(t, unix.PROT_READ|unix.PROT_WRITE)
	relocated[0] = 1
	must(0, unix.Mprotect(relocated, unix.PROT_READ))
	if bytes.IndexByte(read, 1) >= 0 || !isMapped(read) {
		t.Fatal("a page that was read is not mapped")
	}
	must(0, Shed())
	if isMapped(read) {
		t.Error("a page that was only read is still mapped")
	}
	later := mapFile(t, unix.PROT_READ)
	if bytes.IndexByte(read, 1) >= 0 || bytes.IndexByte(later, 1) >= 0 {
		t.Fatal("a file of zeros holds a one")
	}
	if ShedAgain(); isMapped(read) || !isMapped(later) {
		t.Error("the second time is not for just the same mappings")
	}
	if relocated[0] != 1 {
		t.Error("a write to a mapping that is now read-only was lost")
	}
}
