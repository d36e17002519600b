// Package e2e tests the real programs against each other, as black boxes.
package e2e
