package testservers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis starts a Redis that keeps its data when it is killed.
func Redis(dir string) (*Process, error) { return redisWith(dir, "appendonly yes") }

// SecureRedis starts a Redis that speaks only TLS, and requires a password and a client certificate. certFile serves as the
// server's certificate, as the clients' certificate, and as the authority for both.
func SecureRedis(dir, password, certFile, keyFile string) (*Process, error) {
	port := freePort()
	return start(dir, loopback(port), accepts(loopback(port)), "redis-server", "--bind", "127.0.0.1", "--port", "0",
		"--tls-port", port, "--tls-cert-file", certFile, "--tls-key-file", keyFile, "--tls-ca-cert-file", certFile,
		"--requirepass", password, "--save", "")
}

// redisWith starts a Redis, or a Sentinel, with these lines in its configuration.
func redisWith(dir string, lines ...string) (*Process, error) {
	port := freePort()
	file := filepath.Join(dir, "redis.conf")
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
	return start(dir, loopback(port), answers(loopback(port), "PONG", "ping"), command...)
}

// Ask sends one command to a Redis, and returns its answer as text.
func (p *Process) Ask(ctx context.Context, command ...any) (string, error) {
	client := redis.NewClient(&redis.Options{Addr: p.Address, MaxRetries: -1, DialerRetries: 1})
	defer client.Close()
	if err := accepts(p.Address)(ctx); err != nil { // Check first, because go-redis logs a failed dial.
		return "", err
	}
	answer, err := client.Do(ctx, command...).Result()
	return fmt.Sprint(answer), err
}

// answers returns a check that succeeds if the Redis at address answers a command with text that contains want.
func answers(address, want string, command ...any) func(context.Context) error {
	return func(ctx context.Context) error {
		answer, err := (&Process{Address: address}).Ask(ctx, command...)
		if err == nil && !strings.Contains(answer, want) {
			err = fmt.Errorf("%v answers %q", command, answer)
		}
		return err
	}
}

// Group is a set of servers that work together, such as the nodes of a Redis Cluster.
type Group []*Process

// Kill ends every server in the group.
func (g Group) Kill() {
	for _, p := range g {
		p.Kill()
	}
}

// Addresses returns the address of each server, in order.
func (g Group) Addresses() (addresses []string) {
	for _, p := range g {
		addresses = append(addresses, p.Address)
	}
	return addresses
}

// add starts a Redis with these lines in its configuration, and adds it to the group.
func (g *Group) add(dir string, lines ...string) error {
	p, err := redisWith(filepath.Join(dir, strconv.Itoa(len(*g))), lines...)
	if err == nil {
		*g = append(*g, p)
	}
	return err
}

// orKill returns the group if err is nil. Otherwise it kills the group, and returns err.
func (g Group) orKill(err error) (Group, error) {
	if err != nil {
		g.Kill()
		return nil, err
	}
	return g, nil
}

// RedisCluster starts a Cluster of three masters, each of which goes on serving if another dies.
func RedisCluster(dir string) (g Group, err error) {
	const nodes = 3
	const slots = 16384
	ctx := context.Background()
	firstBus := freePort()
	for i, bus := range []string{firstBus, freePort(), freePort()} {
		err := g.add(dir, "cluster-enabled yes", "cluster-port "+bus, "cluster-require-full-coverage no", "appendonly yes")
		if err != nil {
			return g.orKill(err)
		}
		host, port, _ := net.SplitHostPort(g[0].Address)
		_, slotsErr := g[i].Ask(ctx, "cluster", "addslotsrange", i*slots/nodes, (i+1)*slots/nodes-1)
		_, meetErr := g[i].Ask(ctx, "cluster", "meet", host, port, firstBus)
		if err := errors.Join(slotsErr, meetErr); err != nil {
			return g.orKill(err)
		}
	}
	for _, p := range g {
		err = errors.Join(err, retry(ctx, answers(p.Address, "cluster_state:ok\r\ncluster_slots_assigned:16384", "cluster", "info")))
	}
	return g.orKill(err)
}

// RedisShard starts a Cluster of one master and its replica, in that order.
func RedisShard(dir string) (g Group, err error) {
	ctx := context.Background()
	masterBus := freePort()
	for _, bus := range []string{masterBus, freePort()} {
		if err := g.add(dir, "cluster-enabled yes", "cluster-port "+bus); err != nil {
			return g.orKill(err)
		}
	}
	host, port, _ := net.SplitHostPort(g[0].Address)
	id, idErr := g[0].Ask(ctx, "cluster", "myid")
	_, slotsErr := g[0].Ask(ctx, "cluster", "addslotsrange", 0, 16383)
	_, meetErr := g[1].Ask(ctx, "cluster", "meet", host, port, masterBus)
	if err := errors.Join(idErr, slotsErr, meetErr); err != nil {
		return g.orKill(err)
	}
	return g.orKill(errors.Join(
		retry(ctx, answers(g[1].Address, "OK", "cluster", "replicate", id)),
		retry(ctx, answers(g[0].Address, "slave", "cluster", "nodes")),
		retry(ctx, answers(g[0].Address, "cluster_state:ok", "cluster", "info")),
		g.awaitReplicas(),
	))
}

// awaitReplicas waits until every other server in the group confirms a write to the first server.
func (g Group) awaitReplicas() error {
	client := redis.NewClient(&redis.Options{Addr: g[0].Address, PoolSize: 1})
	defer client.Close()
	return retry(context.Background(), func(ctx context.Context) error {
		// A replica is listed as online a moment before the master begins to send it writes.
		writeErr := errors.Join(client.Set(ctx, "replicated", "", 0).Err(), client.Del(ctx, "replicated").Err())
		confirmed, err := client.Wait(ctx, len(g)-1, 100*time.Millisecond).Result()
		if err == nil && int(confirmed) < len(g)-1 {
			err = fmt.Errorf("only %d replicas confirm a write", confirmed)
		}
		return errors.Join(writeErr, err)
	})
}

// RedisReplicated returns a function that starts a master and its replicas. The master is first in the group.
func RedisReplicated(replicas int) func(dir string) (Group, error) {
	return func(dir string) (g Group, err error) {
		if err := g.add(dir, "appendonly no"); err != nil {
			return nil, err
		}
		for range replicas {
			if err := g.add(dir, "replicaof "+strings.Replace(g[0].Address, ":", " ", 1)); err != nil {
				return g.orKill(err)
			}
		}
		return g.orKill(g.awaitReplicas())
	}
}

// RedisSentinel returns a function that starts a master, its replicas and a Sentinel, in that order. The master's name is
// "main". The Sentinel considers a server down once the server has not answered for downAfter.
func RedisSentinel(replicas int, downAfter time.Duration) func(dir string) (Group, error) {
	return func(dir string) (Group, error) {
		g, err := RedisReplicated(replicas)(dir)
		if err != nil {
			return nil, err
		}
		err = g.add(dir, "sentinel monitor main "+strings.Replace(g[0].Address, ":", " ", 1)+" 1",
			fmt.Sprint("sentinel down-after-milliseconds main ", downAfter.Milliseconds()),
			fmt.Sprint("sentinel failover-timeout main ", 4*downAfter.Milliseconds()))
		if err != nil {
			return g.orKill(err)
		}
		return g.orKill(retry(context.Background(), func(ctx context.Context) error {
			listed, err := g[len(g)-1].Ask(ctx, "sentinel", "replicas", "main")
			if err == nil && strings.Count(listed, "master-link-status:ok") < replicas {
				err = fmt.Errorf("the Sentinel knows only %s", listed)
			}
			return err
		}))
	}
}
