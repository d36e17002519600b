package postgres

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/framing/value"
)

const (
	scramPrefix = "SCRAM-SHA-256$"
	scramRounds = 4096
	// maxScramRounds bounds the work that a role can cause by storing its own verifier.
	maxScramRounds = 1 << 20
)

// verifier returns what the server should store for a role's password, which is
// the stored one if that will do. method is the argument encrypted.
func verifier(role, password, stored string, method any) (string, error) {
	if method != nil && method != true && method != "md5" && method != "scram-sha-256" {
		return "", module.Invalidf("encrypted must be md5 or scram-sha-256, not %s", value.Repr(method))
	}
	if hash, ok := strings.CutPrefix(password, "md5"); ok && len(hash) == 32 && strings.Trim(hash, "0123456789abcdef") == "" ||
		strings.HasPrefix(password, scramPrefix) {
		return password, nil
	}
	if (method == nil || method == "scram-sha-256") && scramMatches(password, stored) {
		return stored, nil
	}
	if method == "scram-sha-256" {
		return scram(password, []byte(rand.Text()), scramRounds)
	}
	return fmt.Sprintf("md5%x", md5.Sum([]byte(password+role))), nil
}

func scramMatches(password, stored string) bool {
	parts := strings.FieldsFunc(stored, func(r rune) bool { return r == '$' || r == ':' })
	if len(parts) != 5 {
		return false
	}
	// If either is malformed, the result differs from stored.
	rounds, _ := strconv.Atoi(parts[1])
	salt, _ := base64.StdEncoding.DecodeString(parts[2])
	got, err := scram(password, salt, min(rounds, maxScramRounds))
	return err == nil && got == stored
}

// scram returns the verifier of RFC 5803. It refuses the characters for which
// SASLprep is more than NFKC, rather than store what no client would match.
func scram(password string, salt []byte, rounds int) (string, error) {
	if password = norm.NFKC.String(password); strings.ContainsFunc(password, func(r rune) bool {
		return r > unicode.MaxASCII && unicode.In(r, unicode.C, unicode.Z, unicode.Variation_Selector)
	}) {
		return "", module.Invalidf("The password holds an invisible character; give its SCRAM-SHA-256 verifier instead")
	}
	key, err := pbkdf2.Key(sha256.New, password, salt, rounds, sha256.Size)
	derive := func(label string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(label))
		return mac.Sum(nil)
	}
	client, text := sha256.Sum256(derive("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s%d:%s$%s:%s", scramPrefix, rounds, text(salt), text(client[:]), text(derive("Server Key"))), err
}
