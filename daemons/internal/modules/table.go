package modules

import (
	"github.com/brine/brine/daemons/internal/module"
)

// NewTable returns every execution module, along with any that the host adds.
// The host applies disable_modules and whitelist_modules with Filter.
func NewTable(extra ...module.Module[*Env]) *Table {
	return module.NewTable(append(builtin(), extra...)...).Extend(inPython())
}

func builtin() []module.Module[*Env] {
	return []module.Module[*Env]{
		cmdModule(), configModule(), cpModule(), defaultsModule(), environModule(), eventModule(), fileModule(),
		grainsModule(), hashutilModule(), logModule(), matchModule(), networkModule(), pillarModule(), randomModule(),
		saltutilModule(), slsutilModule(), statusModule(), sysModule(), testModule(),
		cpGetModule(), cpListModule(), digModule(), dnsutilModule(), httpModule(), mineModule(), publishModule(),
		saltutilSyncModule(), sdbModule(), slsutilFilesModule(), diskModule(), networkHostModule(), statusProcModule(), minionModule(),
	}
}
