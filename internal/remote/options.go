package remote

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recod/recod/internal/spec"
)

// Options returns a kind's own options, and then those that every network store has.
func Options(own ...spec.Option) []spec.Option {
	return append(own,
		spec.Option{Name: "timeout", Is: spec.Duration, Doc: "how long a call may take before its server counts as failing", Default: "2s"},
		spec.Option{Name: "max_in_flight", Is: spec.Whole, Doc: "the most batches of reads under way at one server", Default: "64"},
		spec.Option{Name: "prefix", Doc: "the start of the keys that recod keeps for itself", Default: "recod"},
	)
}

// Config is what every network store is configured with.
type Config struct {
	Name        string
	Timeout     time.Duration
	MaxInFlight int
}

// Configure reads the options that Options adds, but for the prefix, which is the tiers' business.
func Configure(name string, o spec.Options) Config {
	return Config{Name: name, Timeout: o["timeout"].Duration(time.Millisecond), MaxInFlight: o["max_in_flight"].Int(1, 10_000)}
}

// Addresses reads a list of servers. Each item may name several, as an environment variable does.
func Addresses(n *spec.Node, defaultPort int) (addresses []string) {
	for _, item := range n.List() {
		addresses = append(addresses, AddressesIn(item, defaultPort)...)
	}
	CheckServers(n, addresses)
	return addresses
}

// AddressesIn reads one or more host:port, with commas or spaces between them.
func AddressesIn(n *spec.Node, defaultPort int) (addresses []string) {
	text, ok := n.Text()
	written := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if ok && len(written) == 0 {
		n.Mistake("the address is empty", "write HOST:PORT")
	}
	for _, address := range written {
		if strings.ContainsAny(address, "/@") { // which is not repeated, since it may have a password
			n.Mistake("a server is a host and a port, not a URL or a path", "write HOST:PORT, and the rest as options of the store")
			continue
		}
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + strconv.Itoa(defaultPort)
		}
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" {
			n.Mistake(fmt.Sprintf("%q is not a host and a port", address), fmt.Sprintf(`write HOST:%d, or "[::1]:%[1]d" for IPv6`, defaultPort))
		}
		addresses = append(addresses, address)
	}
	return addresses
}

// CheckServers reports a list of servers that is empty, or has one twice.
func CheckServers(n *spec.Node, addresses []string) {
	if (n.IsList() || n.IsNull()) && len(n.List()) == 0 {
		n.Mistake("there are no servers", `write ["HOST:PORT"]`)
	}
	for i, address := range addresses {
		if slices.Contains(addresses[:i], address) {
			n.Mistake(address+" is listed twice", "remove one")
		}
	}
}
