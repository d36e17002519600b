package eauth

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os/user"
	"runtime"

	"github.com/msteinert/pam/v2"

	"github.com/brine/brine/core/proc"
)

// PAMProgram is the name under which the master starts its own executable for
// one check. The executable must then call [PAMMain].
const PAMProgram = "brine-pam"

// The exit codes of PAMMain besides 0. Go itself exits with 2 after a panic.
const (
	pamBroken = 1
	pamDenied = 3
)

// groupMark starts each line of PAMMain's that names a group, since PAM modules
// may write to the same output.
const groupMark = "brine-pam group: "

type pamRequest struct {
	Service        string
	ConfigDir      string // empty for the system's
	User, Password string
}

// newPAM checks in a child, since modules block, fork, leak and cannot be
// cancelled. The password goes on standard input, which other users cannot read.
func newPAM(service, configDir string) checker {
	return func(ctx context.Context, user, password string) (account, error) {
		var request bytes.Buffer
		if err := gob.NewEncoder(&request).Encode(pamRequest{service, configDir, user, password}); err != nil {
			return account{}, err
		}
		// This path holds even after an upgrade has replaced the file.
		r, err := proc.Run(ctx, proc.Cmd{Path: "/proc/self/exe", Args: []string{PAMProgram}, Dir: "/", Stdin: request.Bytes(), MaxOutput: 1 << 20})
		switch {
		case err != nil:
			return account{}, fmt.Errorf("asking PAM: %w", err)
		case r.ExitCode == pamDenied:
			return account{}, fmt.Errorf("%w (%.200s)", errDenied, bytes.TrimSpace(r.Stderr))
		case r.ExitCode != 0 || r.Truncated:
			return account{}, fmt.Errorf("asking PAM: exit code %d: %.200s", r.ExitCode, bytes.TrimSpace(r.Stderr))
		}
		var found account
		for line := range bytes.SplitSeq(r.Stdout, []byte("\n")) {
			if group, ok := bytes.CutPrefix(line, []byte(groupMark)); ok {
				found.groups = append(found.groups, string(group))
			}
		}
		return found, nil
	}
}

// PAMMain checks one password and its account, prints the user's groups, and
// returns an exit code. It has no more rights than whoever starts it.
func PAMMain(stdin io.Reader, stdout, stderr io.Writer) int {
	runtime.LockOSThread() // modules keep state by thread
	defer runtime.UnlockOSThread()
	var r pamRequest
	if gob.NewDecoder(stdin).Decode(&r) != nil {
		fmt.Fprintln(stderr, PAMProgram, "is only for salt-master to start")
		return pamBroken
	}
	t, err := r.start()
	if err != nil {
		fmt.Fprintln(stderr, err)
		return pamBroken
	}
	if err = t.Authenticate(pam.Silent | pam.DisallowNullAuthtok); err == nil {
		err = t.AcctMgmt(pam.Silent | pam.DisallowNullAuthtok)
	}
	if err = errors.Join(err, t.End()); err != nil {
		fmt.Fprintln(stderr, err)
		return pamDenied
	}
	for _, group := range systemGroups(r.User) {
		fmt.Fprintf(stdout, "\n%s%s\n", groupMark, group)
	}
	return 0
}

func (r pamRequest) start() (*pam.Transaction, error) {
	answer := pam.ConversationFunc(func(style pam.Style, _ string) (string, error) {
		return map[pam.Style]string{pam.PromptEchoOff: r.Password, pam.PromptEchoOn: r.User}[style], nil
	})
	if r.ConfigDir == "" {
		return pam.Start(r.Service, r.User, answer)
	}
	return pam.StartConfDir(r.Service, r.User, answer, r.ConfigDir)
}

// systemGroups returns none for a user whom PAM knows and the system does not.
func systemGroups(name string) (names []string) {
	u, err := user.Lookup(name)
	if err != nil {
		return nil
	}
	ids, _ := u.GroupIds()
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			names = append(names, group.Name)
		}
	}
	return names
}
