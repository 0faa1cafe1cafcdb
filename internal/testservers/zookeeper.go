package testservers

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"
)

// zooKeeperJar is where Debian installs ZooKeeper. The jar's manifest lists the other jars that it needs.
const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ZooKeeper starts a ZooKeeper of one server, which keeps its data when it is killed.
func ZooKeeper(dir string) (*Process, error) { return zooKeeper(dir, 20_000) }

// ShortSessionZooKeeper is like [ZooKeeper], but its sessions expire after two seconds.
func ShortSessionZooKeeper(dir string) (*Process, error) { return zooKeeper(dir, 2_000) }

func zooKeeper(dir string, sessionMillis int) (*Process, error) {
	if _, err := os.Stat(zooKeeperJar); err != nil {
		return nil, fmt.Errorf("ZooKeeper %w", errNotInstalled)
	}
	port := freePort()
	file := filepath.Join(dir, "zoo.cfg")
	text := fmt.Sprintf("tickTime=250\nmaxSessionTimeout=%d\ndataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%s\nadmin.enableServer=false\n",
		sessionMillis, filepath.Join(dir, "data"), port)
	if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(file, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	ready := func(ctx context.Context) error { return zooKeeperServes(ctx, loopback(port)) }
	return start(dir, loopback(port), ready, "java", "-Xmx128m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dzookeeper.preAllocSize=256",
		"-cp", zooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", file)
}

// zooKeeperServes checks that ZooKeeper is ready. It asks for the status, because ZooKeeper accepts connections before it
// accepts sessions.
func zooKeeperServes(ctx context.Context, address string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return err
	}
	status, err := io.ReadAll(conn)
	if err == nil && !bytes.Contains(status, []byte("Mode: ")) {
		return fmt.Errorf("ZooKeeper answers %q", status)
	}
	return err
}
