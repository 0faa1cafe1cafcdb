package testservers

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"
)

// Table is the table that a new HBase starts with, and Family is that table's column family. The table has several
// regions, as a table in production does.
const (
	Table  = "reco"
	Family = "d"
)

// HBase starts a standalone HBase, from the jars that `make hbase` fetches.
func HBase(dir string) (*Process, error) { return hbase(dir, "localhost", freePort()) }

// ProxiedHBase starts an HBase that has a proxy in front of its region server. Clients dial the host name that the region
// server announces, at the port that it listens on. So the proxy listens on that same port, at a second loopback address.
// Only Linux has a second loopback address by default.
func ProxiedHBase(dir string) (*Proxied, error) {
	const second = "127.0.0.2"
	port := freePort()
	proxy, err := listen(net.JoinHostPort(second, port), loopback(port))
	if err != nil {
		return nil, fmt.Errorf("a second loopback address %w: %w", errNotInstalled, err)
	}
	p, err := hbase(dir, second, port)
	if err != nil {
		proxy.close()
		return nil, err
	}
	return &Proxied{Address: p.Address, Server: p, Proxy: proxy}, nil
}

// hbase starts an HBase whose region server announces itself as regionHost, and listens on regionPort.
func hbase(dir, regionHost, regionPort string) (*Process, error) {
	jars, err := classPath("HBase", "hbase")
	if err != nil {
		return nil, err
	}
	zooKeeperPort := freePort()
	if err := configureHBase(dir, zooKeeperPort, regionHost, regionPort); err != nil {
		return nil, err
	}
	command := []string{
		"java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-cp", dir + ":" + jars,
		"-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true", "--add-modules=jdk.unsupported",
	}
	for name := range strings.FieldsSeq("java.io java.nio sun.nio.ch java.lang java.lang.reflect jdk.internal.ref java.util java.util.concurrent") {
		command = append(command, "--add-opens=java.base/"+name+"=ALL-UNNAMED")
	}
	for name := range strings.FieldsSeq("java.base/jdk.internal.misc java.base/sun.net.dns java.base/sun.net.util java.security.jgss/sun.security.krb5") {
		command = append(command, "--add-exports="+name+"=ALL-UNNAMED")
	}
	logrus.SetLevel(logrus.FatalLevel) // Otherwise gohbase logs every attempt to reach a server that is starting.
	address := loopback(zooKeeperPort)
	return start(dir, address, hasTable(dir, address), append(command, "org.apache.hadoop.hbase.master.HMaster", "start")...)
}

func configureHBase(dir, zooKeeperPort, regionHost, regionPort string) error {
	type property struct {
		Name  string `xml:"name"`
		Value string `xml:"value"`
	}
	site, err := xml.Marshal(struct {
		XMLName    struct{}   `xml:"configuration"`
		Properties []property `xml:"property"`
	}{Properties: []property{
		{"hbase.cluster.distributed", "false"},
		{"hbase.tmp.dir", dir},
		{"hbase.rootdir", "file://" + filepath.Join(dir, "root")},
		{"hbase.zookeeper.property.dataDir", filepath.Join(dir, "zookeeper")},
		// The next three properties put the write-ahead log on a local disk, and let it survive a kill.
		{"hbase.unsafe.stream.capability.enforce", "false"},
		{"hbase.wal.provider", "filesystem"},
		{"fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem"},

		{"hbase.zookeeper.quorum", "127.0.0.1"},
		{"hbase.zookeeper.property.clientPortAddress", "127.0.0.1"},
		{"hbase.zookeeper.property.clientPort", zooKeeperPort},
		{"hbase.master.ipc.address", "127.0.0.1"},
		{"hbase.master.hostname", "localhost"},
		{"hbase.master.port", freePort()},
		{"hbase.master.info.port", "-1"},
		{"hbase.regionserver.ipc.address", "127.0.0.1"},
		{"hbase.unsafe.regionserver.hostname", regionHost},
		{"hbase.regionserver.port", regionPort},
		{"hbase.regionserver.info.port", "-1"},
		// A Freeze must be shorter than this session timeout, and a Restart waits for the old session to expire.
		{"zookeeper.session.timeout.localHBaseCluster", "20000"},
	}})
	const logging = `log4j.rootLogger=INFO,out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.PatternLayout
log4j.appender.out.layout.ConversionPattern=%d %p %c{1}: %m%n
`
	return errors.Join(err, os.MkdirAll(dir, 0o750),
		os.WriteFile(filepath.Join(dir, "hbase-site.xml"), site, 0o600),
		os.WriteFile(filepath.Join(dir, "log4j.properties"), []byte(logging), 0o600))
}

// hasTable returns the readiness check for HBase. Once the master is up, the check creates the table if necessary, and reads
// from each region.
func hasTable(dir, zooKeeper string) func(context.Context) error {
	splits := [][]byte{[]byte("g"), []byte("n")}
	created := false
	return func(ctx context.Context) error {
		// Watch the log first. A client that connects too early backs off for longer than the start takes, and cannot be stopped.
		if log, _ := os.ReadFile(filepath.Join(dir, "log")); !strings.Contains(string(log), "Master has completed initialization") {
			return errors.New("the master is starting")
		}
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		if !created {
			create := hrpc.NewCreateTable(ctx, []byte(Table), map[string]map[string]string{Family: nil}, hrpc.SplitKeys(splits))
			// The admin client has no Close method. It ends when its connection does.
			if err := gohbase.NewAdminClient(zooKeeper).CreateTable(create); err != nil {
				return err
			}
			created = true
		}
		client := gohbase.NewClient(zooKeeper)
		defer client.Close()
		for _, row := range append(splits, []byte("a")) {
			get, _ := hrpc.NewGet(ctx, []byte(Table), row)
			if _, err := client.Get(get); err != nil {
				return err
			}
		}
		return nil
	}
}
