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
	// headStart is how long one name or address is waited for before the next is tried beside it.
	headStart = 250 * time.Millisecond
)

// Dial starts a session with any address of any of the servers.
func Dial(ctx context.Context, servers []string) (*Session, error) {
	return dialer{net.DefaultResolver.LookupHost}.dial(ctx, servers)
}

type dialer struct {
	lookupHost func(ctx context.Context, host string) ([]string, error)
}

// attempt is what came of one server: a name's addresses, an address's session, or an error.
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

// shuffled spreads a fleet's sessions over the ensemble.
func shuffled(servers []string) []string {
	servers = slices.Clone(servers)
	rand.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
	return servers
}

// try resolves a name or connects to an address. It gives up when dialling ends, but a session lasts as long as life.
func (d dialer) try(life, dialling context.Context, server string, attempts chan<- attempt) {
	var a attempt
	if _, err := netip.ParseAddrPort(server); err == nil {
		a.session, a.err = connect(life, dialling, server)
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

func connect(life, dialling context.Context, address string) (_ *Session, err error) {
	s := &Session{}
	s.life, s.end = context.WithCancelCause(life)
	began, begin := context.WithCancel(context.Background())
	defer begin()
	s.conn, _, err = zk.Connect([]string{address}, SessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)),
		zk.WithDialer(func(network, address string, _ time.Duration) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(s.life, network, address)
			if err != nil {
				s.end(err)
			}
			return conn, err
		}),
		zk.WithEventCallback(func(e zk.Event) {
			switch e.State {
			case zk.StateHasSession:
				begin()
			case zk.StateDisconnected:
				s.end(errors.New("the connection to ZooKeeper broke"))
			}
		}))
	if err != nil {
		s.end(err)
		return nil, err
	}
	context.AfterFunc(s.life, s.conn.Close)
	select {
	case <-began.Done():
	case <-s.life.Done():
	case <-dialling.Done():
		s.end(dialling.Err())
	case <-time.After(dialTimeout):
		s.end(fmt.Errorf("no answer from %s in %v", address, dialTimeout))
	}
	if err := context.Cause(s.life); err != nil {
		return nil, err
	}
	return s, nil
}
