package accounts

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/resources/accounts/passwd"
	"github.com/brine/brine/framing/value"
)

func TestLookups(t *testing.T) {
	m := newMachine(t)
	m.Write(m.Dir+"/etc/passwd", "ann:x:7:8:Ann,1,,,a,b:/home/ann:/bin/sh\nbroken\n")
	m.Write(m.Dir+"/etc/group", "own:x:8:\ncrew:x:9:ann,bob\ntwin:x:9:\nother:x:10:bob\n")
	m.Write(m.Dir+"/etc/shadow", "ann:!:19000:0::7:::\n")
	for _, c := range [][3]string{
		{"user.info", "{name: ann, root: $DIR}", "{'gid': 8, 'groups': ['crew', 'own', 'twin'], 'home': '/home/ann', 'name': 'ann', 'passwd': 'x', " +
			"'shell': '/bin/sh', 'uid': 7, 'fullname': 'Ann', 'roomnumber': '1', 'workphone': '', 'homephone': '', 'other': 'a,b'}"},
		{"user.info", `{name: "root\0"}`, "{}"},
		{"user.info", "{name: no-such-user}", "{}"},
		{"user.list_users", "{root: $DIR}", "['ann']"},
		{"user.primary_group", "{name: root}", "'root'"},
		{"group.info", "{name: crew, root: $DIR}", "{'name': 'crew', 'passwd': 'x', 'gid': 9, 'members': ['ann', 'bob']}"},
		{"shadow.info", "{name: ann, root: $DIR}", "{'name': 'ann', 'passwd': '!', 'lstchg': 19000, 'min': 0, 'max': -1, 'warn': 7, 'inact': -1, 'expire': -1}"},
		{"shadow.gen_password", "{password: Hello world!, crypt_salt: saltstring, algorithm: sha256}", "'$5$saltstring$5B8vYYiY.CVt1RlTTf8KbXBH3hsxY/GNooZaBBGWEc5'"},
	} {
		if got, err := m.Call(c[0], c[1]); err != nil || value.Repr(got) != c[2] {
			t.Errorf("%s %s returned %s (%v), want %s", c[0], c[1], value.Repr(got), err, c[2])
		}
	}
}

func TestAPasswordHashIsNeverShown(t *testing.T) {
	m := newMachine(t)
	var log bytes.Buffer
	m.Env.Log = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.Level(-100)}))
	args := "{name: " + m.me + ", createhome: false, password: $6$secret}"
	shown := m.Test("user.present", args).Fields(nil).String() + m.Apply("user.present", args).Fields(nil).String()
	m.has("input", m.me+":$6$secret\n")
	m.has("calls", "chpasswd --encrypted\n")
	if !strings.Contains(shown, "could not be changed") || strings.Contains(shown+log.String(), "secret") {
		t.Errorf("results: %s\nlog: %s", shown, &log)
	}
}

func TestAccountFieldsStayFields(t *testing.T) {
	m := newMachine(t)
	m.fails("user.present", "{name: --system}", "not a valid name")
	m.fails("user.present", `{name: ann, password: "x\nroot:y"}`, "line break")
	m.fails("user.present", "{name: ann, fullname: 'a:b'}", "colon")
	m.fails("group.present", "{name: crew, members: ['ann,root']}", "not a valid name")
	m.has("calls", "")
	_, err := m.Call("user.add", "{name: ann, fullname: --root=/srv, local: true, usergroup: false}")
	m.check(err)
	m.has("calls", "luseradd -n ann\nusermod --comment=--root=/srv ann\n")
}

func TestALockedPasswordSettles(t *testing.T) {
	for _, c := range []struct {
		have, want string
		lock       module.Opt[bool]
		drift      string
	}{
		{"!a", "a", module.Some(true), "{}"},
		{"a", "a", module.Some(true), "{'password_lock': True}"},
		{"!a", "b", module.Some(true), "{'passwd': 'XXX-REDACTED-XXX', 'password_lock': True}"},
		{"!a", "", module.Some(false), "{'password_lock': False}"},
		{"!a", "a", module.Opt[bool]{}, "{'passwd': 'XXX-REDACTED-XXX'}"},
	} {
		w, drift := wantedUser{userPresentArgs: userPresentArgs{Password: c.want, PasswordLock: c.lock, EnforcePassword: true}}, value.NewMap()
		if w.shadowDrift(drift, &passwd.Shadow{Hash: c.have}); drift.String() != c.drift {
			t.Errorf("%+v: got %s", c, drift)
		}
	}
}

func TestFalseLeavesAnAccountAlone(t *testing.T) {
	m := newMachine(t)
	const unset = "password: false, shell: false, home: false, uid: false, gid: false, maxdays: false, createhome: false"
	if r := m.Apply("user.present", "{name: nobody, "+unset+"}"); !strings.Contains(r.Comment, "up to date") {
		t.Error(r.Comment)
	}
	m.Apply("group.present", "{name: no-such-group, gid: false}")
	m.has("calls", "groupadd no-such-group\n")
}
