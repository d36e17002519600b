package master

import "context"

type fileState struct{}

func (m *master) startFiles(context.Context) error { return nil }
