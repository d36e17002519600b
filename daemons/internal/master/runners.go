package master

import "context"

type runnerState struct{}

func (m *master) startRunners(context.Context) error { return nil }
