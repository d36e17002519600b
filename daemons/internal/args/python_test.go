package args

import (
	"testing"

	"github.com/brine/brine/daemons/internal/pyjson/pycases"
	"github.com/brine/brine/framing/value"
)

// argsCase sends words as the command line does, then receives them both as they
// were typed and as they were sent.
func argsCase(c *value.Map) any {
	wire := Join(Parse(c.Strings("words"), []string{"raw"}))
	positional, kwargs := Split(append(c.List("words"), wire...))
	return value.Repr(value.Tuple{value.Of(wire), value.Tuple{value.Of(positional), kwargs}})
}

func TestArgumentsMatchRecordedSalt(t *testing.T) {
	pycases.Compare(t, pycases.Recorded(t, "args"), argsCase)
}
