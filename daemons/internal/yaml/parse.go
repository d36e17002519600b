package yaml

import (
	"bytes"
	"errors"
	"io"

	syntax "go.yaml.in/yaml/v3"
)

// parse returns the root of the only document, or nil if there is none.
func parse(src []byte) (*syntax.Node, error) {
	root, err := parseStream(src)
	if err == nil {
		return root, nil
	}
	masked := mask(src)
	if bytes.Equal(masked, src) {
		return nil, err
	}
	if root, err = parseStream(masked); root != nil {
		unmask(root)
	}
	return root, err
}

func parseStream(src []byte) (*syntax.Node, error) {
	dec := syntax.NewDecoder(bytes.NewReader(src))
	var first, second syntax.Node
	switch err := dec.Decode(&first); {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil:
		return nil, syntaxError(err, src)
	}
	switch err := dec.Decode(&second); {
	case errors.Is(err, io.EOF):
		return first.Content[0], mend(first.Content[0], src)
	case err != nil:
		return nil, syntaxError(err, src)
	}
	return nil, errorAt(&second, "expected a single document in the stream, but found another document")
}

func isUTF16(src []byte) bool {
	return bytes.HasPrefix(src, []byte{0xff, 0xfe}) || bytes.HasPrefix(src, []byte{0xfe, 0xff})
}
