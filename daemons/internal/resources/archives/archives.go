// Package archives manages the content of tar and zip archives.
//
// An archive is read as a stream, twice: once to list and check its members,
// and once to write them. All writing goes through an os.Root of the target
// folder, and never into a file that was there before, so neither a member nor
// a link that is already in the folder can lead outside it.
package archives

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[*modules.Env]{module.New("archive",
		module.Func("list", "List the members of a tar or zip archive.", archiveList),
		module.Func("unzip", "Extract a zip archive, and return its members' names.", archiveUnzip),
		module.Func("tar", "Run the tar program, and return the lines that it prints.", archiveTar),
		module.Func("gzip", "Compress a file with the gzip program.", archiveGzip),
		module.Func("gunzip", "Decompress a file with the gunzip program.", archiveGunzip),
	)}
}

// States returns the state modules.
func States() []state.Module {
	return []state.Module{state.NewModule("archive",
		state.Func("extracted", "Ensure that a folder holds the members of a tar or zip archive.", planExtracted),
	)}
}
