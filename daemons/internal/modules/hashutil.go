package modules

import (
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/module"
)

func hashutilModule() module.Module[*Env] {
	digest := func(algorithm string) module.Function[*Env] {
		return module.Func(algorithm+"_digest", "Return the "+algorithm+" hash of a string, in hexadecimal.",
			func(_ context.Context, _ *Env, a instr) (string, error) {
				return hexDigest(algorithm, strings.NewReader(a.Text))
			})
	}
	return module.New("hashutil",
		digest("md5"), digest("sha256"), digest("sha512"),
		module.Func("digest", "Return the hash of a string, in hexadecimal.", hashutilDigest),
		module.Func("digest_file", "Return the hash of a file, in hexadecimal.", hashutilDigestFile),
		module.Func("base64_b64encode", "Encode a string in base64, on one line.", base64Encode),
		module.Func("base64_encodestring", "Encode a string in base64, in lines of 76 characters.", base64EncodeLines),
		module.Func("base64_encodefile", "Encode a file in base64, in lines of 76 characters.", base64EncodeFile),
		module.Func("base64_b64decode", "Decode base64 to a string, or to bytes if it is not UTF-8.", base64Decode).Alias("base64_decodestring"),
		module.Func("hmac_compute", "Return the HMAC-SHA256 of a string, in hexadecimal.", hmacCompute),
		module.Func("hmac_signature", "Check an HMAC-SHA256 that is given in base64.", hmacSignature),
		module.Func("github_signature", "Check an HMAC that is given as algorithm=hexadecimal.", githubSignature),
	)
}

func hasher(algorithm string) (func() hash.Hash, error) {
	switch algorithm {
	case "md5":
		return md5.New, nil
	case "sha1":
		return sha1.New, nil
	case "sha224":
		return sha256.New224, nil
	case "sha256":
		return sha256.New, nil
	case "sha384":
		return sha512.New384, nil
	case "sha512":
		return sha512.New, nil
	}
	return nil, module.Failf("Hash func '%s' is not supported.", algorithm)
}

func hexDigest(algorithm string, r io.Reader) (string, error) {
	newHash, err := hasher(algorithm)
	if err != nil {
		return "", err
	}
	h := newHash()
	_, err = io.Copy(h, r)
	return hex.EncodeToString(h.Sum(nil)), err
}

type instr struct {
	Text string `salt:"instr,required"`
}

type checksumArg struct {
	Checksum string `salt:"checksum" default:"md5" doc:"md5, sha1, sha224, sha256, sha384 or sha512."`
}

func hashutilDigest(_ context.Context, _ *Env, a struct {
	instr
	checksumArg
}) (string, error) {
	return hexDigest(a.Checksum, strings.NewReader(a.Text))
}

func hashutilDigestFile(ctx context.Context, _ *Env, a struct {
	Path string `salt:"infile,required"`
	checksumArg
}) (string, error) {
	if !isFile(a.Path) {
		return "", module.Failf("File path '%s' not found.", a.Path)
	}
	f, err := os.Open(a.Path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { f.Close() })() // a large file must not outlast its job
	return hexDigest(a.Checksum, f)
}

func base64Encode(_ context.Context, _ *Env, a instr) (string, error) {
	return base64.StdEncoding.EncodeToString([]byte(a.Text)), nil
}

func base64Lines(raw []byte) string {
	var b strings.Builder
	for chunk := range slices.Chunk(raw, base64.StdEncoding.DecodedLen(76)) {
		b.WriteString(base64.StdEncoding.EncodeToString(chunk))
		b.WriteByte('\n')
	}
	return b.String()
}

func base64EncodeLines(_ context.Context, _ *Env, a instr) (string, error) {
	return base64Lines([]byte(a.Text)), nil
}

func base64EncodeFile(_ context.Context, _ *Env, a struct {
	Path string `salt:"fname,required"`
}) (string, error) {
	raw, err := readFile(a.Path)
	return base64Lines(raw), err
}

func base64Decode(_ context.Context, _ *Env, a instr) (any, error) {
	raw, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.Text), ""))
	if utf8.Valid(raw) {
		return string(raw), err
	}
	return raw, err
}

type hmacArgs struct {
	Message string `salt:"string,required"`
	Secret  string `salt:"shared_secret,required"`
}

func (a hmacArgs) sum(newHash func() hash.Hash) []byte {
	mac := hmac.New(newHash, []byte(a.Secret))
	mac.Write([]byte(a.Message))
	return mac.Sum(nil)
}

type challengeArgs struct {
	hmacArgs
	Challenge string `salt:"challenge_hmac,required"`
}

func hmacCompute(_ context.Context, _ *Env, a hmacArgs) (string, error) {
	return hex.EncodeToString(a.sum(sha256.New)), nil
}

func hmacSignature(_ context.Context, _ *Env, a challengeArgs) (bool, error) {
	return hmac.Equal(base64.StdEncoding.AppendEncode(nil, a.sum(sha256.New)), []byte(a.Challenge)), nil
}

func githubSignature(_ context.Context, _ *Env, a challengeArgs) (bool, error) {
	algorithm, challenge, _ := strings.Cut(a.Challenge, "=")
	newHash, err := hasher(algorithm)
	if err != nil {
		return false, err
	}
	return hmac.Equal(hex.AppendEncode(nil, a.sum(newHash)), []byte(challenge)), nil
}
