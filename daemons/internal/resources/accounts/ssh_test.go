package accounts

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/brine/brine/daemons/internal/state"
)

// foreignFolder returns a folder that belongs to another user than the test's,
// or to the test's own if it cannot give one away.
func foreignFolder(m machine) (path string, foreign bool) {
	path = filepath.Join(m.Dir, "home")
	m.check(os.Mkdir(path, 0o755))
	return path, os.Geteuid() == 0 && os.Chown(path, 65534, 65534) == nil
}

func TestAUsersLinksAreNotFollowed(t *testing.T) {
	m := newMachine(t)
	m.Write(m.Dir+"/safe/keys", "host ssh-rsa AAAA\n")
	home, foreign := foreignFolder(m)
	m.check(os.Symlink(m.Dir+"/safe", home+"/folder"))
	m.check(os.Symlink("../safe/keys", home+"/file"))
	m.check(os.Link(m.Dir+"/safe/keys", home+"/hard"))
	m.check(syscall.Mkfifo(home+"/pipe", 0o600))
	m.fails("ssh_auth.present", m.mine("name: BBBB, config: $DIR/home/pipe"), "not a regular file")
	if !foreign { // then every link is the minion's own
		m.Converge("ssh_auth.present", m.mine("name: BBBB, config: $DIR/home/file"))
		return
	}
	for config, want := range map[string]string{"folder/keys": "not followed", "folder/new": "not followed", "file": "not followed", "hard": "hard link"} {
		args := "{user: nobody, config: $DIR/home/" + config
		m.fails("ssh_auth.present", args+", name: BBBB}", want)
		m.fails("ssh_auth.absent", args+", name: AAAA}", want)
		m.fails("ssh_known_hosts.present", args+", name: other, key: BBBB, enc: ssh-rsa}", want)
		m.fails("ssh_known_hosts.absent", args+", name: host}", want)
	}
	m.has("safe/keys", "host ssh-rsa AAAA\n")
}

func TestOwnLinksAreFollowed(t *testing.T) {
	m := newMachine(t)
	m.Write(m.Dir+"/real/keys", "ssh-rsa AAAA a")
	m.check(os.Symlink("real", m.Dir+"/folder"))
	m.check(os.Symlink(m.Dir+"/folder/keys", m.Dir+"/file"))
	m.check(os.Symlink("loop", m.Dir+"/loop"))
	m.Converge("ssh_auth.present", m.mine("name: BBBB b, config: $DIR/file"))
	m.has("real/keys", "ssh-rsa AAAA a\nssh-rsa BBBB b\n")
	m.fails("ssh_auth.present", m.mine("name: BBBB, config: $DIR/loop"), "too many levels")
}

func TestAnAuthorizedKeyIsOneLine(t *testing.T) {
	m := newMachine(t)
	const before = "not a key\nssh-rsa AAAA a\n"
	m.Write(m.Dir+"/keys", before)
	m.fails("ssh_auth.present", m.mine(`config: $DIR/keys, name: BBBB, comment: "b\nssh-rsa CCCC"`), "one line")
	m.fails("ssh_auth.present", m.mine(`config: $DIR/keys, name: BBBB, options: [ssh-rsa CCCC]`), "inside closed quotes")
	m.fails("ssh_auth.manage", m.mine(`config: $DIR/keys, name: all, ssh_keys: [BBBB, "*"]`), "Invalid public ssh key")
	m.has("keys", before)
	const line = `command="ssh-add \"a b\"",no-pty ssh-ed25519 BBBB two  words`
	m.Converge("ssh_auth.manage", m.mine("config: $DIR/keys, name: all, ssh_keys: ['"+line+"']"))
	m.has("keys", "not a key\n"+line+"\n")
}

func TestKnownHostsAreHashedAndPinned(t *testing.T) {
	m := newMachine(t)
	const kept = "@revoked a.example ssh-rsa DDDD\n*.other,!a.other ssh-rsa EEEE\n"
	m.Write(m.Dir+"/hosts", kept)
	m.Converge("ssh_known_hosts.present", "{name: A.example, key: AAAA, enc: ssh-rsa, config: $DIR/hosts}")
	if added := strings.TrimPrefix(m.read("hosts"), kept); !strings.HasPrefix(added, hashedHost) {
		t.Errorf("added %q", added)
	}
	if r := m.Test("ssh_known_hosts.absent", "{name: a.other, config: $DIR/hosts}"); r.Outcome != state.Succeeded {
		t.Errorf("a negated pattern matched: %s", r.Comment)
	}
	m.Converge("ssh_known_hosts.absent", "{name: a.example, config: $DIR/hosts}")
	m.has("hosts", kept)

	m.program("ssh-keyscan", "echo b.example ssh-rsa AAAA; echo b.example ssh-ed25519 BBBB")
	sum, err := fingerprint("BBBB", "md5")
	m.check(err)
	m.Converge("ssh_known_hosts.present", "{name: b.example, config: $DIR/hosts, fingerprint_hash_type: md5, fingerprint: '"+sum+"'}")
	m.has("hosts", kept+"b.example ssh-ed25519 BBBB\n")
	m.fails("ssh_known_hosts.present", "{name: -f/etc/hosts, config: $DIR/hosts}", "one plain word")
}

func TestOnlyAnEmptyListRemovesEveryKey(t *testing.T) {
	m := newMachine(t)
	m.Write(m.Dir+"/keys", "ssh-rsa AAAA a\n")
	m.fails("ssh_auth.manage", m.mine("config: $DIR/keys, name: all, ssh_keys: null"), "must be a list")
	m.has("keys", "ssh-rsa AAAA a\n")
	m.Converge("ssh_auth.manage", m.mine("config: $DIR/keys, name: all, ssh_keys: []"))
	m.has("keys", "")
}

func TestKnownHostsSettle(t *testing.T) {
	m := newMachine(t)
	for _, hash := range []string{"true", "false"} {
		m.Converge("ssh_known_hosts.present", `{name: "a.example,192.0.2.1", key: "AAAA\n", enc: ssh-rsa, config: $DIR/`+hash+", hash_known_hosts: "+hash+"}")
	}
	m.has("false", "a.example,192.0.2.1 ssh-rsa AAAA\n")
}

func TestAKeyIsRemovedWhateverGoesWithIt(t *testing.T) {
	m := newMachine(t)
	m.Write(m.Dir+"/keys", "ssh-rsa AAAA a\n")
	m.Converge("ssh_auth.absent", m.mine(`config: $DIR/keys, name: AAAA, enc: unknown, comment: "a\nb", options: [a b]`))
	m.has("keys", "")
}
