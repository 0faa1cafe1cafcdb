// Command recod serves recommendations from YAML rules. Run it with --help for its commands.
package main

import (
	"github.com/recod/recod/cmd/recod/cli"
)

func main() { cli.Main() }
