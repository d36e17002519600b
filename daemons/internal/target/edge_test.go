package target

import (
	"errors"
	"strings"
	"testing"
)

func TestExpansionAtItsEdge(t *testing.T) {
	for words, want := range map[int]error{65536: nil, 65537: errTooLong} {
		if _, _, err := ExpandNodegroup(strings.Repeat("a ", words), "compound", nil); !errors.Is(err, want) {
			t.Errorf("%d words: %.200v", words, err)
		}
	}
}
