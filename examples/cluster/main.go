// Command cluster starts memcached, Redis and HBase on loopback, and serves the demo site on them.
// Run it from the root of the repository. It takes the flags of `recod demo`.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/recod/recod/cmd/recod/cli"
	"github.com/recod/recod/internal/testservers"
)

// ruleFiles are the rules of the video example, with this directory's stores.yaml in place of the example's own.
var ruleFiles = []string{
	"examples/rules/video/scenes.yaml", "examples/rules/video/sources.yaml", "examples/cluster/stores.yaml", "examples/rules/video/trained.yaml",
	"examples/rules/video/browse.yaml", "examples/rules/video/journal.yaml",
}

// servers are the servers to start. stores.yaml reads the address of each from an environment variable.
var servers = []struct {
	variable string
	start    func(dir string) (*testservers.Process, error)
}{
	{"MEMCACHED", testservers.Memcached},
	{"REDIS", testservers.Redis},
	{"ZOOKEEPER", testservers.HBase},
}

func main() {
	status, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		status = 1
	}
	os.Exit(status)
}

// run starts the servers, runs `recod demo` on them with the given flags, and returns the demo's exit status.
func run(flags []string) (status int, err error) {
	// Ctrl-C reaches the servers directly, and the demo once it is running. Catch the signal, so that this process
	// lives on to remove the temporary directory.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM)
	dir, err := os.MkdirTemp("", "recod-cluster-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	fmt.Fprintln(os.Stderr, "starting memcached, Redis and HBase, which takes some 20 seconds")
	export := "export"
	for _, server := range servers {
		p, err := server.start(filepath.Join(dir, server.variable))
		if err != nil {
			return 0, err
		}
		defer p.Kill()
		if err := os.Setenv(server.variable, p.Address); err != nil {
			return 0, err
		}
		export += " " + server.variable + "=" + p.Address
	}
	fmt.Printf("Other commands find the servers after:\n\n  %s\n\n", export)

	args := []string{"demo", "--data", dir}
	for _, file := range ruleFiles {
		args = append(args, "-r", file)
	}
	return cli.Run(append(args, flags...), os.Stdin, os.Stdout, os.Stderr), nil
}
