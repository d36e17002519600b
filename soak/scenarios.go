package main

var scenarios = []scenario{
	flood,
	stalled,
	stalledAPI,
	apiHang,
	loginGrowth,
	smallSite,
	queuedStates,
	timedOutCommands,
	jobEvents,
	failedConnects,
	deadConnections,
	falseNoReturn,
	lostResult,
	masterMoves,
	slowCLI,
}
