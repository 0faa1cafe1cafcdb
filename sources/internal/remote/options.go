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

// Options returns a store kind's own options, followed by the options that every network store has.
func Options(own ...spec.Option) []spec.Option {
	return append(own,
		spec.Option{Name: "timeout", Is: spec.Duration, Doc: "how long a call to a server may take before it counts as a failure of the server", Default: "2s"},
		spec.Option{Name: "max_in_flight", Is: spec.Whole, Doc: "the limit on concurrent batches of reads to one server", Default: "64"},
		spec.Option{Name: "prefix", Doc: "the prefix of recod's own keys, such as those of shared caches and Bloom filters", Default: "recod"},
	)
}

// Config has the settings that every network store shares.
type Config struct {
	Name        string        // the store's name in the rules
	Timeout     time.Duration // how long one call to a server may take
	MaxInFlight int           // the limit on concurrent read calls to one server
}

// Configure reads the options that Options adds. It skips prefix, which the rule loader reads.
func Configure(name string, o spec.Options) Config {
	return Config{Name: name, Timeout: o["timeout"].Duration(time.Millisecond), MaxInFlight: o["max_in_flight"].Int(1, 10_000)}
}

// Addresses reads and checks an option that is a list of servers. One item may name several servers, so that an
// environment variable can hold them all.
func Addresses(n *spec.Node, defaultPort int) (addresses []string) {
	for _, item := range n.List() {
		addresses = append(addresses, AddressesIn(item, defaultPort)...)
	}
	CheckServers(n, addresses)
	return addresses
}

// AddressesIn reads the HOST:PORT addresses in one text value, which commas or spaces separate.
func AddressesIn(n *spec.Node, defaultPort int) []string {
	text, ok := n.Text()
	addresses, err := parseAddresses(text, defaultPort)
	if ok {
		n.Report(err)
	}
	return addresses
}

// CheckServers reports an error at n if the list of servers is empty or has a duplicate.
func CheckServers(n *spec.Node, addresses []string) {
	if (n.IsList() || n.IsNull()) && len(n.List()) == 0 {
		n.ReportError("there are no servers", `write ["HOST:PORT"]`)
	}
	n.Report(checkDistinct(addresses))
}

// parseAddresses splits text at commas and white space, and adds defaultPort to each address that has no port.
func parseAddresses(text string, defaultPort int) (addresses []string, err error) {
	for address := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		if strings.ContainsAny(address, "/@") { // the error omits the address, since a URL may contain a password
			return nil, suggest.Errorf("write HOST:PORT, and the rest as options of the store", "a server is a host and a port, not a URL or a path")
		}
		if !strings.Contains(address, ":") || strings.HasSuffix(address, "]") {
			address += ":" + strconv.Itoa(defaultPort)
		}
		host, port, _ := net.SplitHostPort(address)
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 || host == "" || strings.ContainsAny(host, `"'{}#;=`) {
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

// NodeOptions returns the options that locate a ZooKeeper node. For the reference, holding says what the node holds.
func NodeOptions(holding string) []spec.Option {
	return []spec.Option{
		{Name: "zookeeper", Is: spec.ListOf(spec.Form{}), Doc: `the addresses of the ZooKeeper servers, as ["HOST:PORT"]`, Required: true},
		{Name: "path", Doc: "the path of the ZooKeeper node that holds " + holding, Required: true},
	}
}

var nodePath = regexp.MustCompile(`^(/[\w:@-][\w.:@-]*)+$`)

// ReadNode returns the ZooKeeper node that the options from NodeOptions name.
func ReadNode(o spec.Options) zookeeper.Node {
	path, _ := spec.Parsed(o["path"], "a path in ZooKeeper", "write it as /recod/name, in letters, digits and _-.", func(text string) (string, bool) {
		return text, nodePath.MatchString(text)
	})
	return zookeeper.Node{Servers: Addresses(o["zookeeper"], 2181), Path: path}
}

var listOptions = NodeOptions("the servers' addresses, separated by commas, spaces or line breaks")

// ServersOption returns the servers option, which is either a list of servers or the ZooKeeper node that lists them.
// The server argument is the form of one item of the list.
func ServersOption(server spec.Form) spec.Option {
	return spec.Option{
		Name: "servers", Is: spec.Either(spec.ListOf(server), spec.Object("servers in ZooKeeper", listOptions)),
		Doc: `the servers' addresses, as ["HOST:PORT"], or the ZooKeeper node that lists them`, Required: true,
	}
}

// ListedAt returns the ZooKeeper node that a servers option names. If the option lists the servers itself, isListed is
// false.
func ListedAt(servers *spec.Node) (_ zookeeper.Node, isListed bool) {
	if servers.Get("zookeeper") == nil && servers.Get("path") == nil {
		return zookeeper.Node{}, false
	}
	return ReadNode(servers.Options(listOptions...)), true
}
