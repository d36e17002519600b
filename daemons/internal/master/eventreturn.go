package master

import "context"

type eventReturnState struct{}

func (m *master) startEventReturn(context.Context) error { return nil }
