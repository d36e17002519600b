//go:build !unix

package link

import "math"

func descriptorLimit() int { return math.MaxInt32 }
