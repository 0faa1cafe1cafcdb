package hbase

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"path"
	"strings"

	"github.com/go-zookeeper/zk"
)

// findHBase returns why the ZooKeeper does not lead to an HBase, until it once has. For the usual
// mistakes in a store's options, gohbase would only run out of time.
func (t *table) findHBase(ctx context.Context) error {
	if t.found.Load() {
		return nil
	}
	// The calls that wait for the first share its connection: ZooKeeper allows a host only 60.
	looking := t.finding.DoChan("", func() (any, error) {
		ctx, cancel := context.WithTimeout(t.lifetime, t.Timeout*3/4) // so that its error comes before a call's timeout
		defer cancel()
		err := t.askZooKeeper(ctx)
		t.found.Store(err == nil)
		return nil, err
	})
	select {
	case result := <-looking:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *table) askZooKeeper(ctx context.Context) error {
	conn, _, err := zk.Connect(strings.Split(t.quorum, ","), t.Timeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return err
	}
	node, answer := path.Join(t.root, "meta-region-server"), make(chan error, 1)
	go func() {
		data, _, err := conn.Get(node)
		if errors.Is(err, zk.ErrNoNode) || err == nil && len(data) == 0 {
			err = fmt.Errorf("this ZooKeeper has no %s: HBase has not started, or the store needs another root", node)
		} else if err != nil {
			err = fmt.Errorf("no ZooKeeper answers: %w", err)
		}
		answer <- err
	}()
	defer func() { go conn.Close() }() // which waits a second for a server that is silent
	select {
	case err := <-answer:
		return err
	case <-ctx.Done():
		return errors.New("no ZooKeeper answers")
	}
}
