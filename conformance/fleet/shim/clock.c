// Preloaded into a Go program, this moves its wall clock by the nanoseconds in the
// file that FLEET_CLOCK names, and leaves its monotonic clock alone.
//
// Go does not ask the C library for the time. It looks clock_gettime up in the
// kernel's vDSO, whose address it reads from the auxiliary vector as it starts.
// So that address is replaced with one of an ELF image that has only that symbol.
#include <elf.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
#define SYMBOL "__kernel_clock_gettime"
#else
#define SYMBOL "__vdso_clock_gettime"
#endif
#define SECOND 1000000000

static const volatile int64_t *offset;

static int moved(clockid_t clock, struct timespec *now) {
	int result = clock_gettime(clock, now);
	if (clock == CLOCK_REALTIME) {
		int64_t nanoseconds = now->tv_sec * SECOND + now->tv_nsec + *offset;
		now->tv_sec = nanoseconds / SECOND;
		now->tv_nsec = nanoseconds % SECOND;
	}
	return result;
}

#define AT(field) offsetof(struct image, field)

static struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[2];
	Elf64_Dyn dynamic[5];
	Elf64_Sym symbols[2];
	Elf64_Verdef version;
	Elf64_Word hash[5];
	char names[32];
} image = {
	.header = {.e_phoff = AT(segments), .e_phnum = 2},
	.segments = {{.p_type = PT_LOAD}, {.p_type = PT_DYNAMIC, .p_offset = AT(dynamic)}},
	.dynamic = {{DT_STRTAB, {AT(names)}}, {DT_SYMTAB, {AT(symbols)}}, {DT_HASH, {AT(hash)}}, {DT_VERDEF, {AT(version)}}},
	.symbols = {{0}, {.st_name = 1, .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = 1}},
	.version = {.vd_flags = VER_FLG_BASE},
	.hash = {1, 2, 1}, // one bucket, two symbols, and the bucket's first
	.names = "\0" SYMBOL,
};

__attribute__((constructor)) static void install(int argc, char **argv) {
	const char *path = getenv("FLEET_CLOCK");
	int fd = path ? open(path, O_RDONLY) : -1;
	if (fd < 0 || (offset = mmap(NULL, sizeof *offset, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED)
		abort();
	close(fd);
	image.symbols[1].st_value = (uintptr_t)moved - (uintptr_t)&image;

	char **environment = argv + argc + 1;
	while (*environment)
		environment++;
	for (Elf64_auxv_t *entry = (Elf64_auxv_t *)(environment + 1); entry->a_type != AT_NULL; entry++)
		if (entry->a_type == AT_SYSINFO_EHDR)
			entry->a_un.a_val = (uintptr_t)&image;
}
