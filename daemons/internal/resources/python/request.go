package python

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/brine/brine/daemons/internal/fileclient"
	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/web"
)

// maxRequirementFiles bounds the salt:// files of one command, with those that they include.
const maxRequirementFiles = 100

// request is what pip is to install or remove.
type request struct {
	packages, editable []string
	files              []string // of requirements
	saltenv            string
}

// private is the files that one command needs and no other user may read, by relative path.
type private map[string][]byte

var includeLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^[ \t]*(?:-[rc]|--requirement|--constraint)[ \t=]*([^\s/$][^\s:]*)(?:\s|$)`)
})

// fetch adds a file of the file server, and those that it includes.
func (files private) fetch(ctx context.Context, env *modules.Env, ref fileclient.Ref) (name string, err error) {
	name = path.Join("salt", path.Clean("/"+ref.Saltenv), path.Clean("/"+ref.Path))
	if _, seen := files[name]; seen {
		return name, nil
	}
	if len(files) == maxRequirementFiles || env.Files == nil {
		return "", module.Failf("Unable to get salt://%s: there is no file server, or over %d files are included", ref.Path, maxRequirementFiles)
	}
	if files[name], err = env.Files.Read(ctx, ref); errors.Is(err, fs.ErrNotExist) {
		return "", module.Failf("pip requirements file 'salt://%s' not found", ref.Path)
	} else if err != nil {
		return "", err
	}
	for _, m := range includeLine().FindAllSubmatch(files[name], -1) {
		if _, err := files.fetch(ctx, env, fileclient.Ref{Saltenv: ref.Saltenv, Path: path.Join(path.Dir(ref.Path), string(m[1]))}); err != nil {
			return "", err
		}
	}
	return name, nil
}

// write puts the files in a new folder, and then gives that to the user.
func (files private) write(dir, user string) error {
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, content, 0o600)); err != nil {
			return err
		}
	}
	uid, known := hostfile.UID(user)
	if user == "" || !known {
		return nil
	}
	var paths []string
	err := filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		paths = append(paths, name)
		return err
	})
	for _, name := range slices.Backward(paths) { // the user can enter only after the last
		err = errors.Join(err, os.Lchown(name, uid, -1))
	}
	return err
}

// gather returns the request's arguments, and the private files with those of them that pip is given.
func (r request) gather(ctx context.Context, env *modules.Env) (args []string, files private, given []string, err error) {
	const secretFile = "urls.txt"
	files = private{}
	for _, source := range r.files {
		if ref, served := fileclient.Parse(source, r.saltenv); !served {
			args = append(args, "--requirement="+source)
		} else if name, err := files.fetch(ctx, env, ref); err != nil {
			return nil, nil, nil, err
		} else {
			given = append(given, name)
		}
	}
	for i, item := range slices.Concat(r.editable, r.packages) {
		if err := checkOperand(item); err != nil {
			return nil, nil, nil, err
		}
		if i < len(r.editable) {
			item = "--editable=" + item
		}
		if web.RedactText(item) == item {
			args = append(args, item)
		} else { // any user can read a command line
			files[secretFile] = append(files[secretFile], item+"\n"...)
		}
	}
	if files[secretFile] != nil {
		given = append(given, secretFile)
	}
	return args, files, given, nil
}

// submit runs pip install or pip uninstall on a request.
func (p pip) submit(ctx context.Context, c *command, r request) (out modules.Output, err error) {
	args, files, given, err := r.gather(ctx, p.env)
	if err != nil {
		return out, err
	}
	if len(files) > 0 {
		var dir string
		if dir, err = os.MkdirTemp("", "brine-pip-"); err != nil {
			return out, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		if err := files.write(dir, p.program.Runas); err != nil {
			return out, err
		}
		for _, name := range given {
			args = append(args, "--requirement="+filepath.Join(dir, name))
		}
	}
	return p.change(ctx, &command{slices.Concat(c.args, args), c.vars})
}

func (p pip) install(ctx context.Context, o pipOptions, packages []string, saltenv string) (modules.Output, error) {
	c, err := o.installing(p.env)
	if err != nil {
		return modules.Output{}, err
	}
	r := request{editable: o.Editable, files: o.Requirements, saltenv: saltenv}
	for _, text := range packages {
		r.packages = append(r.packages, withCommas(text))
	}
	return p.submit(ctx, c, r)
}

func (p pip) uninstall(ctx context.Context, o generalOptions, r request, extra ...string) (modules.Output, error) {
	c := newCommand("uninstall", "--yes")
	o.addTo(c, p.env)
	c.args = append(c.args, extra...)
	return p.submit(ctx, c, r)
}

func (l commaList) String() string { return web.RedactText(strings.Join(l, ",")) }
