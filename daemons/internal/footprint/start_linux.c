// This runs before Go's runtime, whose start alone touches every part of the
// program, and so would set the peak of resident memory.

#define _GNU_SOURCE
#include <string.h>

#ifdef __GLIBC__ // Other libraries give a constructor no arguments.

#include <link.h>
#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>

// The most that one fault maps. Linux would map 64 KiB around it, of which a
// daemon that uses a third of the program needs little.
enum { piece = 16 << 10 };

// Where the page cache holds larger blocks, of up to 2 MiB, one fault maps a
// whole block, unless it reaches past the mapping. Advice for every other piece
// makes each piece a mapping of its own, and changes no content.
static int divide(struct dl_phdr_info *object, size_t size, void *unused) {
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		if (segment->p_type != PT_LOAD || segment->p_flags & PF_W) {
			continue;
		}
		uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_filesz;
		for (uintptr_t at = (start + piece - 1) / piece * piece; at + piece <= end; at += 2 * piece) {
			if (madvise((void *)at, piece, MADV_NOHUGEPAGE) != 0) {
				return 1; // This kernel has no large blocks.
			}
		}
	}
	return 0;
}

static int names_daemon(const char *name) {
	return !strcmp(name, "salt-master") || !strcmp(name, "salt-minion") || !strcmp(name, "salt-api");
}

// A command is left as it is, since fewer faults make it start sooner.
__attribute__((constructor)) static void start(int argc, char **argv) {
	if (argc < 1) {
		return;
	}
	const char *name = basename(argv[0]);
	if (!names_daemon(name) && !(argc > 1 && !strcmp(name, "brine") && names_daemon(argv[1]))) {
		return;
	}
	dl_iterate_phdr(divide, NULL);
	// Goroutines call SQLite and libzmq from any thread. With an arena for each
	// thread, every arena would in time grow to the most that they ever need.
	mallopt(M_ARENA_MAX, 1);
	// Left to itself, malloc raises these to its largest block, and keeps twice that.
	// Only the master, for SQLite, uses large blocks so often that keeping some pays.
	int master = !strcmp(names_daemon(name) ? name : argv[1], "salt-master");
	mallopt(M_MMAP_THRESHOLD, master ? 512 << 10 : 128 << 10);
	mallopt(M_TRIM_THRESHOLD, master ? 1 << 20 : 128 << 10);
}

#endif
