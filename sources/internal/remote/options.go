package remote

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/internal/zookeeper"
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
func AddressesIn(n *spec.Node, defaultPort int) []string {
	text, ok := n.Text()
	addresses, err := parseAddresses(text, defaultPort)
	if ok {
		n.Report(err)
	}
	return addresses
}

// CheckServers reports a list of servers that is empty, or has one twice.
func CheckServers(n *spec.Node, addresses []string) {
	if (n.IsList() || n.IsNull()) && len(n.List()) == 0 {
		n.Mistake("there are no servers", `write ["HOST:PORT"]`)
	}
	n.Report(checkDistinct(addresses))
}

func parseAddresses(text string, defaultPort int) (addresses []string, err error) {
	for address := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		if strings.ContainsAny(address, "/@") { // which is not repeated, since it may have a password
			return nil, suggest.Errorf("write HOST:PORT, and the rest as options of the store", "a server is a host and a port, not a URL or a path")
		}
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + strconv.Itoa(defaultPort)
		}
		host, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || host == "" || strings.ContainsAny(host, `"'{}#;=`) {
			return nil, suggest.Errorf(fmt.Sprintf(`write HOST:%d, or "[::1]:%[1]d" for IPv6`, defaultPort), "%.100q is not a host and a port", address)
		}
		addresses = append(addresses, address)
	}
	if addresses == nil {
		return nil, suggest.Errorf("write HOST:PORT", "the address is empty")
	}
	return addresses, nil
}

func checkDistinct(addresses []string) error {
	for i, address := range addresses {
		if slices.Contains(addresses[:i], address) {
			return suggest.Errorf("remove one", "%s is listed twice", address)
		}
	}
	return nil
}

// NodeOptions name a node in ZooKeeper.
func NodeOptions(holding string) []spec.Option {
	return []spec.Option{
		{Name: "zookeeper", Is: spec.ListOf(spec.Form{}), Doc: `the addresses, as ["HOST:PORT"]`, Required: true},
		{Name: "path", Doc: "the node that holds " + holding, Required: true},
	}
}

var nodePath = regexp.MustCompile(`^(/[\w:@-][\w.:@-]*)+$`)

// Node reads NodeOptions.
func Node(o spec.Options) zookeeper.Node {
	path, _ := spec.Parsed(o["path"], "a path in ZooKeeper", "write it as /recod/name, in letters, digits and _-.", func(text string) (string, bool) {
		return text, nodePath.MatchString(text)
	})
	return zookeeper.Node{Servers: Addresses(o["zookeeper"], 2181), Path: path}
}

var listOptions = NodeOptions("the addresses, with commas, spaces or lines between them")

// ServersOption is that of a store whose servers can also be listed in ZooKeeper.
func ServersOption(server spec.Form) spec.Option {
	return spec.Option{
		Name: "servers", Is: spec.Either(spec.ListOf(server), spec.Object("servers in ZooKeeper", listOptions)),
		Doc: `the addresses, as ["HOST:PORT"]; or where ZooKeeper has them`, Required: true,
	}
}

// ListedAt reads a ServersOption that names a node. For any other, the node has no Path.
func ListedAt(servers *spec.Node) (_ zookeeper.Node, isListed bool) {
	if servers.Get("zookeeper") == nil && servers.Get("path") == nil {
		return zookeeper.Node{}, false
	}
	return Node(servers.Options(listOptions...)), true
}
