package modules

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/brine/brine/core/proc"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// loginTimeout bounds the login shell that tells a user's environment.
const loginTimeout = 10 * time.Second

var localeVariables = []string{
	"LC_CTYPE", "LC_NUMERIC", "LC_TIME", "LC_COLLATE", "LC_MONETARY", "LC_MESSAGES", "LC_PAPER",
	"LC_NAME", "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION", "LANGUAGE",
}

// environment is a set of variables for a child.
type environment map[string]string

// Coerce implements module.Coercer.
func (e *environment) Coerce(v any) error {
	if !value.Truthy(v) {
		return nil
	}
	items, isList := value.Items(v)
	if !isList {
		items = []any{v}
	}
	*e = environment{}
	for _, item := range items {
		vars, ok := item.(*value.Map)
		if !ok {
			return fmt.Errorf("must be a dictionary or a list of them, not %s", value.TypeName(item))
		}
		for key, val := range vars.All() {
			name := value.Str(key)
			if name == "" || strings.Contains(name, "=") {
				return fmt.Errorf("cannot set a variable named %q", name)
			}
			if val == nil {
				val = ""
			}
			(*e)[name] = value.Str(val)
		}
	}
	return nil
}

func parseEnviron(entries []string) environment {
	vars := environment{}
	for _, entry := range entries {
		if name, val, ok := strings.Cut(entry, "="); ok {
			vars[name] = val
		}
	}
	return vars
}

// childEnviron layers the daemon's variables, the C locale, the user's login
// variables and the caller's, in that order. The result is never nil.
func childEnviron(ctx context.Context, env *Env, o CommandOptions, who account) []string {
	vars := environment{}
	if !o.CleanEnv {
		vars = env.Environ()
		delete(vars, "NOTIFY_SOCKET") // or the child could speak for the daemon's unit
	}
	if o.ResetLocale {
		for _, name := range localeVariables {
			vars[name] = "C"
		}
	}
	if who.user != nil {
		vars["LOGNAME"] = who.user.Username
		maps.Copy(vars, loginEnviron(ctx, env, who, o.Shell))
	}
	maps.Copy(vars, o.Env)
	if who.user != nil {
		vars["USER"], vars["HOME"] = who.user.Username, who.user.HomeDir
	}
	if o.PrependPath != "" {
		vars["PATH"] = strings.TrimSuffix(o.PrependPath+":"+vars["PATH"], ":")
	}
	entries := make([]string, 0, len(vars))
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		entries = append(entries, name+"="+vars[name])
	}
	return entries
}

// loginEnviron returns what PAM and the profile scripts set for the user.
func loginEnviron(ctx context.Context, env *Env, who account, shell string) environment {
	if os.Geteuid() != 0 {
		return nil // su would ask for a password, and the user can only be our own
	}
	marker := rand.Text() // parts the variables from whatever the scripts print
	res, err := proc.Run(ctx, proc.Cmd{
		Args: []string{"su", "-s", shell, "-c", "printf " + marker + "; exec env -0", "-", who.user.Username},
		Dir:  "/", Timeout: loginTimeout, MaxOutput: 1 << 20,
	})
	_, listing, found := strings.Cut(string(res.Stdout), marker)
	if err != nil || !found {
		env.Log.Error("Environment could not be retrieved", "user", who.user.Username, "error", err, "stderr", string(res.Stderr))
		return nil
	}
	return parseEnviron(strings.Split(listing, "\x00"))
}

// account is who a command runs as. The zero value is the daemon itself.
type account struct {
	user       *user.User // only if runas was given
	credential *proc.Credential
}

func lookupAccount(runas, group string) (account, error) {
	var who account
	if runas == "" && group == "" {
		return who, nil
	}
	ids := []string{strconv.Itoa(os.Geteuid()), strconv.Itoa(os.Getegid())}
	if runas != "" {
		u, err := user.Lookup(runas)
		if err != nil {
			return who, module.Failf("User '%s' is not available", runas)
		}
		groups, err := u.GroupIds()
		if err != nil {
			return who, fmt.Errorf("listing the groups of %s: %w", runas, err)
		}
		who.user, ids = u, append([]string{u.Uid, u.Gid}, groups...)
	}
	if group != "" {
		g, err := user.LookupGroup(group)
		if err != nil {
			return who, module.Failf("Group '%s' is not available", group)
		}
		ids[1] = g.Gid
	}
	numbers := make([]uint32, len(ids))
	for i, id := range ids {
		n, err := strconv.ParseUint(id, 10, 32)
		if err != nil {
			return who, fmt.Errorf("reading a user or group id: %w", err)
		}
		numbers[i] = uint32(n)
	}
	who.credential = &proc.Credential{UID: numbers[0], GID: numbers[1], Groups: numbers[2:]}
	return who, nil
}

// workingFolder checks cwd, which by default is the user's home or else /.
func workingFolder(cwd string, who account) (string, error) {
	if cwd == "" {
		home := expandHome("~")
		if who.user != nil {
			home = who.user.HomeDir
		}
		if filepath.IsAbs(home) && isDir(home) && sys.Access(home, sys.R_OK) == nil {
			return home, nil
		}
		return "/", nil
	}
	if !filepath.IsAbs(cwd) || !isDir(cwd) {
		return "", module.Failf("Specified cwd '%s' either not absolute or does not exist", cwd)
	}
	return cwd, nil
}
