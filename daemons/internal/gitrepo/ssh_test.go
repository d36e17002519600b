//go:build conformance

package gitrepo

import (
	"net"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/brine/brine/daemons/internal/gitrepo/gittest"
)

// startSSHD runs sshd for each connection to a loopback port, on the keys in dir.
func startSSHD(t *testing.T, dir string) (port string) {
	gittest.Write(t, dir, "sshd_config", "HostKey "+dir+"/host\nAuthorizedKeysFile "+dir+"/authorized\n"+
		"StrictModes no\nUsePAM no\nPermitRootLogin yes\nPermitUserRC no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n")
	command := []string{"/usr/sbin/sshd", "-i", "-E", dir + "/sshd.log", "-f", dir + "/sshd_config"}
	if os.Geteuid() == 0 { // as root it needs /run/sshd, which is made where the host cannot see it
		command = append([]string{"unshare", "--mount", "sh", "-c", `mount -t tmpfs -o mode=755 tmpfs /run && mkdir /run/sshd && exec "$@"`, "sh"}, command...)
	}
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			socket, cmd := must(conn.File()), exec.Command(command[0], command[1:]...)
			cmd.Stdin, cmd.Stdout = socket, socket
			var complaint strings.Builder
			cmd.Stderr = &complaint
			if err := cmd.Run(); complaint.Len() > 0 {
				t.Logf("sshd: %v: %s", err, &complaint)
			}
			socket.Close()
			conn.Close()
		}
	})
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
		if said, _ := os.ReadFile(dir + "/sshd.log"); t.Failed() {
			t.Logf("sshd's log:\n%s", said)
		}
	})
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func TestSSH(t *testing.T) {
	o, dir := gittest.New(t, "f", "one"), t.TempDir()
	keygen := func(name, passphrase string) string {
		must(exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", dir+"/"+name).Output())
		return string(must(os.ReadFile(dir + "/" + name + ".pub")))
	}
	const passphrase = `hunter2 $(x) '"\`
	hostKey := keygen("host", "")
	keygen("stranger", "")
	gittest.Write(t, dir, "authorized", keygen("plain key; $x", "")+keygen("locked", passphrase), "known_hosts", "",
		"ssh_config", "UserKnownHostsFile "+dir+"/known_hosts\nGlobalKnownHostsFile /dev/null\nIdentityAgent none\n")
	port := startSSHD(t, dir)
	t.Setenv("GIT_SSH_COMMAND", "ssh -F "+dir+"/ssh_config")
	commands := spy(t)
	fetch := func(key, passphrase string) error {
		r := open(t.TempDir(), "ssh://"+must(user.Current()).Username+"@127.0.0.1:"+port+o.Dir, "privkey", dir+"/"+key, "passphrase", passphrase)
		_, err := r.Update(t.Context())
		if err == nil {
			wantContent(t, r, "master", "f", "one")
		}
		return err
	}
	wantError(t, fetch("plain key; $x", ""), "Host key verification failed")
	wantError(t, fetch("locked", passphrase), "Host key verification failed")
	gittest.Write(t, dir, "known_hosts", "[127.0.0.1]:"+port+" "+hostKey)
	for key, passphrase := range map[string]string{"plain key; $x": "", "locked": passphrase} {
		if err := fetch(key, passphrase); err != nil {
			t.Errorf("%s: %v", key, err)
		}
	}
	wantError(t, fetch("locked", "hunter2-old"), "Permission denied")
	wantError(t, fetch("locked", ""), "Permission denied")
	wantError(t, fetch("stranger", ""), "Permission denied")
	wantError(t, fetch("missing", ""), "privkey")
	if strings.Contains(commands(), "hunter2") {
		t.Errorf("the command lines were:\n%s", commands())
	}
}
