package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/brine/brine/daemons/internal/hostfile"
)

// content is what a file should hold: text in memory, or a file of any size.
type content struct {
	text []byte
	path string // used instead of text unless empty
	sum  hostfile.Sum
	mode int // of the source, or hostfile.Keep
}

func textContent(text []byte) *content {
	sum := sha256.Sum256(text)
	return &content{text: text, sum: hostfile.Sum{Type: "sha256", Hex: hex.EncodeToString(sum[:])}, mode: hostfile.Keep}
}

// holds reports whether the file at path has this hash.
func holds(ctx context.Context, path string, sum hostfile.Sum) bool {
	have, err := hostfile.Hash(ctx, path, sum.Type)
	return err == nil && have == sum
}

// writeTo fails if the source is no longer the one that was planned with.
func (c *content) writeTo(ctx context.Context, w io.Writer) error {
	if c.path == "" {
		_, err := w.Write(c.text)
		return err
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
func (c *content) head() ([]byte, error) {
	if c.path == "" {
		return c.text, nil
	}
	f, err := hostfile.Open(c.path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxDiff+1))
}

// diff describes the change between two contents that differ.
func diff(from, to *content, fromName, toName string) (string, error) {
	before, err := from.head()
	if err != nil {
		return "", err
	}
	after, err := to.head()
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
	return hostfile.Diff(hostfile.PrintableLines(string(before)), hostfile.PrintableLines(string(after)), fromName, toName), nil
}
