package master

import "context"

type stockClientState struct{}

func (m *master) startStockClients(context.Context) error { return nil }

// showJobToStockClient runs before a Python client is told of its job.
func (m *master) showJobToStockClient(*job, published) error { return nil }
