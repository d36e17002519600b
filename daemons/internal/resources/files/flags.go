package files

import (
	"strings"

	"github.com/brine/brine/daemons/internal/hostfile"
	"github.com/brine/brine/daemons/internal/module"
	"github.com/brine/brine/daemons/internal/sys"
	"github.com/brine/brine/framing/value"
)

// flagLetters has, at each bit's place, chattr's letter for that inode flag.
const flagLetters = "sucSiadA------jtDT-e---C-----P"

// flagOrder is the order in which lsattr prints the letters.
const flagOrder = "suSDiadAcjtTeCP"

// extentsFlag is the file system's own, and is never taken away.
const extentsFlag = 1 << 19

func flagBit(letter rune) uint32 {
	switch i := strings.IndexRune(flagLetters, letter); {
	case letter == '-' || i < 0:
		return 0
	default:
		return 1 << i
	}
}

func parseFlags(letters string) (flags uint32, err error) {
	for _, letter := range letters {
		if flagBit(letter) == 0 {
			return 0, module.Failf("attrs has '%c', which is none of %s", letter, flagOrder)
		}
		flags |= flagBit(letter)
	}
	return flags, nil
}

// flagChange is the work of giving a file the inode flags of attrs.
type flagChange struct{ have, want uint32 }

func (f flagChange) needed() bool { return f.have != f.want }

func (f flagChange) report(attrs string) *value.Map {
	old := strings.Map(func(letter rune) rune {
		if f.have&flagBit(letter) == 0 {
			return -1
		}
		return letter
	}, flagOrder)
	return value.NewMap("old", old, "new", attrs)
}

// syncFlags compares a file's flags with attrs, and if set is true corrects them.
func syncFlags(path, attrs string, set bool) (flagChange, error) {
	wanted, err := parseFlags(attrs)
	if err != nil {
		return flagChange{}, err
	}
	f, err := hostfile.Open(path)
	if err != nil {
		return flagChange{}, err
	}
	defer f.Close()
	have, err := sys.IoctlGetUint32(int(f.Fd()), sys.FS_IOC_GETFLAGS)
	if err != nil {
		return flagChange{}, pathError("lsattr", path, err)
	}
	known, _ := parseFlags(flagOrder)
	change := flagChange{have, have&^(known&^extentsFlag) | wanted}
	if set && change.needed() {
		err = sys.IoctlSetPointerInt(int(f.Fd()), sys.FS_IOC_SETFLAGS, int(change.want))
	}
	return change, pathError("chattr", path, err)
}
