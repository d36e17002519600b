package modules

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// Script is a program to fetch and run.
type Script struct {
	Source string `salt:"source,required" doc:"The script: a salt://, http:// or https:// URL, or a path."`
	Args   any    `salt:"args" doc:"Its arguments: a list, or a string to split as a shell would."`
	CommandOptions
	Context *value.Map `salt:"context" doc:"Variables for the template, as are other keyword arguments."`
	Vars    *value.Map `salt:"kwargs,kwargs"`
}

func cmdScript(ctx context.Context, env *Env, s Script) (*value.Map, error) {
	if s.Template.Value == "" && s.Vars.Len() > 0 {
		return nil, module.Invalidf("The keyword arguments %s are of no use without a template", value.Repr(value.Of(s.Vars.Keys())))
	}
	return env.RunScript(ctx, s)
}

func cmdScriptRetcode(ctx context.Context, env *Env, s Script) (any, error) {
	res, err := cmdScript(ctx, env, s)
	return res.Get("retcode"), err
}

// RunScript runs a copy of a script, and returns what cmd.run_all would. If there
// is no such script, the result has cache_error.
func (e *Env) RunScript(ctx context.Context, s Script) (*value.Map, error) {
	var args commandLine
	err := args.Coerce(s.Args)
	if err == nil && args.words == nil {
		args.words, err = SplitWords(args.text)
	}
	if err != nil {
		return nil, module.Invalidf("Invalid args: %w", err)
	}
	local, err := e.Fetch(ctx, s.Source, s.saltenv(e), FetchOptions{})
	if errors.Is(err, fs.ErrNotExist) {
		module.SetRetcode(ctx, 1)
		missing := cmdResult{retcode: 1}.fields()
		missing.Set("cache_error", true)
		return missing, nil
	} else if err != nil {
		return nil, err
	}
	path, err := e.installScript(ctx, s, local)
	if err != nil {
		return nil, err
	}
	line := s.commandLine(path, args.words)
	s.Template = module.Opt[string]{}
	res, err := runCommand(ctx, e, cmdArgs{line, s.CommandOptions}, false)
	if !res.background {
		_ = os.Remove(path) // it may have removed itself
	}
	return res.fields(), err
}

// commandLine returns the command that runs the copy at path, and settles PythonShell.
func (s *Script) commandLine(path string, args []string) commandLine {
	words := append([]string{path}, args...)
	if s.Bg {
		words = append([]string{"/bin/sh", "-c", `"$0" "$@"; rm -f -- "$0"`}, words...)
	} else if len(args) == 0 { // a shell also runs a script that has no #! line
		return commandLine{text: "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"}
	}
	s.PythonShell = module.Some(false)
	return commandLine{words: words}
}

// installScript makes a copy of the file local that only its user can read.
func (e *Env) installScript(ctx context.Context, s Script, local string) (string, error) {
	if s.Runas == "" {
		s.Runas = runasOf(ctx)
	}
	who, err := lookupAccount(s.Runas, "")
	if err != nil {
		return "", err
	}
	uid := os.Geteuid()
	if who.credential != nil {
		uid = int(who.credential.UID)
	}
	content, err := e.scriptContent(ctx, s, local)
	if err != nil {
		return "", err
	}
	defer content.Close()
	dir := ""
	if !s.Bg && guarded(s.Cwd, uid) {
		dir = s.Cwd // where Salt puts it, which a script may find by its own path
	}
	f, err := os.CreateTemp(dir, "brine-script-*"+strings.ReplaceAll(filepath.Ext(local), "*", ""))
	if err != nil {
		return "", err
	}
	if err := writeProgram(ctx, f, content, uid); err != nil {
		return "", errors.Join(err, os.Remove(f.Name()))
	}
	return f.Name(), nil
}

func (e *Env) scriptContent(ctx context.Context, s Script, local string) (io.ReadCloser, error) {
	if s.Template.Value == "" {
		return hostfile.Open(local)
	}
	source, err := hostfile.Read(local, hostfile.MaxText)
	if err != nil {
		return nil, err
	}
	vars := s.Vars.Copy()
	vars.Update(s.Context)
	text, err := e.renderText(ctx, s.Template.Value, s.saltenv(e), local, source, vars)
	return io.NopCloser(strings.NewReader(text)), err
}

// guarded reports whether none but root and uid could swap a file in dir for
// another: by way of dir itself, a folder above it or a link.
func guarded(dir string, uid int) bool {
	if !filepath.IsAbs(dir) || dir != filepath.Clean(dir) {
		return false
	}
	for ; ; dir = filepath.Dir(dir) {
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() {
			return false
		}
		owner := int(sys.StatOf(info).Uid)
		if owner != 0 && owner != uid || info.Mode()&0o022 != 0 && info.Mode()&fs.ModeSticky == 0 {
			return false
		}
		if dir == "/" {
			return true
		}
	}
}

// writeProgram fills and closes f, and returns once it can be executed. A child
// that another job forks holds f open until its own exec, and meanwhile the file
// is "busy". The lock ends with the last such copy of the descriptor.
func writeProgram(ctx context.Context, f *os.File, content io.Reader, uid int) error {
	reader, err := hostfile.Open(f.Name())
	if err != nil {
		return errors.Join(err, f.Close())
	}
	defer reader.Close()
	locked := sys.Flock(int(f.Fd()), sys.LOCK_EX|sys.LOCK_NB) == nil
	if err := errors.Join(hostfile.Copy(ctx, f, content), f.Chmod(0o500), f.Chown(uid, -1), f.Close()); err != nil {
		return fmt.Errorf("copying the script: %w", err)
	}
	for tries := 0; locked && tries < 1000 && sys.Flock(int(reader.Fd()), sys.LOCK_SH|sys.LOCK_NB) != nil; tries++ {
		time.Sleep(time.Millisecond)
	}
	return nil
}
