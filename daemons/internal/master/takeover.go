package master

import "context"

type takeoverState struct{}

func (m *master) startTakeover(context.Context) error { return nil }
