package config

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/brine/brine/framing/value"
)

// Identity says what a daemon calls itself.
type Identity struct {
	ID                   string `salt:"id" doc:"The daemon's name. The default is the first line of etc/salt/minion_id under root_dir, or else the host's name; a master adds _master."`
	AppendDomain         string `salt:"append_domain" doc:"Domain to add to an id that lacks it."`
	MinionIDCaching      bool   `salt:"minion_id_caching" default:"true" doc:"Keep an id that was taken from the host's name in the minion_id file."`
	MinionIDLowercase    bool   `salt:"minion_id_lowercase" default:"false" doc:"Put an id that is taken from the host's name in lower case."`
	MinionIDRemoveDomain any    `salt:"minion_id_remove_domain" default:"false" doc:"Domain to remove from an id that is taken from the host's name, or True for any."`

	idFile  string
	guessed string // the id as taken from the host's name, if it is to be cached
}

// prepare makes text of an id such as "no", as Salt does.
func (*Identity) prepare(l *loader) error {
	if id, ok := l.opts.Get("id").(bool); ok {
		l.opts.Set("id", value.Str(id))
		l.notice(slog.LevelWarn, "id", "is read as %s; put it in quotes to keep it as written", value.Str(id))
	}
	return nil
}

func (i *Identity) finish(l *loader) error {
	switch i.MinionIDRemoveDomain.(type) {
	case bool, string:
	default:
		return l.errorf("minion_id_remove_domain", "%w", mismatch("True, False or a domain", i.MinionIDRemoveDomain))
	}
	i.idFile = filepath.Join(l.common.RootDir, systemDir, "minion_id")
	named, isAddress := i.ID != "", false
	if !named && i.MinionIDCaching {
		i.ID = i.cachedID(l)
	}
	if i.ID == "" {
		i.ID = i.trim(hostID(l))
		isAddress = isIP(i.ID)
		if i.MinionIDCaching && l.role == RoleMinion {
			i.guessed = i.ID
		}
	}
	if !isAddress && !strings.HasSuffix(i.ID, i.AppendDomain) && !strings.HasSuffix(i.ID, ".") {
		i.ID += "." + i.AppendDomain
	}
	if !named && l.role == RoleMaster {
		i.ID += "_master"
	}
	// The id names a key file on the master.
	if i.ID == "." || i.ID == ".." || strings.ContainsAny(i.ID, `/\`) ||
		strings.ContainsFunc(i.ID, unicode.IsControl) || !utf8.ValidString(i.ID) {
		if !named {
			return fmt.Errorf("%.100q, from %s or the host's name, cannot be an id: it must be a file name in UTF-8", i.ID, i.idFile)
		}
		return l.errorf("id", "%.100q cannot be an id: it must be a file name in UTF-8", i.ID)
	}
	l.opts.Set("id", i.ID)
	return nil
}

func (i *Identity) cachedID(l *loader) string {
	src, err := readBounded(i.idFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && l.role == RoleMinion {
		l.notice(slog.LevelWarn, "id", "is taken from the host's name: %v", err)
	}
	line, _, _ := strings.Cut(string(src), "\n")
	if id := strings.TrimSpace(line); id != "localhost" {
		return id
	}
	return ""
}

// trim applies the settings that shape an id taken from the host's name.
func (i *Identity) trim(id string) string {
	if i.MinionIDLowercase {
		id = strings.ToLower(id)
	}
	if i.MinionIDRemoveDomain == true && !isIP(id) {
		id, _, _ = strings.Cut(id, ".")
	} else if domain, ok := i.MinionIDRemoveDomain.(string); ok {
		if cut := len(id) - len(domain) - 1; cut > 0 && strings.EqualFold(id[cut:], "."+domain) {
			id = id[:cut]
		}
	}
	return id
}

// CacheID writes a minion's id to the minion_id file, if it was taken from the
// host's name and is to be cached. The id then outlasts a change of that name.
func (i *Identity) CacheID() error {
	if i.guessed == "" {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(i.idFile), 0o755)
	if err == nil {
		err = os.WriteFile(i.idFile, []byte(i.guessed), 0o644)
	}
	if err != nil {
		return fmt.Errorf("caching the minion's id: %w", err)
	}
	return nil
}
