package eauth

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tg123/go-htpasswd"

	"github.com/brine/brine/core/crypt"
	"github.com/brine/brine/framing/value"
)

// passwordFile is read at each login, so that changes to it count at once.
type passwordFile struct {
	path, separator      string
	userField, hashField int    // from 0
	realm                string // unless empty, the second field must hold it
	comments             bool   // a line that starts with # is one
	matches              func(stored, user, password string) (bool, error)
}

func newFile(table *value.Map) (checker, error) {
	err := checkOptions(table, "filename", "filetype", "hashtype", "field_separator", "username_field", "password_field", "realm")
	if err != nil {
		return nil, err
	}
	f := &passwordFile{path: option(table, "filename", ""), separator: ":", hashField: 1, comments: true}
	switch kind := option(table, "filetype", "text"); {
	case f.path == "":
		err = errors.New("^filename is not set")
	case kind == "text":
		err = f.readText(table)
	case kind == "htpasswd":
		f.matches = matchesHtpasswd
	case kind == "htdigest":
		if f.realm, f.hashField = option(table, "realm", ""), 2; f.realm == "" {
			return nil, errors.New("htdigest needs ^realm")
		}
		err = f.useDigest("md5", func(user, password string) string { return user + ":" + f.realm + ":" + password })
	default:
		err = fmt.Errorf("^filetype must be text, htpasswd or htdigest, not %q", kind)
	}
	return f.check, err
}

// readText takes the options of a text file.
func (f *passwordFile) readText(table *value.Map) error {
	user, _ := strconv.Atoi(option(table, "username_field", "1"))
	hash, _ := strconv.Atoi(option(table, "password_field", "2"))
	f.separator, f.userField, f.hashField, f.comments = option(table, "field_separator", ":"), user-1, hash-1, false
	if user < 1 || hash < 1 || user == hash || f.separator == "" {
		return errors.New("^username_field and ^password_field must be different numbers from 1, and ^field_separator not empty")
	}
	if kind := option(table, "hashtype", "plaintext"); kind != "plaintext" {
		return f.useDigest(kind, func(_, password string) string { return password })
	}
	f.matches = func(stored, _, password string) (bool, error) { return sameSecret(stored, password), nil }
	return nil
}

func (f *passwordFile) useDigest(kind string, input func(user, password string) string) error {
	digest, err := crypt.Hash(kind)
	if err != nil {
		return fmt.Errorf("^hashtype: %w", err)
	}
	f.matches = func(stored, user, password string) (bool, error) {
		h := digest.New()
		h.Write([]byte(input(user, password)))
		return sameSecret(strings.ToLower(stored), fmt.Sprintf("%x", h.Sum(nil))), nil
	}
	return nil
}

// matchesHtpasswd takes no entry for plain text, since a hash of an unknown kind
// would then be its own password.
func matchesHtpasswd(stored, _, password string) (bool, error) {
	for _, parse := range []htpasswd.PasswdParser{htpasswd.AcceptBcrypt, htpasswd.AcceptMd5, htpasswd.AcceptCryptSha, htpasswd.AcceptSha, htpasswd.AcceptSsha} {
		// The parser's error is dropped because it quotes the hash.
		if hash, err := parse(stored); err == nil && hash != nil {
			return hash.MatchesPassword(password), nil
		}
	}
	return false, errors.New("the user's entry is not a bcrypt, MD5 or SHA hash; set the password again with htpasswd -B")
}

func (f *passwordFile) check(_ context.Context, user, password string) (account, error) {
	file, err := os.Open(f.path)
	if err != nil {
		return account{}, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		line := strings.TrimSpace(lines.Text())
		fields := strings.Split(line, f.separator)
		if len(fields) <= max(f.userField, f.hashField) || fields[f.userField] != user ||
			f.realm != "" && fields[1] != f.realm || f.comments && line[0] == '#' {
			continue
		}
		ok, err := f.matches(fields[f.hashField], user, password)
		if err == nil && !ok {
			err = errDenied
		}
		return account{}, err
	}
	if err := lines.Err(); err != nil {
		return account{}, fmt.Errorf("reading %s: %w", f.path, err)
	}
	return account{}, errDenied
}
