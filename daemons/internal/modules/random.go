package modules

import (
	"context"
	"crypto/rand"
	"math/big"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
)

const maxRandomLength = 1 << 20

func randomModule() module.Module[*Env] {
	return module.New("random",
		module.Func("get_str", "Return a random string that is fit for a password.", randomGetStr),
		module.Func("hash", "Return the hash of a string, in hexadecimal.", randomHash),
	)
}

// randomUpTo returns an unpredictable number from 0 to limit, which is not negative.
func randomUpTo(limit int64) int64 {
	bound := big.NewInt(limit)
	n, _ := rand.Int(rand.Reader, bound.Add(bound, big.NewInt(1))) // rand.Reader never fails
	return n.Int64()
}

func randomGetStr(_ context.Context, _ *Env, a struct {
	Length      int    `salt:"length" default:"20"`
	Chars       string `salt:"chars" doc:"The characters to choose from, in place of the classes."`
	Lowercase   bool   `salt:"lowercase" default:"true"`
	Uppercase   bool   `salt:"uppercase" default:"true"`
	Digits      bool   `salt:"digits" default:"true"`
	Punctuation bool   `salt:"punctuation" default:"true"`
	Whitespace  bool   `salt:"whitespace" default:"false"`
	Printable   bool   `salt:"printable" default:"false" doc:"Use every class."`
}) (string, error) {
	if a.Printable || a.Chars == "" {
		a.Chars = ""
		for chars, wanted := range map[string]bool{
			"abcdefghijklmnopqrstuvwxyz": a.Lowercase, "ABCDEFGHIJKLMNOPQRSTUVWXYZ": a.Uppercase, "0123456789": a.Digits,
			"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~": a.Punctuation, " \t\n\r\v\f": a.Whitespace,
		} {
			if wanted || a.Printable {
				a.Chars += chars
			}
		}
	}
	alphabet := []rune(a.Chars)
	if len(alphabet) == 0 || a.Length < 0 || a.Length > maxRandomLength {
		return "", module.Invalidf("A random string needs characters to choose from, and a length from 0 to %d", maxRandomLength)
	}
	chosen := make([]rune, a.Length)
	for i := range chosen {
		chosen[i] = alphabet[randomUpTo(int64(len(alphabet)-1))]
	}
	return string(chosen), nil
}

func randomHash(_ context.Context, _ *Env, a struct {
	Value     string `salt:"value,required"`
	Algorithm string `salt:"algorithm" default:"sha512" doc:"md5, sha1, sha224, sha256, sha384 or sha512."`
}) (string, error) {
	return hexDigest(a.Algorithm, strings.NewReader(a.Value))
}
