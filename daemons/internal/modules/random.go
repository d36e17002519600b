package modules

import (
	"context"
	"crypto/rand"
	"math"
	"math/big"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/render"
)

const maxRandomLength = 1 << 20

func randomModule() module.Module[*Env] {
	return module.New("random",
		module.Func("get_str", "Return a random string that is fit for a password.", randomGetStr),
		module.Func("hash", "Return the hash of a string, in hexadecimal.", randomHash),
		module.Func("rand_int", "Return a number from start to end.", randomRandInt),
		module.Func("seed", "Return a number from zero to below range, which is always the same for this minion.", randomSeed),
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

type randIntArgs struct {
	Start int `salt:"start" default:"1"`
	End   int `salt:"end" default:"10"`
	Seed  any `salt:"seed" doc:"A text. The same one gives the same number, as it does in Salt."`
}

func randomRandInt(_ context.Context, _ *Env, a randIntArgs) (int, error) {
	span := a.End - a.Start
	if a.End < a.Start || span < 0 || span >= math.MaxInt32 {
		return 0, module.Invalidf("The range must hold from 1 to %d numbers", math.MaxInt32)
	}
	if a.Seed == nil {
		return a.Start + int(randomUpTo(int64(span))), nil
	}
	seed, ok := a.Seed.(string)
	if !ok || len(seed) > render.MaxSeed {
		return 0, module.Invalidf("A seed must be a text of at most %d bytes", render.MaxSeed)
	}
	return a.Start + render.SeededBelow(seed, span+1), nil
}

func randomSeed(ctx context.Context, env *Env, a struct {
	Range int `salt:"range" default:"10"`
	Hash  any `salt:"hash" doc:"A text to use in place of the minion's id."`
}) (int, error) {
	if a.Hash == nil {
		a.Hash = env.grainOr(ctx, "id", "", "")
	}
	return randomRandInt(ctx, env, randIntArgs{End: a.Range - 1, Seed: a.Hash})
}
