// Package edits manages parts of text files: lines, blocks, keys, INI options,
// host names and mail aliases.
//
// Each edit is a function from text to text. A document does the reading, the
// backup and the atomic writing for all of them.
package edits

import (
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/modules"
	"github.com/brine/brine/daemons/internal/state"
)

// Functions returns the execution modules.
func Functions() []module.Module[*modules.Env] {
	file := module.New("file",
		module.Func("replace", "Replace the matches of a pattern in a file, and return the diff.", fileReplace).
			Positional("path pattern repl count flags bufsize append_if_not_found prepend_if_not_found not_found_content backup "+
				"dry_run search_only show_changes ignore_if_missing preserve_inode backslash_literal encoding"),
		module.Func("search", "Say whether a pattern matches in a file.", fileSearch),
		module.Func("contains", "Say whether a file holds a text.", fileContains),
		module.Func("contains_regex", "Say whether a pattern matches in a line of a file.", fileContainsRegex),
		module.Func("contains_glob", "Say whether a file's text matches a glob.", fileContainsGlob),
		module.Func("grep", "Run grep on files, with any further arguments as its options.", fileGrep),
		module.Func("append", "Add lines at the end of a file.", fileAppend),
		module.Func("prepend", "Add lines at the start of a file.", filePrepend),
		module.Func("line", "Insert, replace or delete a line, and return the diff or False.", fileLine),
		module.Func("blockreplace", "Replace the text between two markers, and return the diff.", fileBlockreplace).
			Positional("path marker_start marker_end content append_if_not_found prepend_if_not_found backup dry_run "+
				"show_changes append_newline insert_before_match insert_after_match"),
		module.Func("comment", "Comment out the lines that match, and return their diff or False.", fileComment),
		module.Func("uncomment", "Uncomment the lines that match, and return their diff or False.", fileUncomment),
		module.Func("comment_line", "Comment or uncomment the lines that match.", fileCommentLine).Positional("path regex char cmnt backup"),
	)
	return []module.Module[*modules.Env]{file, iniFunctions(), hostsFunctions(), aliasFunctions()}
}

// States returns the state modules.
func States() []state.Module {
	file := state.NewModule("file",
		state.Func("replace", "Replace the matches of a pattern in a file.", planReplace),
		state.Func("append", "Ensure that a file holds some text, adding it at the end.", planAppend),
		state.Func("prepend", "Ensure that a file holds some text, adding it at the start.", planPrepend),
		state.Func("comment", "Ensure that the lines that match are commented out.", planComment),
		state.Func("uncomment", "Ensure that the lines that match are not commented out.", planUncomment),
		state.Func("line", "Insert, replace or delete a line.", planLine),
		state.Func("keyvalue", "Ensure that keys have these values in a file with one on each line.", planKeyvalue),
		state.Func("blockreplace", "Ensure the text between two markers.", planBlock),
		state.Func("accumulated", "Gather text for a later file.managed or file.blockreplace.", planAccumulated),
		state.Func("patch", "Ensure that a patch is applied, using the patch program.", planPatch),
	)
	return []state.Module{file, iniStates(), hostStates(), aliasStates()}
}
