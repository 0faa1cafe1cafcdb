package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	dialTimeout   = 2 * time.Second
	lookupTimeout = 3 * time.Second
	// headStart is how long an attempt runs before the next attempt starts in parallel.
	headStart = 250 * time.Millisecond
)

// Dial starts a session with the first address of any server that answers. The session lasts until ctx ends, the
// connection breaks or the session is closed.
func Dial(ctx context.Context, servers []string) (*Session, error) {
	return dialer{net.DefaultResolver.LookupHost}.dial(ctx, servers)
}

// dialer starts sessions. Tests replace its resolver.
type dialer struct {
	lookupHost func(ctx context.Context, host string) ([]string, error)
}

// attempt is the result of trying one server: the addresses of a host name, a session with an address, or an error.
type attempt struct {
	addresses []string
	session   *Session
	err       error
}

func (d dialer) dial(ctx context.Context, servers []string) (*Session, error) {
	dialling, stop := context.WithCancel(ctx)
	defer stop()
	attempts := make(chan attempt)
	untried := shuffled(servers)
	var failures []string
	for running := 0; running > 0 || len(untried) > 0; {
		if len(untried) > 0 {
			go d.try(ctx, dialling, untried[0], attempts)
			untried = untried[1:]
			running++
		}
		select {
		case a := <-attempts:
			running--
			if a.session != nil {
				return a.session, nil
			}
			if a.err != nil {
				failures = append(failures, a.err.Error())
			}
			untried = append(shuffled(a.addresses), untried...)
		case <-time.After(headStart):
		case <-ctx.Done():
			return nil, fmt.Errorf("no ZooKeeper answers at %s: %w", strings.Join(servers, ", "), context.Cause(ctx))
		}
	}
	slices.Sort(failures)
	return nil, fmt.Errorf("no ZooKeeper answers at %s: %s", strings.Join(servers, ", "), strings.Join(failures, "; "))
}

// shuffled returns the servers in random order, which spreads a fleet's sessions over the ensemble.
func shuffled(servers []string) []string {
	servers = slices.Clone(servers)
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	return servers
}

// try resolves a host name or connects to an IP address, and sends the result to attempts. It gives up when dialling
// ends. A session that it starts lasts until lifetime ends.
func (d dialer) try(lifetime, dialling context.Context, server string, attempts chan<- attempt) {
	var a attempt
	if _, err := netip.ParseAddrPort(server); err == nil {
		a.session, a.err = connect(lifetime, dialling, server)
	} else {
		a.addresses, a.err = d.resolve(dialling, server)
	}
	select {
	case attempts <- a:
	case <-dialling.Done():
		if a.session != nil {
			a.session.Close()
		}
	}
}

func (d dialer) resolve(ctx context.Context, server string) (addresses []string, err error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ips, err := d.lookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	for _, ip := range ips {
		address, err := netip.ParseAddrPort(net.JoinHostPort(ip, port))
		if err != nil {
			return nil, err
		}
		addresses = append(addresses, address.String())
	}
	return addresses, nil
}

// connect starts a session with one IP address. The session ends at the first failed dial or disconnection, so the
// client library never reconnects.
func connect(lifetime, dialling context.Context, address string) (_ *Session, err error) {
	s := &Session{}
	s.lifetime, s.end = context.WithCancelCause(lifetime)
	established, markEstablished := context.WithCancel(context.Background())
	defer markEstablished()
	s.conn, _, err = zk.Connect([]string{address}, SessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(s.lifetime, network, address)
			if err != nil {
				s.end(err)
			}
			return conn, err
		}),
		zk.WithEventCallback(func(e zk.Event) {
			switch e.State {
			case zk.StateHasSession:
				markEstablished()
			case zk.StateDisconnected:
				s.end(errors.New("the connection to ZooKeeper broke"))
			}
		}))
	if err != nil {
		s.end(err)
		return nil, err
	}
	context.AfterFunc(s.lifetime, s.conn.Close)
	select {
	case <-established.Done():
	case <-s.lifetime.Done():
	case <-dialling.Done():
		s.end(dialling.Err())
	case <-time.After(dialTimeout):
		s.end(fmt.Errorf("timeout: no answer from %s in %v", address, dialTimeout))
	}
	if err := context.Cause(s.lifetime); err != nil {
		return nil, err
	}
	return s, nil
}
