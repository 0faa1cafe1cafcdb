package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Redis starts a Redis that keeps its data when it is killed.
func Redis(dir string) (*Process, error) { return redisWith(dir, "appendonly yes") }

// SecureRedis starts a Redis that speaks only TLS, and asks for a password and a client certificate.
// The certificate is its own, its clients' and the authority for both.
func SecureRedis(dir, password, certFile, keyFile string) (*Process, error) {
	port := freePort()
	return start(dir, loopback(port), accepts(loopback(port)), "redis-server", "--bind", "127.0.0.1", "--port", "0",
		"--tls-port", port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile,
		"--requirepass", password, "--save", "")
}

// redisWith starts a Redis, or a Sentinel, with these lines in its configuration.
func redisWith(dir string, lines ...string) (*Process, error) {
	port, file := freePort(), filepath.Join(dir, "redis.conf")
	command := []string{"redis-server", file}
	if strings.HasPrefix(lines[0], "sentinel ") {
		command = append(command, "--sentinel")
	} else {
		lines = append(lines, `save ""`, "repl-diskless-sync-delay 0")
	}
	text := strings.Join(append(lines, "bind 127.0.0.1", "port "+port), "\n")
	if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(file, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	return start(dir, loopback(port), says(loopback(port), "PONG", "ping"), command...)
}

// Ask sends one command to a Redis, and returns its answer as text.
func (p *Process) Ask(ctx context.Context, command ...any) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: p.Address, MaxRetries: -1, DialerRetries: 1})
	defer client.Close()
	if err := accepts(p.Address)(ctx); err != nil { // the client would log it
		return "", err
	}
	answer, err := client.Do(ctx, command...).Result()
	return fmt.Sprint(answer), err
}

func says(address, want string, command ...any) func(context.Context) error {
	return func(ctx context.Context) error {
		answer, err := (&Process{Address: address}).Ask(ctx, command...)
		if err == nil && !strings.Contains(answer, want) {
			err = fmt.Errorf("%v answers %q", command, answer)
		}
		return err
	}
}

// Group is servers that work together.
type Group []*Process

// Kill ends them all.
func (g Group) Kill() {
	for _, p := range g {
		p.Kill()
	}
}

// Addresses returns the address of each.
func (g Group) Addresses() (addresses []string) {
	for _, p := range g {
		addresses = append(addresses, p.Address)
	}
	return addresses
}

// add starts one more Redis.
func (g *Group) add(dir string, lines ...string) error {
	p, err := redisWith(filepath.Join(dir, strconv.Itoa(len(*g))), lines...)
	if err == nil {
		*g = append(*g, p)
	}
	return err
}

func (g Group) orKill(err error) (Group, error) {
	if err != nil {
		g.Kill()
		return nil, err
	}
	return g, nil
}

// RedisCluster starts a Cluster of three masters, each of which goes on serving if another dies.
func RedisCluster(dir string) (g Group, err error) {
	const nodes, slots = 3, 16384
	ctx, firstBus := context.Background(), freePort()
	for i, bus := range []string{firstBus, freePort(), freePort()} {
		err := g.add(dir, "cluster-enabled yes", "cluster-port "+bus, "cluster-require-full-coverage no", "appendonly yes")
		if err != nil {
			return g.orKill(err)
		}
		host, port, _ := net.SplitHostPort(g[0].Address)
		_, claimed := g[i].Ask(ctx, "cluster", "addslotsrange", i*slots/nodes, (i+1)*slots/nodes-1)
		_, met := g[i].Ask(ctx, "cluster", "meet", host, port, firstBus)
		if err := errors.Join(claimed, met); err != nil {
			return g.orKill(err)
		}
	}
	for _, p := range g {
		err = errors.Join(err, until(ctx, says(p.Address, "cluster_state:ok\r\ncluster_slots_assigned:16384", "cluster", "info")))
	}
	return g.orKill(err)
}

// RedisSentinel starts a master, its replica and a Sentinel, in that order. The master's name is "main".
func RedisSentinel(dir string) (g Group, err error) {
	if err := g.add(dir, "appendonly no"); err != nil {
		return nil, err
	}
	master := strings.Replace(g[0].Address, ":", " ", 1)
	if err = g.add(dir, "replicaof "+master); err == nil {
		err = until(context.Background(), says(g[1].Address, "master_link_status:up", "info", "replication"))
	}
	if err == nil {
		err = g.add(dir, "sentinel monitor main "+master+" 1", "sentinel down-after-milliseconds main 500", "sentinel failover-timeout main 2000")
	}
	if err == nil {
		err = until(context.Background(), says(g[2].Address, "master-link-status:ok", "sentinel", "replicas", "main"))
	}
	return g.orKill(err)
}
