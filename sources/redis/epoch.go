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

// masterState is what a master reports about itself. A change in the state shows that writes may have been lost.
type masterState struct {
	// info has the fields of INFO and, in a Cluster, of CLUSTER INFO.
	info map[string]string
	// slots has the master's slots as CLUSTER NODES lists them, including any that are being moved in or out.
	slots string
}

// epochFields has the INFO fields for each line of an epoch after the first line. See store.SameEpoch.
var epochFields = [][]string{
	// A master takes a new replication id when it starts or takes over. It also takes a new id in two cases that lose
	// nothing: when its first replica connects, which may be only redis-cli --rdb, and an hour after its last replica
	// leaves.
	{"master_replid", "cluster_my_epoch"},
	// These fields change when the process restarts, and when the server has been a replica. The count of bytes can be
	// reset, so master_replid2 is included too.
	{"run_id", "total_net_repl_input_bytes", "master_replid2", "cluster_my_epoch"},
}

// Epoch implements store.Store. Redis can lose its latest writes, since replication and persistence both lag behind
// them.
func (d *database) Epoch(ctx context.Context) (string, error) {
	states, err := d.masterStates(ctx)
	if err != nil {
		return "", err
	}
	return epochOf(states), nil
}

// epochOf builds an epoch from the states of all masters. Each line has one part for each master. The first line is for
// comparison with a stored epoch that has only one line.
func epochOf(states []masterState) string {
	line := func(partOf func(masterState) string) string {
		var parts []string
		for _, s := range states {
			parts = append(parts, partOf(s))
		}
		slices.Sort(parts)
		return strings.Join(parts, " ")
	}
	lines := []string{line(func(s masterState) string { return s.formatFields(epochFields[0]) })}
	for _, names := range epochFields {
		lines = append(lines, line(func(s masterState) string { return s.epochPart(names) }))
	}
	return strings.Join(lines, "\n")
}

// epochPart returns the master's part of one line of an epoch. The part includes a hash of the slots, because a node
// can gain or lose a slot and keep its cluster_my_epoch.
func (s masterState) epochPart(names []string) string {
	if s.info["run_id"] == "" || s.info["total_net_repl_input_bytes"] == "" { // as before Redis 7
		names = epochFields[0]
	}
	if s.slots == "" {
		return s.formatFields(names)
	}
	digest := fnv.New64a()
	digest.Write([]byte(s.slots))
	return fmt.Sprintf("%s slots:%x", s.formatFields(names), digest.Sum64())
}

// formatFields formats the named fields as "name:value", and skips any field that the master lacks.
func (s masterState) formatFields(names []string) string {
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
		return masterState{info: infoFields(info)}, withHint(err)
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
	const (
		flagsColumn     = 2
		firstSlotColumn = 8
	)
	for line := range strings.Lines(nodes) {
		if fields := strings.Fields(line); len(fields) > firstSlotColumn && strings.Contains(fields[flagsColumn], "myself") {
			return strings.Join(fields[firstSlotColumn:], " ")
		}
	}
	return ""
}
