// Package zookeeper reads, writes and follows ZooKeeper's nodes.
//
// A session here ends with its connection, and whoever needs one dials again. The client library would
// reconnect by itself, but it resolves names only once, its calls take no context, and a server that has
// lost its data refuses it for good.
package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/go-zookeeper/zk"
)

// SessionTimeout is how long ZooKeeper is asked to keep the nodes of a process that has died.
const SessionTimeout = 10 * time.Second

// Node is a node of some ensemble.
type Node struct {
	Servers []string
	Path    string
}

// Child returns the path of a node under n.
func (n Node) Child(names ...string) string { return path.Join(n.Path, path.Join(names...)) }

// Session is a connection, whose calls fail once it has broken or the context of Dial has ended.
type Session struct {
	conn *zk.Conn
	life context.Context
	end  context.CancelCauseFunc
}

// Close ends the session, which removes its own nodes.
func (s *Session) Close() {
	s.conn.Close()
	s.end(nil)
}

func (s *Session) explain(node string, err error) error {
	if err == nil {
		return nil
	} else if cause := context.Cause(s.life); cause != nil {
		return cause
	}
	return fmt.Errorf("ZooKeeper's node %s: %w", node, err)
}

// Get returns what a node holds now, or nil if there is no such node.
func (s *Session) Get(node string) ([]byte, error) {
	if _, err := s.conn.Sync(node); err != nil { // this server may be behind the leader
		return nil, s.explain(node, err)
	}
	data, _, err := s.conn.Get(node)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	}
	return data, s.explain(node, err)
}

// Children returns what each node under one holds.
func (s *Session) Children(node string) (all [][]byte, err error) {
	names, _, err := s.conn.Children(node)
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return nil, s.explain(node, err)
	}
	for _, name := range names {
		if data, err := s.Get(path.Join(node, name)); err != nil {
			return nil, err
		} else if data != nil {
			all = append(all, data)
		}
	}
	return all, nil
}

// Watch calls changed with what a node holds, or nil, at once and after each change. It returns when
// that or the session fails.
func (s *Session) Watch(node string, changed func(data []byte) error) error {
	for {
		_, _, events, err := s.conn.ExistsW(node) // which, unlike GetW, also watches a node that is not there
		if err != nil {
			return s.explain(node, err)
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
		case <-s.life.Done():
			return context.Cause(s.life)
		}
	}
}

var openToAll = zk.WorldACL(zk.PermAll)

// Put makes a node hold data.
func (s *Session) Put(node string, data []byte) error {
	err := s.create(node, data, zk.FlagPersistent)
	if errors.Is(err, zk.ErrNodeExists) {
		_, err = s.conn.Set(node, data, -1)
	}
	return s.explain(node, err)
}

// Claim makes a node that lasts as long as the session, unless there is one.
func (s *Session) Claim(node string) (won bool, err error) {
	err = s.create(node, nil, zk.FlagEphemeral)
	if errors.Is(err, zk.ErrNodeExists) {
		return false, nil
	}
	return err == nil, s.explain(node, err)
}

// Announce makes a node that lasts as long as the session. It replaces any that is there, with no gap.
func (s *Session) Announce(node string, data []byte) error {
	err := s.create(node, data, zk.FlagEphemeral)
	if errors.Is(err, zk.ErrNodeExists) {
		_, err = s.conn.Multi(
			&zk.DeleteRequest{Path: node, Version: -1},
			&zk.CreateRequest{Path: node, Data: data, Acl: openToAll, Flags: zk.FlagEphemeral})
	}
	return s.explain(node, err)
}

// create makes any parents too.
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
