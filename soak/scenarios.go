package main

var scenarios = []scenario{
	flood,
	stalled,
	stalledAPI,
	interleaved,
	subscriberChurn,
	reactorGrowth,
	missingReturner,
	exitPaths,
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
