package hostfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/brine/brine/framing/value"
)

// Mode is an argument that holds permission bits. As in Salt, the digits of a
// number are read as octal, so 644, '644' and '0644' are the same. The zero
// Mode is None.
type Mode struct {
	bits int
	set  bool
}

// ModeOf returns the Mode with these bits, or None for Keep.
func ModeOf(bits int) Mode {
	if bits == Keep {
		return Mode{}
	}
	return Mode{bits & 0o7777, true}
}

// Coerce implements module.Coercer.
func (m *Mode) Coerce(v any) error {
	*m = Mode{}
	if v == nil || v == "" {
		return nil
	}
	digits := strings.TrimPrefix(strings.Trim(value.Str(v), `"'`), "0o")
	bits, err := strconv.ParseUint(digits, 8, 12)
	if err != nil {
		return errors.New("must be an octal mode such as '0644', not " + value.Repr(v))
	}
	*m = ModeOf(int(bits))
	return nil
}

// IsSet reports whether a mode was given.
func (m Mode) IsSet() bool { return m.set }

// Bits returns the permission bits, or Keep for None.
func (m Mode) Bits() int { return m.Or(Keep) }

// Or returns the permission bits, or fallback for None.
func (m Mode) Or(fallback int) int {
	if m.set {
		return m.bits
	}
	return fallback
}

// String returns four digits, as Salt reports a mode, or nothing for None.
func (m Mode) String() string {
	if !m.set {
		return ""
	}
	return fmt.Sprintf("%04o", m.bits)
}
