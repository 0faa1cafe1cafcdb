package redis

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/recod/recod/sources/internal/remote"
)

// masterState is what a master reports about itself. A change in it shows that writes may have been lost.
type masterState struct {
	// info has the fields of INFO and, in a Cluster, of CLUSTER INFO.
	info map[string]string
	// slots are the slots that CLUSTER NODES lists for it, with any that are being moved in or out.
	slots string
}

// witnesses name the fields that make up each line of an epoch. See store.SameEpoch.
var witnesses = [][]string{
	// A master takes a new replication id when it starts or takes over. It also does when nothing is
	// lost: for its first replica, which may be only redis-cli --rdb, and an hour after its last.
	{"master_replid", "cluster_my_epoch"},
	// These change with the process, and when it has been a replica. The count of bytes can be reset, which
	// master_replid2 makes up for.
	{"run_id", "total_net_repl_input_bytes", "master_replid2", "cluster_my_epoch"},
}

// Epoch implements store.Store: replication and persistence both lag behind the writes.
func (d *database) Epoch(ctx context.Context) (string, error) {
	states, err := d.masterStates(ctx)
	if err != nil {
		return "", err
	}
	return epochOf(states), nil
}

func epochOf(states []masterState) string {
	line := func(spell func(masterState) string) string {
		var parts []string
		for _, s := range states {
			parts = append(parts, spell(s))
		}
		slices.Sort(parts)
		return strings.Join(parts, " ")
	}
	lines := []string{line(func(s masterState) string { return s.spell(witnesses[0]) })}
	for _, names := range witnesses {
		lines = append(lines, line(func(s masterState) string { return s.witness(names) }))
	}
	return strings.Join(lines, "\n")
}

// witness returns a master's part of a line. A node can gain or lose a slot and keep its cluster_my_epoch.
func (s masterState) witness(names []string) string {
	if s.info["run_id"] == "" || s.info["total_net_repl_input_bytes"] == "" { // as before Redis 7
		names = witnesses[0]
	}
	if s.slots == "" {
		return s.spell(names)
	}
	digest := fnv.New64a()
	digest.Write([]byte(s.slots))
	return fmt.Sprintf("%s slots:%x", s.spell(names), digest.Sum64())
}

// spell returns the named fields as "name:value", and skips any that the master lacks.
func (s masterState) spell(names []string) string {
	var fields []string
	for _, name := range names {
		if text, ok := s.info[name]; ok {
			fields = append(fields, name+":"+text)
		}
	}
	return strings.Join(fields, " ")
}

// isMovingSlot reports whether a slot is being moved to or from the master, which CLUSTER NODES shows in brackets.
func (s masterState) isMovingSlot() bool { return strings.Contains(s.slots, "[") }

// masterStates asks every master for its state.
func (d *database) masterStates(ctx context.Context) ([]masterState, error) {
	masters, err := d.allMasters(ctx)
	if err != nil {
		return nil, err
	}
	var states []masterState
	for name, master := range masters {
		s, err := remote.Call(ctx, d.guard, remote.Read, name, func(ctx context.Context) (masterState, error) {
			return d.stateOf(ctx, master)
		})
		if err != nil {
			return nil, err
		}
		states = append(states, s)
	}
	return states, nil
}

func (d *database) stateOf(ctx context.Context, master goredis.Cmdable) (masterState, error) {
	info, err := master.Info(ctx).Result()
	if err != nil || d.cluster == nil {
		return masterState{info: infoFields(info)}, explain(err)
	}
	clusterInfo, err := master.ClusterInfo(ctx).Result()
	if err != nil {
		return masterState{}, err
	}
	nodes, err := master.ClusterNodes(ctx).Result()
	return masterState{info: infoFields(info + "\n" + clusterInfo), slots: ownSlots(nodes)}, err
}

// ownSlots returns the slots in the line of CLUSTER NODES that is about the node itself.
func ownSlots(nodes string) string {
	const flags, firstSlot = 2, 8
	for line := range strings.Lines(nodes) {
		if fields := strings.Fields(line); len(fields) > firstSlot && strings.Contains(fields[flags], "myself") {
			return strings.Join(fields[firstSlot:], " ")
		}
	}
	return ""
}
