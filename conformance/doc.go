// Package conformance holds Brine to Python Salt.
//
// Tests tagged "conformance" run both Python releases as peers of the real
// programs; make conformance runs them. The others replay the vectors in
// testdata, and need no Python. Package e2e has Brine on both sides.
package conformance
