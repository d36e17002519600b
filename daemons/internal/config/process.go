package config

import (
	"os"
	"os/user"
	"strconv"
)

// Process says how a daemon runs on its host.
type Process struct {
	User                string `salt:"user" doc:"Account that the daemon runs as. The default is the one that starts it."`
	VerifyEnv           bool   `salt:"verify_env" default:"true" doc:"At start-up, give the daemon's folders to its user and close pki_dir to others. Missing folders are made either way."`
	PermissivePKIAccess bool   `salt:"permissive_pki_access" default:"false" doc:"Let a group of the daemon's user own its folders. Autosign files must still be writable by their owner alone."`
}

func (p *Process) finish(l *loader) error {
	if p.User == "" {
		// A container may run under an id that has no name.
		p.User = strconv.Itoa(os.Getuid())
		if u, err := user.LookupId(p.User); err == nil {
			p.User = u.Username
		}
		l.opts.Set("user", p.User)
	}
	return nil
}
