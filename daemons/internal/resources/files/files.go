// Package files manages files and folders as wholes: their content, owner and mode.
package files

import (
	"slices"

	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	return []module.Module[env]{module.New("file", slices.Concat(inspectors(), accountFunctions(), alterers())...)}
}

// States returns the state modules.
func States() []state.Module {
	return []state.Module{state.NewModule("file",
		state.Func("managed", "Ensure a file's content, owner and mode.", planManaged),
		state.Func("directory", "Ensure a folder, and the owner and mode of what it holds.", planDirectory),
		state.Func("recurse", "Copy a folder from the file server.", planRecurse),
		state.Func("absent", "Remove a file, or a folder with all that it holds.", planAbsent),
		state.Func("symlink", "Ensure a symbolic link.", planSymlink),
		state.Func("hardlink", "Ensure a hard link.", planHardlink),
		state.Func("copy", "Copy a file or folder on the minion.", planCopy),
		state.Func("rename", "Move a file or folder on the minion.", planRename),
		state.Func("touch", "Make an empty file, or set a file's times.", planTouch),
		state.Func("serialize", "Ensure a file that holds data.", planSerialize),
		state.Func("tidied", "Remove files from a folder by age, size and name.", planTidied),
		state.Func("cached", "Ensure that the minion has a copy of a file.", planCached),
		state.Func("not_cached", "Remove the minion's copy of a file.", planNotCached),
		state.Func("mknod", "Ensure a device or a named pipe.", planMknod),
		state.Func("exists", "Fail unless a path exists.", planExists),
		state.Func("missing", "Fail if a path exists.", planMissing),
	)}
}
