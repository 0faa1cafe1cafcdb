package redis

import (
	"net"
	"strconv"
	"strings"
)

// replication is a server's parsed answer to INFO replication.
type replication struct {
	isMaster, isReadOnly bool
	// id is the replication id, which names the server's stream of writes.
	id string
	// formerID is the replication id of the master that this server took over from.
	formerID string
	// offset is the server's position in its stream of writes.
	offset int64
	// confirmed has the offset that each online replica has confirmed.
	confirmed []int64
	// attached has the address of each replica that is connected, whether it is online or still synchronising.
	attached []string
}

func parseReplication(info string) replication {
	fields := infoFields(info)
	r := replication{
		isMaster:   fields["role"] == "master",
		isReadOnly: fields["slave_read_only"] == "1",
		id:         fields["master_replid"],
		formerID:   fields["master_replid2"],
	}
	r.offset, _ = strconv.ParseInt(fields["master_repl_offset"], 10, 64)
	for name, text := range fields {
		if r.isMaster && strings.HasPrefix(name, "slave") && strings.Contains(text, "state=") {
			r.addReplica(text)
		}
	}
	return r
}

// addReplica adds a replica from its line in INFO, such as "ip=10.0.0.2,port=6379,state=online,offset=14,lag=0".
func (r *replication) addReplica(text string) {
	fields := map[string]string{}
	for field := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	r.attached = append(r.attached, net.JoinHostPort(fields["ip"], fields["port"]))
	if fields["state"] == "online" {
		offset, _ := strconv.ParseInt(fields["offset"], 10, 64)
		r.confirmed = append(r.confirmed, offset)
	}
}

// replicasAt returns how many replicas have confirmed an offset.
func (r replication) replicasAt(offset int64) (count int) {
	for _, confirmed := range r.confirmed {
		if confirmed >= offset {
			count++
		}
	}
	return count
}

// infoFields returns the fields in an answer to INFO, by name.
func infoFields(info string) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(info) {
		if name, text, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = text
		}
	}
	return fields
}
