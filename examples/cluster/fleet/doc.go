// Package fleet drills and measures three recod nodes behind nginx, all on loopback. It has only
// benchmarks, which `make fleet-drill` and docs/performance.md run.
package fleet
