package mysql

import (
	"context"
	"crypto/sha1"
	"fmt"
	"strings"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/state"
	"github.com/brine/brine/framing/value"
)

const nativePlugin = "mysql_native_password"

type account struct {
	Name string `salt:"name,required" doc:"The user's name."`
	Host string `salt:"host" default:"localhost" doc:"The hosts from which the account logs in."`
}

func (a account) String() string { return a.Name + "@" + a.Host }

func (a account) quoted() string { return literal(a.Name) + "@" + literal(a.Host) }

// credentials are how an account logs in.
type credentials struct {
	mariaDB      bool // says what the server is
	exists       bool
	plugin, hash string // the hash in hex
}

func (s server) credentials(ctx context.Context, c *state.Call, a account) (credentials, error) {
	rows, err := s.run(ctx, c, "SELECT version();\nSELECT plugin, hex(authentication_string), 'end' FROM mysql.user WHERE user = "+
		literal(a.Name)+" AND host = "+literal(strings.ToLower(a.Host)))
	var have credentials
	for _, row := range rows {
		if len(row) == 1 {
			have.mariaDB = strings.Contains(row[0], "MariaDB")
		} else {
			have.exists, have.plugin, have.hash = true, row[0], row[1]
		}
	}
	return have, err
}

type userArgs struct {
	account
	Password     string `salt:"password,orfalse" doc:"Its password. Only one stored by mysql_native_password can be compared, and so changed."`
	Hash         string `salt:"password_hash,orfalse" doc:"Its password's hash, instead."`
	Passwordless bool   `salt:"allow_passwordless" doc:"Allow it to have neither."`
	UnixSocket   bool   `salt:"unix_socket" doc:"Let the system user of that name log in over the socket, instead."`
	_            any    `salt:"password_column,unsupported" default:"authentication_string"`
	Plugin       string `salt:"auth_plugin" default:"mysql_native_password" doc:"The plugin that checks a password."`
	server
}

// method returns the clause that sets how the account logs in and, if it does so
// already, what the comment says of that.
func (a userArgs) method(have credentials) (clause string, met bool, remark string) {
	with := " IDENTIFIED WITH " + ident(a.Plugin)
	switch {
	case a.UnixSocket:
		plugin := "auth_socket"
		if have.mariaDB {
			plugin = "unix_socket"
		}
		return " IDENTIFIED WITH " + plugin, have.plugin == plugin, ""
	case a.Password != "" && a.Plugin == nativePlugin:
		once := sha1.Sum([]byte(a.Password))
		a.Hash, remark = fmt.Sprintf("*%X", sha1.Sum(once[:])), " with the desired password"
	case a.Password != "":
		if clause = with + " BY " + literal(a.Password); have.mariaDB {
			clause = with + " AS PASSWORD(" + literal(a.Password) + ")"
		}
		return clause, have.plugin == a.Plugin && have.hash != "", ". Unable to verify password."
	case a.Hash != "":
		remark = " with the desired password hash"
	case strings.HasSuffix(have.plugin, "_socket"): // which needs no password, and is not to be opened to everyone
		return "", true, ", and logs in only as its system user"
	default:
		return " IDENTIFIED BY ''", have.hash == "", " with passwordless login"
	}
	return with + " AS " + literal(a.Hash), have.hash == fmt.Sprintf("%X", a.Hash), remark
}

func planUser(ctx context.Context, c *state.Call, a userArgs) (state.Plan, error) {
	passwordless := a.Password == "" && a.Hash == ""
	switch {
	case passwordless && !a.Passwordless && !a.UnixSocket:
		return state.Plan{}, module.Invalidf("Either password or password_hash must be specified, unless allow_passwordless is True")
	case a.UnixSocket && (a.Host != "localhost" || !passwordless):
		return state.Plan{}, module.Invalidf("unix_socket needs the host localhost, and no password")
	}
	have, err := a.credentials(ctx, c, a.account)
	if err != nil && a.Password != "" && strings.Contains(err.Error(), "Access denied for user '"+a.Name+"'@") {
		a.Pass = a.Password // an earlier run has set the password of the user that it connects as
		have, err = a.credentials(ctx, c, a.account)
	}
	if err != nil {
		return c.Unreachable(err)
	}
	clause, met, remark := a.method(have)
	who, verb, past, how := a.String(), "change", "changed", ""
	if passwordless {
		verb, past = "clear", "cleared"
	}
	if passwordless && a.Passwordless {
		how = " with passwordless login"
	}
	if a.UnixSocket {
		remark, how = how, how+" using unix_socket"
	}
	switch {
	case !have.exists:
		return a.plan(c, change{
			[]string{"CREATE USER " + a.quoted() + clause}, "User " + who + " is set to be added" + how, "The user " + who + " has been added" + how,
			"Failed to create user " + who, value.NewMap(a.Name, "Present"),
		})
	case met:
		return state.Done("User " + who + " is already present" + remark)
	}
	return a.plan(c, change{
		[]string{"ALTER USER " + a.quoted() + clause}, "Password for user " + who + " is set to be " + past, "Password for user " + who + " has been " + past,
		"Failed to " + verb + " password for user " + who, value.NewMap(a.Name, "Updated"),
	})
}

func planNoUser(ctx context.Context, c *state.Call, a struct {
	account
	server
}) (state.Plan, error) {
	subject := "User " + a.String()
	if have, err := a.credentials(ctx, c, a.account); err != nil {
		return c.Unreachable(err)
	} else if !have.exists {
		return state.Done(subject + " is not present, so it cannot be removed")
	}
	return a.plan(c, change{
		[]string{"DROP USER " + a.quoted()}, subject + " is set to be removed", subject + " has been removed", subject + " failed to be removed", value.NewMap(a.Name, "Absent"),
	})
}
