package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

// server is the arguments that say where a state works.
type server struct {
	ServerHost  string `salt:"connection_host" doc:"The server. Without connection_default_file, each of these has an option as its default, here mysql.host."`
	Port        string `salt:"connection_port" doc:"Its port."`
	Socket      string `salt:"connection_unix_socket" doc:"Its socket."`
	Login       string `salt:"connection_user" doc:"The user to connect as."`
	Pass        string `salt:"connection_pass" doc:"That user's password, unless the file of client options has one."`
	DB          string `salt:"connection_db" doc:"The database to connect to."`
	DefaultFile string `salt:"connection_default_file" doc:"The one file of client options to read."`
	Charset     string `salt:"connection_charset" doc:"Makes no difference: text is always sent as utf8mb4."`
	_           any    `salt:"connection_default_group,unsupported" default:"client"`
	state.Lenient
}

// preamble makes the server read and write quotes as this package does.
const preamble = "SET sql_quote_show_create = 1, sql_mode = REPLACE(REPLACE(REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', ''), 'ANSI_QUOTES', ''), 'ANSI', '');\n"

var unescaper = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\0`, "\x00")

// run gives SQL to the client, and returns the rows. Neither the SQL nor the password is on its command line.
func (s server) run(ctx context.Context, c *state.Call, sql string) (rows [][]string, err error) {
	option := func(given, name string) string {
		if given != "" || s.DefaultFile != "" {
			return given
		}
		return c.Option(ctx, "mysql."+name)
	}
	// In binary mode the client runs none of its own commands, such as system.
	args := []string{"mariadb", "--no-defaults", "--batch", "--binary-mode", "--skip-column-names", "--skip-force", "--default-character-set=utf8mb4"}
	if _, err := exec.LookPath(args[0]); err != nil {
		args[0] = "mysql"
	}
	if file := option(s.DefaultFile, "default_file"); file != "" {
		args[1] = "--defaults-file=" + file
	}
	for _, o := range [][2]string{
		{"host", option(s.ServerHost, "host")}, {"port", option(s.Port, "port")}, {"socket", option(s.Socket, "unix_socket")},
		{"user", option(s.Login, "user")}, {"database", option(s.DB, "db")},
	} {
		if o[1] != "" {
			args = append(args, "--"+o[0]+"="+o[1])
		}
	}
	out, err := c.Exec(ctx, modules.Program{Args: args, Stdin: preamble + sql + ";\n", Env: map[string]string{"MYSQL_PWD": option(s.Pass, "pass")}})
	if err != nil {
		return nil, err
	} else if out.Code != 0 {
		return nil, refusal(out)
	}
	for line := range strings.Lines(out.Stdout) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i, cell := range row {
			row[i] = unescaper.Replace(cell)
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// refusal returns the client's last words, without the statement, which may hold a password.
func refusal(out modules.Output) error {
	lines := strings.Split(out.Stderr, "\n")
	last := len(lines) - 1
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "ERROR ") }); i >= 0 {
		last = i
	}
	cause, _, _ := strings.Cut(lines[last], " near '")
	return errors.New(cmp.Or(cause, fmt.Sprint("the client exited with ", out.Code)))
}

// A change is statements, and how a state words them.
type change struct {
	sql                   []string
	foreseen, done, could string // could begins the comment of a failure
	changes               *value.Map
}

func (s server) plan(c *state.Call, ch change) (state.Plan, error) {
	return state.Change(ch.foreseen, nil, func(ctx context.Context) (state.Result, error) {
		if _, err := s.run(ctx, c, strings.Join(ch.sql, ";\n")); err != nil {
			return state.Result{}, fmt.Errorf("%s (%w)", ch.could, err)
		}
		return state.Result{Comment: ch.done, Changes: ch.changes}, nil
	})
}

func ident(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func literal(text string) string {
	return "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`, "\x00", `\0`).Replace(text) + "'"
}
