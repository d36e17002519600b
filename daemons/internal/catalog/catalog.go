// Package catalog puts every execution and state module into its table.
package catalog

import (
	"slices"
	"sync"

	"github.com/brine/brine/daemons/internal/highstate"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/resources/accounts"
	"github.com/brine/brine/daemons/internal/resources/actions"
	"github.com/brine/brine/daemons/internal/resources/archives"
	"github.com/brine/brine/daemons/internal/resources/certs"
	"github.com/brine/brine/daemons/internal/resources/edits"
	"github.com/brine/brine/daemons/internal/resources/files"
	"github.com/brine/brine/daemons/internal/resources/git"
	"github.com/brine/brine/daemons/internal/resources/minionself"
	"github.com/brine/brine/daemons/internal/resources/mysql"
	"github.com/brine/brine/daemons/internal/resources/packages"
	"github.com/brine/brine/daemons/internal/resources/periodic"
	"github.com/brine/brine/daemons/internal/resources/postgres"
	"github.com/brine/brine/daemons/internal/resources/python"
	"github.com/brine/brine/daemons/internal/resources/services"
	"github.com/brine/brine/daemons/internal/resources/system"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns a minion's execution functions. The host applies
// disable_modules and whitelist_modules with Filter.
var Functions = sync.OnceValue(func() *modules.Table { return FunctionsWith() })

// FunctionsWith returns the execution functions of a host that has further states.
func FunctionsWith(extra ...state.Module) *modules.Table {
	states := sync.OnceValue(func() *state.Table { return States(extra...) })
	return modules.NewTable(slices.Concat(
		highstate.Functions(states),
		accounts.Functions(),
		actions.Functions(),
		archives.Functions(),
		certs.Functions(),
		edits.Functions(),
		files.Functions(),
		git.Functions(),
		packages.Functions(),
		periodic.Functions(),
		python.Functions(),
		services.Functions(),
		system.Functions(),
	)...)
}

// States returns a minion's state functions, and any that the host adds.
func States(extra ...state.Module) *state.Table {
	return state.NewTable(slices.Concat(
		extra,
		accounts.States(),
		actions.States(),
		archives.States(),
		certs.States(),
		edits.States(),
		files.States(),
		git.States(),
		minionself.States(),
		mysql.States(),
		packages.States(),
		periodic.States(),
		postgres.States(),
		python.States(),
		services.States(),
		system.States(),
	)...)
}
