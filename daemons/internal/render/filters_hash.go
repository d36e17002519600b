package render

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"math/big"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/brine/brine/daemons/internal/jinja"
)

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

// uuidNamespace is the one from which Salt derives its version 5 UUIDs.
const uuidNamespace = "\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"

var notBase64 = regexp.MustCompile(`[^A-Za-z0-9+/=]+`)

func digest(h hash.Hash, text string) []byte {
	h.Write([]byte(text))
	return h.Sum(nil)
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func hashFilters() jinja.Funcs {
	hexDigest := func(name string) *jinja.Func {
		return jinja.Def("instr", func(s *jinja.State, a []any) any {
			return hex.EncodeToString(digest(hashes[name](), utf8Text(s, a[0])))
		})
	}
	sign := func(s *jinja.State, a []any) []byte {
		return digest(hmac.New(sha256.New, []byte(utf8Text(s, a[1]))), utf8Text(s, a[0]))
	}
	return jinja.Funcs{
		"md5":          hexDigest("md5"),
		"sha1":         hexDigest("sha1"),
		"sha256":       hexDigest("sha256"),
		"sha512":       hexDigest("sha512"),
		"hmac_compute": jinja.Def("string shared_secret", func(s *jinja.State, a []any) any { return hex.EncodeToString(sign(s, a)) }),
		"hmac": jinja.Def("string shared_secret challenge_hmac", func(s *jinja.State, a []any) any {
			return hmac.Equal(base64.StdEncoding.AppendEncode(nil, sign(s, a)), []byte(utf8Text(s, a[2])))
		}),
		"base64_encode": jinja.Def("instr", func(s *jinja.State, a []any) any {
			return base64.StdEncoding.EncodeToString([]byte(utf8Text(s, a[0])))
		}),
		"base64_decode": jinja.Def("instr", func(s *jinja.State, a []any) any {
			text := notBase64.ReplaceAllString(utf8Text(s, a[0]), "")
			bare := strings.TrimRight(text, "=")
			if len(text) < (len(bare)+3)/4*4 {
				s.Failf("Incorrect padding")
			}
			b, err := base64.RawStdEncoding.DecodeString(bare)
			if s.Check(err); utf8.Valid(b) {
				return string(b)
			}
			return b
		}),
		"uuid": jinja.Def("val", func(s *jinja.State, a []any) any {
			b := digest(sha1.New(), uuidNamespace+utf8Text(s, a[0]))
			b[6], b[8] = b[6]&0x0f|0x50, b[8]&0x3f|0x80
			return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:16])
		}),
		"random_hash rand_str": jinja.Def("size=9999999999 hash_type=None", func(s *jinja.State, a []any) any {
			name, limit := "md5", big.NewInt(int64(s.Int(a[0])))
			if s.Truth(a[1]) {
				name = s.Text(a[1])
			}
			if hashes[name] == nil || limit.Sign() < 0 {
				s.Failf("random_hash needs a size of at least 0 and a known hash_type")
			}
			n, err := rand.Int(rand.Reader, limit.Add(limit, big.NewInt(1)))
			s.Check(err)
			return hex.EncodeToString(digest(hashes[name](), n.String()))
		}),
		"random_str": jinja.Def("size=32", func(s *jinja.State, a []any) any {
			size := max(s.Int(a[0]), 0)
			s.Reserve(size, 3)
			return base64.StdEncoding.EncodeToString(randomBytes(size))[:size]
		}),
	}
}
