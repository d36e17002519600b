package passwd

/*
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
*/
import "C"

import (
	"fmt"
	"syscall"
	"unsafe"
)

// maxEntry bounds one entry of the name service, such as a group with its members.
const maxEntry = 16 << 20

// lookup gives try ever larger buffers until the entry fits. The entry points
// into the buffer, so try must copy it out.
func lookup(name string, try func(name, buf *C.char, size C.size_t) C.int) error {
	cname := C.CString(name)
	defer C.free(unsafe.Pointer(cname))
	for size := C.size_t(4096); ; size *= 4 {
		buf := C.malloc(size)
		errno := syscall.Errno(try(cname, (*C.char)(buf), size))
		C.free(buf)
		switch {
		case errno == 0, errno == syscall.ENOENT, errno == syscall.ESRCH:
			return nil
		case errno != syscall.ERANGE || size >= maxEntry:
			return fmt.Errorf("looking up %s: %w", name, errno)
		}
	}
}

// nssUser is needed because os/user drops the shell and most of the GECOS field.
func nssUser(name string) (u *User, err error) {
	err = lookup(name, func(name, buf *C.char, size C.size_t) C.int {
		var entry C.struct_passwd
		var found *C.struct_passwd
		code := C.getpwnam_r(name, &entry, buf, size, &found)
		if found != nil {
			u = &User{
				Name: C.GoString(entry.pw_name), Passwd: C.GoString(entry.pw_passwd), UID: int(entry.pw_uid), GID: int(entry.pw_gid),
				Gecos: splitGecos(C.GoString(entry.pw_gecos)), Home: C.GoString(entry.pw_dir), Shell: C.GoString(entry.pw_shell),
			}
		}
		return code
	})
	return u, err
}

// nssGroup is needed because os/user drops the members.
func nssGroup(name string) (g *Group, err error) {
	err = lookup(name, func(name, buf *C.char, size C.size_t) C.int {
		var entry C.struct_group
		var found *C.struct_group
		code := C.getgrnam_r(name, &entry, buf, size, &found)
		if found != nil {
			g = &Group{Name: C.GoString(entry.gr_name), Passwd: C.GoString(entry.gr_passwd), GID: int(entry.gr_gid)}
			for p := entry.gr_mem; p != nil && *p != nil; p = (**C.char)(unsafe.Add(unsafe.Pointer(p), unsafe.Sizeof(*p))) {
				g.Members = append(g.Members, C.GoString(*p))
			}
		}
		return code
	})
	return g, err
}
