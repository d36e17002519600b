package master

import "context"

type reactorState struct{}

func (m *master) startReactor(context.Context) error { return nil }
