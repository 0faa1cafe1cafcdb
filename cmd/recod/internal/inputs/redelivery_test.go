package inputs

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/setaside"
	"github.com/recod/recod/sources/input"
)

// deliver stores the messages from an offset on, without retries.
func (n *node) deliver(from int, bodies []string) ([]events.Outcome, error) {
	var messages []delivered
	for offset := from; offset < len(bodies); offset++ {
		messages = append(messages, delivered{Message: input.Message{
			Name: fmt.Sprint(offset), Stream: 1, Offset: uint64(offset), Time: time.UnixMilli(1_700_000_000_000 + int64(offset/2)), Body: []byte(bodies[offset]),
		}})
	}
	p := activePlan(n.Engine)
	return newWorker(n.Engine, p.Inputs[0], n.dir, n.logger).store(n.t.Context(), p, messages, func(error) bool { return false })
}

var unreadRules = (&topic{address: "127.0.0.1:1"}).rules("", namedEvents)

func TestANodeCanDieAfterAnyWrite(t *testing.T) {
	bodies := []string{
		watch("7", "a"), watch("8", "a"), watch("7", "a"), watch("7", "b"), watch("9", "c"),
		`{"event": "ban", "item": "c"}`, watch("8", "c"), watch("9", "b"), watch("7", "d"),
	}
	for writes, isWhole := 0, false; !isWhole; writes++ {
		main := newStorage()
		main.failAfter(writes)
		_, err := openNode(t, main, unreadRules).deliver(0, bodies[:7])
		isWhole = err == nil

		// The next node gets a batch with other bounds, and then gets most of it again.
		main.failAfter(-1)
		next := openNode(t, main, unreadRules)
		for from := range 2 {
			_, err = next.deliver(from, bodies)
			must(t, err)
		}
		got := fmt.Sprint(next.history("7"), ", ", next.history("8"), ", ", next.history("9"), "; ", next.counts("plays"), "; ", next.counts("viewers"))
		next.expect(fmt.Sprint("after ", writes, " writes"), got, "d b a, c a, b c; a=3 b=2 c=1 d=1; a=2 b=2 c=2 d=1")
	}
}

// withSetAside returns a worker that has not started, and that has set aside some messages.
func (n *node) withSetAside(bodies ...string) *worker {
	w := newWorker(n.Engine, activePlan(n.Engine).Inputs[0], n.dir, n.logger)
	for i, body := range bodies {
		must(n.t, w.aside.Add(fmt.Sprint(i), setaside.Message{Name: fmt.Sprint("watches-0@", i), Body: []byte(body)}, 0))
	}
	return w
}

func TestARetryOfSetAsideMessagesCanBeInterruptedAfterAnyWrite(t *testing.T) {
	stopping, stop := context.WithCancel(t.Context())
	stop()
	for writes, isWhole := 0, false; !isWhole; writes++ {
		main := newStorage()
		n := openNode(t, main, unreadRules)
		w := n.withSetAside(watch("7", "a"), watch("7", "b"), watch("7", "c"))
		main.failAfter(writes)
		_ = w.retrySetAside(stopping) // It gives up at the first failure.
		isWhole = w.aside.Files() == nil
		main.failAfter(-1)
		must(t, n.withSetAside().retrySetAside(t.Context()))
		n.expect(fmt.Sprint("after ", writes, " writes"), n.counts("plays")+n.setAsideNames(), "a=1 b=1 c=1")
	}
}

func TestAMessageIsCountedAlthoughALaterOneWasCountedAtAnEarlierRetry(t *testing.T) {
	main := newStorage()
	main.values["his_damaged"] = []byte("not a list")
	const like = "  like: [{prepend: history}, {add: plays}]\n"
	rules := strings.Replace(unreadRules, "  forget:", like+"  forget:", 1)
	n := openNode(t, main, rules)
	w := n.withSetAside(`{"event": "share", "item": "a"}`, `{"event": "like", "uid": "damaged", "item": "b"}`)
	must(t, w.retrySetAside(t.Context()))
	n.reload(strings.Replace(rules, like, like+"  share: [{add: plays}]\n", 1))
	must(t, w.retrySetAside(t.Context()))
	n.expect("plays", n.counts("plays"), "a=1 b=1")
}

func TestMessagesWithOneEventIDCountOnce(t *testing.T) {
	const repeated = `{"uid": "7", "item": "a", "event_id": "e1"}`
	bodies := []string{repeated, repeated, `{"uid": "7", "item": "a", "event_id": "e2"}`, repeated}

	// The node remembers the ids itself if the store cannot expire keys.
	main := newStorage()
	n := openNode(t, main, unreadRules)
	main.failAfter(0)
	if _, err := n.deliver(0, bodies); err == nil {
		t.Fatal("the store did not fail")
	}
	main.failAfter(-1)
	_, err := n.deliver(0, bodies)
	must(t, err)
	n.expect("plays", n.counts("plays"), "a=2")

	shared := unreadRules + fmt.Sprintf("stores: {main: {type: embedded, path: %q}}", filepath.Join(t.TempDir(), "main.db"))
	for from := range bodies {
		n := openNode(t, nil, shared)
		_, err := n.deliver(from, bodies[:from+1])
		must(t, err)
		n.expect("plays", n.counts("plays"), []string{"a=1", "a=1", "a=2", "a=2"}[from])
	}
}
