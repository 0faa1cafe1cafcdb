package process

import (
	"fmt"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
)

// sharedOptions returns the options that both kinds of process plugin have, given the default of start_timeout.
func sharedOptions(startTimeout string) []spec.Option {
	return []spec.Option{
		{Name: "env", Is: spec.MapOf(spec.Form{}), Doc: "the program's environment variables; it inherits none from recod"},
		{Name: "watch", Is: spec.ListOf(spec.Path), Doc: "other files that restart the plugin when they change"},
		{Name: "start_timeout", Is: spec.Duration, Doc: "how long the program may take to start", Default: startTimeout},
		{Name: "processes", Is: spec.Whole, Doc: "how many copies of the program share the calls", Default: "1"},
	}
}

// config says how to run a plugin's processes. It implements host.Config.
type config struct {
	code         string                                     // the program, or its script
	digestOf     func(code string) (resource.Digest, error) // gives the digest that sha256 pins
	program      string
	args, env    []string
	dir          string
	watch        []string
	startTimeout time.Duration
	processes    int
	exitHint     string // what to try if the program exits before it serves; may be empty
}

// newConfig reads the shared options, for a program that runs in dir.
func newConfig(o spec.Options, dir string) *config {
	c := &config{
		digestOf:     resource.DigestOf,
		dir:          dir,
		startTimeout: o["start_timeout"].Duration(time.Millisecond),
		processes:    o["processes"].Int(1, limit.PluginProcesses),
	}
	for _, pair := range o["env"].Pairs() {
		c.env = append(c.env, pair.Key.Name()+"="+pair.Value.String())
	}
	for _, file := range o["watch"].List() {
		c.watch = append(c.watch, file.Path())
	}
	return c
}

func (c *config) Identity() string { return fmt.Sprintf("command %#v", *c) }

func (c *config) Files() []string { return append([]string{c.code}, c.watch...) }

func (c *config) MaxFileBytes() int64 { return 0 }

func (c *config) Start(s host.Setting) (host.Runtime, error) { return startGroup(c, s) }
