package hbase

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/tsuna/gohbase"
	"github.com/tsuna/gohbase/hrpc"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
)

// otherWriter is a program that gives its cells and deletions timestamps of its own.
type otherWriter struct{ gohbase.Client }

func column(text string) map[string]map[string][]byte {
	return map[string]map[string][]byte{testservers.Family: {"v": []byte(text)}}
}

func (o otherWriter) put(t *testing.T, row, text string, timestamp uint64) {
	t.Helper()
	put, _ := hrpc.NewPutStr(t.Context(), testservers.Table, row, column(text), hrpc.TimestampUint64(timestamp))
	if _, err := o.Put(put); err != nil {
		t.Fatal(err)
	}
}

func (o otherWriter) delete(t *testing.T, row string, columns map[string]map[string][]byte, timestamp uint64) {
	t.Helper()
	deletion, _ := hrpc.NewDelStr(t.Context(), testservers.Table, row, columns, hrpc.TimestampUint64(timestamp))
	if _, err := o.Delete(deletion); err != nil {
		t.Fatal(err)
	}
}

func testTimestamps(t *testing.T, s store.Store, zooKeeper string) {
	other := otherWriter{gohbase.NewClient(zooKeeper)}
	defer other.Close()
	micros := uint64(time.Now().UnixMicro())
	beginnings := map[string]func(t *testing.T, row string){
		"a cell":        func(t *testing.T, row string) { other.put(t, row, "theirs", micros) },
		"an old cell":   func(t *testing.T, row string) { other.put(t, row, "theirs", 1) },
		"an empty cell": func(t *testing.T, row string) { other.put(t, row, "", micros) },
		"several versions": func(t *testing.T, row string) {
			for i := range uint64(5) {
				other.put(t, row, "theirs", micros-i)
			}
		},
		"a deleted column": func(t *testing.T, row string) { other.delete(t, row, column(""), micros) },
		"a deleted row":    func(t *testing.T, row string) { other.delete(t, row, nil, micros) },
	}
	for name, begin := range beginnings {
		for _, steps := range []string{"put put delete put swap", "swap swap delete swap put", "delete put delete swap delete"} {
			t.Run(name+": "+steps, func(t *testing.T) {
				row := t.Name()
				begin(t, row)
				for i, step := range strings.Fields(steps) {
					expectToShow(t, s, row, step, strings.Repeat("x", i+1))
				}
				other.put(t, row, "theirs again", uint64(time.Now().UnixMicro()))
				storetest.Expect(t, s, row, "theirs again")
			})
		}
	}

	for name, begin := range beginnings {
		begin(t, "expiring "+name)
		w := storetest.Put("expiring "+name, "x")
		w.TTL = 3 * time.Second
		storetest.Write(t, s, w)
		storetest.Expect(t, s, w.Name, "x")
	}
	for name := range beginnings {
		row := "expiring " + name
		testservers.Eventually(t, row+" expires", func() bool { return storetest.Get(t.Context(), s, row) == "absent" })
		expectToShow(t, s, row, "swap", "back")
	}

	other.delete(t, "for good", column(""), math.MaxInt64-1)
	err := s.Write(t.Context(), []store.Write{storetest.Put("for good", "x")})[0].Err
	if err == nil || !strings.Contains(err.Error(), "major compaction") {
		t.Errorf("a put that nothing can make visible gave %v", err)
	}
}

// expectToShow makes a put, swap or delete, and checks that the next read has its effect.
func expectToShow(t *testing.T, s store.Store, row, step, text string) {
	t.Helper()
	w := storetest.Put(row, text)
	held := store.ReadAll(t.Context(), s, w.Key)[0]
	switch step {
	case "swap":
		w = store.SwapOf(w.Key, held)
		w.Bytes = []byte(text)
	case "delete":
		w = storetest.Delete(row)
		text = "absent"
	}
	if done := storetest.Write(t, s, w); done != (step != "delete" || held.Found) {
		t.Errorf("the %s reported %v", step, done)
	}
	storetest.Expect(t, s, row, text)
}

// interrupted is a connection that runs a function before each call.
type interrupted struct {
	hrpc.RegionClient
	before func()
}

func (c interrupted) QueueRPC(call hrpc.Call) {
	c.before()
	c.RegionClient.QueueRPC(call)
}

// testEventsBetweenCalls has another node store an event before each of a write's calls in turn.
// The outcome must be that of the event and then the write, or of the write and then the event.
func testEventsBetweenCalls(t *testing.T, s *table, otherNode store.Store) {
	if err := s.Warm(t.Context()); err != nil {
		t.Fatal(err)
	}
	conn := s.client.connected(s.client.serverOf("put"))
	var before func()
	conn.server = interrupted{conn.server, func() { before() }}
	for _, held := range []string{"nothing", "old"} {
		for eventAt := 1; eventAt <= 4; eventAt++ {
			row := fmt.Sprint("put ", held, eventAt)
			for written, w := range map[string]store.Write{"loaded": storetest.Put(row, "loaded"), "absent": storetest.Delete(row + " deleted")} {
				if held != "nothing" {
					storetest.Write(t, otherNode, storetest.Put(w.Name, held))
				} else if w.Op == store.Delete {
					continue
				}
				want := written
				calls := 0
				before = func() {
					calls++
					if calls == eventAt {
						want = storeEvent(t, otherNode, w.Key, written)
					}
				}
				storetest.Write(t, s, w)
				storetest.Expect(t, otherNode, w.Name, want)
			}
		}
	}
}

// storeEvent changes a key during a write that leaves it as written. It returns what the key must hold after both.
func storeEvent(t *testing.T, s store.Store, key store.Key, written string) string {
	held := store.ReadAll(t.Context(), s, key)[0]
	event := store.SwapOf(key, held)
	event.Bytes = []byte("event," + string(held.Bytes))
	if outcome := s.Write(t.Context(), []store.Write{event})[0]; !outcome.Done {
		t.Errorf("the event gave %v", outcome)
	}
	if storetest.Format(held) == written {
		return string(event.Bytes)
	}
	return written
}
