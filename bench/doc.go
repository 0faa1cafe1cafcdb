// Package bench measures the daemon from outside, as a process on loopback, against its targets. It needs Linux.
//
// `make bench` runs every case, and prints a Markdown table. A case fails if it misses its target. To run one:
//
//	go test ./bench -run '^$' -bench Standard -rounds 3 -round 1s -profiles /tmp
//
// main_test.go has the flags.
package bench
