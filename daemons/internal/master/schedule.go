package master

import "context"

type scheduleState struct{}

func (m *master) startSchedule(context.Context) error { return nil }
