// This program is recod with two more kinds: the step `interleave` and the store `sqlite`.
// docs/guides/adding-a-kind.md explains it.
package main

import "github.com/recod/recod/cmd/recod/cli"

func main() {
	cli.Main(interleaveStep, sqliteStore)
}
