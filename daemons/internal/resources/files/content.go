package files

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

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
	switch was, is := isBinary(before), isBinary(after); {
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
	return hostfile.Diff(readableLines(before), readableLines(after), fromName, toName), nil
}

// readableLines takes a line that is not UTF-8 for Latin-1.
func readableLines(text []byte) []string {
	lines := hostfile.Lines(string(text))
	for i, line := range lines {
		if !utf8.ValidString(line) {
			letters := make([]rune, len(line))
			for j := range len(line) {
				letters[j] = rune(line[j])
			}
			lines[i] = string(letters)
		}
	}
	return lines
}

// isBinary judges by the first 512 bytes: a NUL, or over 30% that is not text.
func isBinary(text []byte) bool {
	text = text[:min(len(text), 512)]
	rest := text
	for len(rest) > 0 {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			break
		}
		rest = rest[size:]
	}
	isUTF8, odd := !utf8.FullRune(rest), 0
	for _, b := range text {
		switch {
		case b == 0:
			return true
		case b == 0x7f, b > 0x7f && !isUTF8, b < ' ' && !strings.ContainsRune("\n\r\t\f\b", rune(b)):
			odd++
		}
	}
	return odd*10 > len(text)*3
}
