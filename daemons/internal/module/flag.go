package module

import (
	"strings"

	"github.com/brine/brine/framing/value"
)

// Flag is a boolean that a template may have turned into text. Unlike a bool,
// for which any text is true, it takes only "true" and "1" for true.
type Flag bool

// Coerce implements Coercer.
func (f *Flag) Coerce(v any) error {
	*f = Flag(value.Truthy(v))
	if text, ok := v.(string); ok {
		*f = Flag(strings.EqualFold(text, "true") || text == "1")
	}
	return nil
}
