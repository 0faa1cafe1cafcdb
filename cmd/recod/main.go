// Command recod serves recommendations from YAML rules. Run it with --help for its commands.
package main

import (
	"os"

	"github.com/recod/recod/internal/cli"
)

func main() { os.Exit(cli.Run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
