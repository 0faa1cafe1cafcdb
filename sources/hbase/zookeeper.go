package hbase

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"path"
	"strconv"
	"strings"

	"github.com/tsuna/gohbase/pb"
	"github.com/tsuna/gohbase/region"
	"google.golang.org/protobuf/proto"

	"github.com/recod/recod/sources/internal/zookeeper"
)

// findMeta returns the location of hbase:meta, the table that lists the regions of every table.
func (c *client) findMeta(ctx context.Context) (*location, error) {
	if meta := c.meta.Load(); meta.usable() {
		return meta, nil
	}
	// Concurrent callers share one lookup, because ZooKeeper by default allows a host only 60 connections.
	return singleFlight(ctx, &c.metaLookups, "", func() (*location, error) {
		server, err := c.askZooKeeper()
		if err != nil {
			return nil, outage{err}
		}
		meta := newLocation(region.NewInfo(0, []byte("hbase"), []byte("meta"), []byte("hbase:meta,,1"), nil, nil), server)
		c.meta.Store(meta)
		return meta, nil
	})
}

// askZooKeeper returns the address of the server that hosts hbase:meta.
func (c *client) askZooKeeper() (server string, err error) {
	limit := c.Timeout * 3 / 4 // callers should see ZooKeeper's error, and not their own timeout
	ctx, endSession := context.WithTimeoutCause(c.lifetime, limit, fmt.Errorf("timeout: no answer in %v", limit))
	defer endSession()
	session, err := zookeeper.Dial(ctx, strings.Split(c.quorum, ","))
	if err != nil {
		return "", err
	}
	node := path.Join(c.root, "meta-region-server")
	data, err := session.Get(node)
	if err != nil {
		return "", err
	}
	if len(data) == 0 {
		return "", fmt.Errorf("this ZooKeeper has no %s: HBase has not started, or the store needs another root", node)
	}
	server, err = parseMetaServer(data)
	if err != nil {
		return "", fmt.Errorf("ZooKeeper's node %s is not in HBase's format: %w", node, err)
	}
	return server, nil
}

// parseMetaServer returns the address in ZooKeeper's meta-region-server node. The node holds the byte 0xff, a length,
// that many bytes about the writer, "PBUF" and a protocol buffer.
func parseMetaServer(data []byte) (address string, err error) {
	const headerBytes = 5
	if len(data) < headerBytes || data[0] != 0xff {
		return "", errors.New("it has no header")
	}
	start := headerBytes + int64(binary.BigEndian.Uint32(data[1:]))
	if start > int64(len(data)) {
		return "", errors.New("it is cut short")
	}
	message, ok := bytes.CutPrefix(data[start:], []byte("PBUF"))
	if !ok {
		return "", errors.New("it has no protocol buffer")
	}
	var meta pb.MetaRegionServer
	if err := proto.Unmarshal(message, &meta); err != nil {
		return "", err
	}
	host := meta.GetServer().GetHostName()
	port := meta.GetServer().GetPort()
	if host == "" || port == 0 {
		return "", errors.New("it names no server")
	}
	return net.JoinHostPort(host, strconv.FormatUint(uint64(port), 10)), nil
}
