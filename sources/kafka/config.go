// Package kafka connects to a Kafka topic. It has the options of a `kafka:` mapping in the rules, and makes clients from them.
package kafka

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/internal/remote"
	"github.com/recod/recod/sources/internal/tlsconfig"
)

const defaultPort = 9092

// Options are the options of a `kafka:` mapping.
var Options = []spec.Option{
	{Name: "brokers", Is: spec.ListOf(spec.Form{}), Doc: "the HOST:PORT addresses of some brokers, from which recod learns the others", Required: true},
	{Name: "topic", Doc: "the name of the topic", Required: true},
	tlsconfig.Option,
	{Name: "sasl", Is: spec.Object("SASL", saslOptions), Doc: "how to log in to the brokers: a map of mechanism, username and password"},
}

// Config says how to reach a topic. It is comparable: equal Configs make the same client.
type Config struct {
	Topic   string
	brokers string // separated by commas
	tls     tlsconfig.Settings
	login   login
}

// Configure reads a `kafka:` mapping that has only [Options].
func Configure(n *spec.Node) Config { return configureFrom(n.Options(Options...)) }

// configureFrom is Configure for a mapping that has further options, which the caller reads.
func configureFrom(o spec.Options) Config {
	c := Config{
		Topic:   readTopicName(o["topic"]),
		brokers: strings.Join(remote.Addresses(o["brokers"], defaultPort), ","),
		tls:     tlsconfig.Read(o["tls"]),
	}
	if o["sasl"] != nil {
		c.login = readLogin(o["sasl"], c.tls.Enabled)
	}
	return c
}

var topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)

// readTopicName reads the name of a topic.
func readTopicName(n *spec.Node) string {
	const hint = "use at most 249 letters, digits, dots, hyphens and underscores"
	name, _ := spec.Parsed(n, "the name of a topic", hint, func(text string) (string, bool) {
		return text, topicName.MatchString(text) && text != "." && text != ".."
	})
	return name
}

// Brokers returns the addresses that the rules give.
func (c Config) Brokers() []string { return strings.Split(c.brokers, ",") }

// String names the topic and its brokers. It has no secret.
func (c Config) String() string { return fmt.Sprintf("the topic %s at %s", c.Topic, c.brokers) }

// GoString keeps the password out of %#v.
func (c Config) GoString() string { return c.String() }
