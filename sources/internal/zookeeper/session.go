// Package zookeeper reads, writes and watches ZooKeeper nodes.
//
// A Session ends when its connection breaks, and the caller then dials a new Session. The client library's own
// reconnection is not used, for three reasons. The library resolves host names only once. Its calls take no context. A
// server that has lost its data refuses the reconnecting client forever.
package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/go-zookeeper/zk"
)

// SessionTimeout is how long ZooKeeper is asked to keep the ephemeral nodes of a process that has died.
const SessionTimeout = 10 * time.Second

// Node locates a ZooKeeper node: the servers of its ensemble, and its path.
type Node struct {
	Servers []string
	Path    string
}

// Child returns the path of a node under n.
func (n Node) Child(names ...string) string { return path.Join(n.Path, path.Join(names...)) }

// Session is a ZooKeeper session on one connection. Its calls fail once the connection has broken, or the context that
// was passed to Dial has ended.
type Session struct {
	conn     *zk.Conn
	lifetime context.Context // ends with the session, and its cause says why
	end      context.CancelCauseFunc
}

// Close ends the session. ZooKeeper then removes the session's ephemeral nodes.
func (s *Session) Close() {
	s.conn.Close()
	s.end(nil)
}

// wrapError adds the node's path to an error. If the session has ended, wrapError returns the cause of that instead.
func (s *Session) wrapError(node string, err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(s.lifetime); cause != nil {
		return cause
	}
	return fmt.Errorf("ZooKeeper's node %s: %w", node, err)
}

// Get returns a node's current data, or nil if the node does not exist.
func (s *Session) Get(node string) ([]byte, error) {
	if _, err := s.conn.Sync(node); err != nil { // this server may be behind the leader
		return nil, s.wrapError(node, err)
	}
	data, _, err := s.conn.Get(node)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	}
	return data, s.wrapError(node, err)
}

// ChildData returns the data of each child of a node. A node that does not exist has no children.
func (s *Session) ChildData(node string) (all [][]byte, err error) {
	names, _, err := s.conn.Children(node)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return nil, s.wrapError(node, err)
	}
	for _, name := range names {
		data, err := s.Get(path.Join(node, name))
		if err != nil {
			return nil, err
		}
		if data != nil {
			all = append(all, data)
		}
	}
	return all, nil
}

// Watch calls changed with a node's data, at once and after each change. The data is nil if the node does not exist.
// Watch returns only when changed returns an error or the session fails.
func (s *Session) Watch(node string, changed func(data []byte) error) error {
	for {
		_, _, events, err := s.conn.ExistsW(node) // unlike GetW, ExistsW also watches a node that does not exist
		if err != nil {
			return s.wrapError(node, err)
		}
		data, err := s.Get(node)
		if err == nil {
			err = changed(data)
		}
		if err != nil {
			return err
		}
		select {
		case <-events:
		case <-s.lifetime.Done():
			return context.Cause(s.lifetime)
		}
	}
}

var openToAll = zk.WorldACL(zk.PermAll)

// Put sets a node's data. If the node does not exist, Put creates it as a persistent node.
func (s *Session) Put(node string, data []byte) error {
	err := s.create(node, data, zk.FlagPersistent)
	if errors.Is(err, zk.ErrNodeExists) {
		_, err = s.conn.Set(node, data, -1)
	}
	return s.wrapError(node, err)
}

// TryLock takes a lock by creating an ephemeral node, which lasts as long as the session. If the node already exists, won
// is false.
func (s *Session) TryLock(node string) (won bool, err error) {
	err = s.create(node, nil, zk.FlagEphemeral)
	if errors.Is(err, zk.ErrNodeExists) {
		return false, nil
	}
	return err == nil, s.wrapError(node, err)
}

// PutEphemeral creates an ephemeral node, which lasts as long as the session. It replaces an existing node atomically, so
// that no reader finds the node missing.
func (s *Session) PutEphemeral(node string, data []byte) error {
	err := s.create(node, data, zk.FlagEphemeral)
	if errors.Is(err, zk.ErrNodeExists) {
		_, err = s.conn.Multi(
			&zk.DeleteRequest{Path: node, Version: -1},
			&zk.CreateRequest{Path: node, Data: data, Acl: openToAll, Flags: zk.FlagEphemeral})
	}
	return s.wrapError(node, err)
}

// create creates a node, and any missing parents as persistent nodes.
func (s *Session) create(node string, data []byte, flags int32) error {
	_, err := s.conn.Create(node, data, flags, openToAll)
	if errors.Is(err, zk.ErrNoNode) {
		err = s.create(path.Dir(node), nil, zk.FlagPersistent)
		if err == nil || errors.Is(err, zk.ErrNodeExists) {
			_, err = s.conn.Create(node, data, flags, openToAll)
		}
	}
	return err
}
