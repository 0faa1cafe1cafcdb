//go:build !linux && !darwin

package embedded

import "math"

func freeBytes(string) float64 { return math.Inf(1) }
