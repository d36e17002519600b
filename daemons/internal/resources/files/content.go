package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
)

// content is what a file should hold: text in memory, or a file of any size.
type content struct {
	text string
	path string // used instead of text unless empty
	sum  hostfile.Sum
	mode int // of the source, or hostfile.Keep
}

func textContent(text string) *content {
	h := sha256.New()
	var piece [4096]byte // the text may be too large to copy whole
	for rest := text; rest != ""; {
		n := copy(piece[:], rest)
		h.Write(piece[:n])
		rest = rest[n:]
	}
	return &content{text: text, sum: hostfile.Sum{Type: "sha256", Hex: hex.EncodeToString(h.Sum(nil))}, mode: hostfile.Keep}
}

// holds reports whether the file at path has this hash.
func holds(ctx context.Context, path string, sum hostfile.Sum) bool {
	have, err := hostfile.Hash(ctx, path, sum.Type)
	return err == nil && have == sum
}

// writeTo fails if the source is no longer the one that was planned with.
func (c *content) writeTo(ctx context.Context, w io.Writer) error {
	if c.path == "" {
		return hostfile.Copy(ctx, w, strings.NewReader(c.text))
	}
	h, err := hostfile.NewHash(c.sum.Type)
	if err != nil {
		return err
	}
	if err := copyFrom(ctx, io.MultiWriter(w, h), c.path); err != nil {
		return err
	}
	if hex.EncodeToString(h.Sum(nil)) != c.sum.Hex {
		return fmt.Errorf("%s changed while it was being copied", c.path)
	}
	return nil
}

func copyFrom(ctx context.Context, w io.Writer, path string) error {
	f, err := hostfile.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return hostfile.Copy(ctx, w, f)
}

// maxDiff bounds each side of a diff, whose cost can grow with the square of it.
const maxDiff = 4 << 20

// head returns the content, cut short if it is longer than maxDiff.
func (c *content) head(ctx context.Context) (string, error) {
	if c.path == "" {
		return c.text, nil
	}
	return hostfile.Head(ctx, c.path, maxDiff+1)
}

// diff describes the change between two contents that differ.
func diff(ctx context.Context, from, to *content, fromName, toName string) (string, error) {
	before, err := from.head(ctx)
	if err != nil {
		return "", err
	}
	after, err := to.head(ctx)
	switch was, is := hostfile.IsBinary(before), hostfile.IsBinary(after); {
	case err != nil:
		return "", err
	case was && is:
		return "Replace binary file", nil
	case was:
		return "Replace binary file with text file", nil
	case is:
		return "Replace text file with binary file", nil
	case max(len(before), len(after)) > maxDiff:
		return "Replace text file, which is too large for a diff", nil
	}
	return hostfile.DiffText(before, after, fromName, toName), nil
}
