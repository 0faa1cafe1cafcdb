// Package drill has no code but its tests, which put the real binary through kill -9 and up to its limits.
// docs/testing.md says how to run them in full.
package drill
