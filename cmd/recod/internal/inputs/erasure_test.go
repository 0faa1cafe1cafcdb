package inputs

import (
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/engine/erase"
)

func TestAnErasedUsersEarlierMessagesAreSkipped(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	k.send(watch("7", "before"), `{"uid": 7, "item": "number"}`, `{"uid": "7"}`, watch("8", "other"))
	n := openNode(t, nil, k.rules("", "")+"stores: {main: {type: embedded}}")
	for _, uid := range []string{"7", "9"} {
		_, err := n.Erase(t.Context(), map[string]any{"uid": uid})
		must(t, err)
	}
	k.produce(&kgo.Record{Value: []byte(watch("7", "after")), Timestamp: time.Now().Add(time.Millisecond)})
	n.run()
	k.awaitCommitted(5)
	n.expect("history", n.history("7"), "after")
	n.expect("plays", n.counts("plays"), "after=1 other=1")
	n.expect("set aside", n.setAsideNames(), "")
	if lines := journalled(n); len(lines) != 2 {
		t.Errorf("the journal has %v", lines)
	}
}

func TestAnErasureWaitsForTheBatchThatIsUnderWay(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	main := newStorage()
	main.failAfter(0)
	n := openNode(t, main, k.rules("", ""))
	n.run()
	k.send(watch("7", "a"))
	n.awaitLog("the store is down")
	var erasure sync.WaitGroup
	erasure.Go(func() {
		if err := n.Forget(erase.Notice{AwaitsBatches: true}); err != nil {
			t.Error(err)
		}
	})
	main.failAfter(-1) // The batch goes on only after its pause.
	erasure.Wait()
	n.expect("history", n.history("7"), "a")
}
