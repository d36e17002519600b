package archives

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/sys"
)

// maxWindow bounds the memory that a compressed stream may ask for.
const maxWindow = 128 << 20

type kind byte

const (
	regular  kind = 'f'
	folder   kind = 'd'
	symlink  kind = 'l'
	hardLink kind = 'h'
	special  kind = 's' // a device or a pipe
)

// An entry is what a listing keeps of a member.
type entry struct {
	Kind kind
	Name string // as the archive has it, less any slash at the end
	Link string // the target of a link
	Size uint64 // as declared; the readers give no more
}

// A member is one file of an archive. What the archive does not record is
// hostfile.Keep, or empty.
type member struct {
	entry
	hostfile.Attrs
	user, group string
	modified    time.Time
	content     io.Reader // valid until the next member
}

// walk calls visit with each member of an archive, in order.
func walk(ctx context.Context, f *os.File, format string, visit func(member) error) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	in := io.NewSectionReader(cancellable{ctx, f}, 0, info.Size())
	if format == "zip" {
		return walkZip(in, visit)
	}
	return walkTar(ctx, in, visit)
}

type cancellable struct {
	ctx context.Context
	r   io.ReaderAt
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.ReadAt(p, offset)
}

// decompress tells the compression by its first bytes.
func decompress(in io.Reader) (io.ReadCloser, error) {
	r := bufio.NewReaderSize(in, 64<<10)
	head, _ := r.Peek(262) // an error comes again with the first read
	has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case len(head) == 262 && string(head[257:]) == "ustar":
	case has("\x1f\x8b"):
		return gzip.NewReader(r)
	case has("BZh"):
		return io.NopCloser(bzip2.NewReader(r)), nil
	case has("\xfd7zXZ\x00"):
		plain, err := xz.NewReader(r, maxWindow)
		return io.NopCloser(plain), err
	case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"): // the second is how pzstd begins
		plain, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return plain.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}

func walkTar(ctx context.Context, in io.Reader, visit func(member) error) error {
	plain, err := decompress(in)
	if err != nil {
		return err
	}
	defer plain.Close()
	for r := tar.NewReader(plain); ctx.Err() == nil; {
		h, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			// The stream's checksum follows the last member. Padding may follow that.
			if err := hostfile.Copy(ctx, io.Discard, plain); !errors.Is(err, gzip.ErrHeader) {
				return err
			}
			return nil
		case err != nil:
			return err
		case h.Typeflag == tar.TypeXGlobalHeader:
			continue
		}
		m := member{
			entry: entry{tarKind(h.Typeflag), strings.TrimRight(h.Name, "/"), h.Linkname, uint64(max(h.Size, 0))},
			Attrs: hostfile.Attrs{UID: h.Uid, GID: h.Gid, Mode: int(h.Mode & 0o7777)},
			user:  h.Uname, group: h.Gname, modified: h.ModTime, content: r,
		}
		if err := visit(m); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func tarKind(flag byte) kind {
	switch flag {
	case tar.TypeDir:
		return folder
	case tar.TypeSymlink:
		return symlink
	case tar.TypeLink:
		return hardLink
	case tar.TypeChar, tar.TypeBlock, tar.TypeFifo:
		return special
	}
	return regular
}

func walkZip(in *io.SectionReader, visit func(member) error) error {
	r, err := zip.NewReader(in, in.Size())
	if err != nil {
		return err
	}
	r.RegisterDecompressor(12, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	for _, f := range r.File {
		if err := visitZip(f, visit); err != nil {
			return err
		}
	}
	return nil
}

func visitZip(f *zip.File, visit func(member) error) error {
	if f.Flags&1 != 0 {
		return errors.New("it is password-protected, which is not supported by Brine")
	}
	content, err := f.Open()
	if err != nil {
		return fmt.Errorf("%q: %w", f.Name, err)
	}
	defer content.Close()
	m := member{entry: entry{Kind: regular, Name: strings.TrimRight(f.Name, "/"), Size: f.UncompressedSize64}, Attrs: hostfile.Same, content: content}
	if mode := f.ExternalAttrs >> 16; mode != 0 {
		m.Mode = int(mode & 0o7777)
	}
	switch {
	case f.Mode().IsDir():
		m.Kind = folder
	case f.Mode()&fs.ModeSymlink != 0:
		target, err := io.ReadAll(io.LimitReader(content, sys.PathMax))
		if err != nil {
			return err
		}
		m.Kind, m.Link = symlink, string(target)
	}
	return visit(m)
}

// formatOf returns the format that was given, or else the one that a name's ending stands for.
func formatOf(given, name string) (string, error) {
	switch format := strings.ToLower(given); format {
	case "tar", "zip":
		return format, nil
	case "":
	default:
		return "", fmt.Errorf("the archive_format '%s' is not supported; Brine has tar and zip", given)
	}
	if strings.Contains(name, "://") {
		name, _, _ = strings.Cut(name, "?")
		name, _, _ = strings.Cut(name, "#")
	}
	name = strings.ToLower(name)
	for ending := range strings.FieldsSeq(".tar .tar.gz .tgz .tar.bz2 .tbz2 .tbz .tar.xz .txz .tar.zst .tzst") {
		if strings.HasSuffix(name, ending) {
			return "tar", nil
		}
	}
	if strings.HasSuffix(name, ".zip") {
		return "zip", nil
	}
	return "", errors.New("could not guess archive_format from the ending of the source; set it to tar or zip")
}
