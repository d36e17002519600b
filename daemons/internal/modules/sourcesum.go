package modules

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/web"
)

// SourceSum reads a state's source_hash: TYPE=HEX, bare hex, or the URL or path
// of a file of hashes. In such a file it takes the line for hashName, or else
// for fileName, or else for source, or else the first. Of an o, if given, only
// SkipTLSVerify counts.
func (e *Env) SourceSum(ctx context.Context, sourceHash, source, hashName, fileName, saltenv string, o ...FetchOptions) (hostfile.Sum, error) {
	if !path.IsAbs(sourceHash) && !strings.Contains(sourceHash, "://") {
		return literalSum(sourceHash)
	}
	local, err := e.Fetch(ctx, sourceHash, saltenv, FetchOptions{SkipTLSVerify: len(o) > 0 && o[0].SkipTLSVerify})
	if errors.Is(err, fs.ErrNotExist) {
		return hostfile.Sum{}, module.Failf("Source hash file %s not found", web.Redact(sourceHash))
	} else if err != nil {
		return hostfile.Sum{}, err
	}
	text, err := hostfile.Read(local, hostfile.MaxText)
	if err != nil {
		return hostfile.Sum{}, err
	}
	if sum, ok := ExtractSum(string(text), source, hashName, fileName); ok {
		return sum, nil
	}
	return hostfile.Sum{}, module.Failf("Source hash file %s holds no hash", web.Redact(sourceHash))
}

// hashType returns the kind of hash that digits could be, or "".
func hashType(digits string) string {
	if strings.Trim(digits, "0123456789abcdefABCDEF") != "" {
		return ""
	}
	return map[int]string{32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}[len(digits)]
}

func literalSum(text string) (hostfile.Sum, error) {
	named, digits, typed := strings.Cut(text, "=")
	if !typed {
		digits = text
	}
	named, digits = strings.TrimSpace(named), strings.ToLower(strings.TrimSpace(digits))
	switch kind := hashType(digits); {
	case kind == "":
		return hostfile.Sum{}, module.Failf("Source hash %s format is invalid. It must be a hash, <hash_type>=<hash>, or the path or URL of a file of hashes. "+
			"The hash types and their lengths are md5 (32), sha1 (40), sha224 (56), sha256 (64), sha384 (96) and sha512 (128).", text)
	case typed && named != kind:
		return hostfile.Sum{}, module.Failf("Invalid hash type '%s' for a hash of length %d. Leave the type out, or change it to '%s'", named, len(digits), kind)
	default:
		return hostfile.Sum{Type: kind, Hex: digits}, nil
	}
}

// ExtractSum picks a hash from the text of a file of hashes, as SourceSum does.
func ExtractSum(text, source, hashName, fileName string) (sum hostfile.Sum, found bool) {
	sourcePath := source
	if u, err := url.Parse(source); err == nil {
		sourcePath = u.Host + u.EscapedPath()
	}
	const space, separators = " \t", " \t\\/*"
	wanted := []struct{ first, last, before string }{
		{hashName, hashName, space + "*"},
		{fileName, path.Base(fileName), separators},
		{source, path.Base(sourcePath), separators},
	}
	best := len(wanted)
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		candidate, ok := sumIn(line)
		if ok && !found {
			sum, found = candidate, true
		}
		for rank, w := range wanted[:best] {
			if ok && w.first != "" && lineNames(line, w.first, w.last, w.before) {
				sum, best = candidate, rank
				break
			}
		}
	}
	return sum, found
}

// lineNames reports whether a line starts with the word first, ends with last
// after one of the characters in before, or has last in BSD's brackets.
func lineNames(line, first, last, before string) bool {
	if rest, ok := strings.CutSuffix(line, last); ok && rest != "" {
		return strings.Contains(before, rest[len(rest)-1:])
	}
	return strings.HasPrefix(line, first+" ") || strings.HasPrefix(line, first+"\t") || strings.Contains(line, "("+last+")")
}

func sumIn(line string) (hostfile.Sum, bool) {
	apart := func(r rune) bool { return (r < '0' || r > '9') && (r < 'a' || r > 'z') }
	for word := range strings.FieldsFuncSeq(strings.ToLower(line), apart) {
		if kind := hashType(word); kind != "" {
			return hostfile.Sum{Type: kind, Hex: word}, true
		}
	}
	return hostfile.Sum{}, false
}
