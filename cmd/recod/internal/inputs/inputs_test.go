package inputs

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/internal/testservers"
)

func TestMessagesBecomeEvents(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	yesterday := time.Now().Add(-24 * time.Hour).Truncate(time.Millisecond)
	k.send(watch("7", "a"), watch("7", "b"), watch("7", "c"), watch("7", "a"), `{"event": "forget", "uid": 7, "item": "c"}`,
		`{"uid": "8", "item": "a", "player": {"codec": "av1"}}`)
	k.produce(
		&kgo.Record{Value: []byte(watch("7", "old")), Timestamp: yesterday},
		&kgo.Record{Value: []byte(watch("8", "early")), Timestamp: time.Now().Add(time.Hour)},
		&kgo.Record{Key: []byte("a tombstone")},
	)
	n := openNode(t, newStorage(), k.rules("", namedEvents))
	n.run()
	k.awaitCommitted(9)
	n.expect("7's history", n.history("7"), "a b old")
	n.expect("8's history", n.history("8"), "early a")
	n.expect("plays", n.counts("plays"), "a=3 b=1 c=1 early=1 old=1")
	n.expect("viewers", n.counts("viewers"), "a=2 b=1 c=1 early=1 old=1")
	n.expect("set aside", n.setAsideNames(), "")
	n.awaitLog("member=player")
	times := map[string]time.Time{}
	for _, line := range journalled(n) {
		n.expect("the event's id", line.EventID, line.Message)
		times[line.Message] = line.Time
	}
	if len(times) != 8 || !times["watches-0@6"].Equal(yesterday) {
		t.Errorf("the journal has %v", times)
	}
}

func TestABadMessageIsSetAsideAndTriedAgainByNewRules(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	main := newStorage()
	main.values["his_damaged"] = []byte("not a list")
	k.send("not JSON", `{"uid": "7"}`, `{"event": "like", "uid": "7", "item": "liked"}`, `{"uid": "erased", "item": "x", "event": "like"}`,
		"{\"uid\": \"\xff\", \"item\": \"x\"}", watch("damaged", "x"), `{"event": "forget", "uid": "damaged", "item": "x"}`, watch("7", "a"))
	n := openNode(t, main, k.rules("", namedEvents))
	n.run()
	k.awaitCommitted(8)
	n.expect("history", n.history("7"), "a")
	reasons := n.reasons()
	for offset, want := range []string{"JSON object", "item is required", `unknown event "like"`, "like", "UTF-8", "history", "cannot be read"} {
		if got := reasons[fmt.Sprint("watches-0@", offset)]; !strings.Contains(got, want) {
			t.Errorf("message %d was set aside for %q, want %q", offset, got, want)
		}
	}

	report, err := n.Erase(t.Context(), map[string]any{"uid": "erased"})
	if report.SetAside != 1 {
		t.Errorf("the erasure gave %+v, %v", report, err)
	}
	n.reload(strings.Replace(k.rules("", namedEvents), "  forget:", "  like: [{prepend: history}, {add: plays}]\n  forget:", 1))
	n.awaitLog("stored=1 left=5")
	n.expect("set aside", n.setAsideNames(), "watches-0@0 watches-0@1 watches-0@4 watches-0@5 watches-0@6")
	n.expect("plays", n.counts("plays"), "a=1 liked=1")
	n.expect("the erased user's history", n.history("erased"), "")
	if joins := strings.Count(n.logged(), "msg=consuming"); joins != 1 {
		t.Errorf("the input started %d times, although the reload kept it", joins)
	}
}

func TestAWrongNameForTheUserLosesNoHistory(t *testing.T) {
	t.Parallel()
	for _, mistake := range []string{"members: {uid: usr}", ""} {
		k := fakeTopic(t, 1)
		k.send(`{"user": 7, "item": "a"}`, `{"user": 7, "item": "b"}`, `{"user": null, "item": "a"}`)
		n := openNode(t, newStorage(), k.rules("", mistake))
		n.run()
		k.awaitCommitted(3)
		n.awaitLog(`level=WARN msg="messages that lack a member are set aside"`)
		n.reload(k.rules("", "members: {uid: user}"))
		n.await(3, 3)
		n.expect("history", n.history("7"), "b a")
		n.expect("plays", n.counts("plays"), "a=2 b=1")
	}
}

func TestTwoInputsTakeTheirOwnMessagesFromOneTopic(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	k.send(`{"type": "play", "video": "a"}`, `{"type": "pause"}`, `{"type": "play", "video": null}`, `{"type": "like", "item": "a"}`, `{"type": "play", "video": "b"}`)
	rules := strings.Replace(k.rules("", "only: {type: play}, members: {item: video}"), "  forget:", "  like: [{add: plays}]\n  forget:", 1)
	n := openNode(t, newStorage(), rules)
	n.run()
	k.awaitCommitted(5)
	n.expect("set aside", fmt.Sprint(n.reasons()), "map[watches-0@2:item is required (item is the message's video)]")
	likes := fmt.Sprintf("inputs: {likes: {kafka: {brokers: %q, topic: watches, group: likes}, event: like, only: {type: like}}, ", k.address)
	n.reload(strings.Replace(rules, "inputs: {", likes, 1))
	testservers.Eventually(t, "the like is stored", func() bool { return n.Metrics().Snapshot().Inputs["likes"].Stored == 1 })
	n.expect("plays", n.counts("plays"), "a=2 b=1")
}

func TestRulesThatRefuseEveryMessageHoldTheInput(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	for i := range 10 {
		k.send(fmt.Sprintf(`{"user": {"id": 7}, "video": "v%d"}`, i))
	}
	n := openNode(t, newStorage(), k.rules("", ""))
	w := newWorker(n.Engine, activePlan(n.Engine).Inputs[0], n.dir, n.logger)
	w.aside.MaxFiles = 4
	w.start(t.Context())
	defer w.stop()
	n.awaitLog("the last 4 messages were all bad")
	if committed := k.committed(); committed > 4 {
		t.Errorf("%d messages are committed", committed)
	}
	n.reload(k.rules("", "members: {uid: user.id, item: video}"))
	w.askForRetry()
	n.await(10, 4)
	k.awaitCommitted(10)
	n.expect("plays", n.counts("plays"), "v0=1 v1=1 v2=1 v3=1 v4=1 v5=1 v6=1 v7=1 v8=1 v9=1")

	// Bad messages with good ones between them only push out older bad ones.
	for range 6 {
		k.send("bad", `{"user": {"id": 8}, "video": "v0"}`)
	}
	k.awaitCommitted(22)
	if files := w.aside.Files(); len(files) != 4 {
		t.Errorf("these files are left: %v", files)
	}
}

func TestAStoreThatIsDownHoldsTheInput(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	main := newStorage()
	n := openNode(t, main, k.rules("", ""))
	n.run()
	k.send(watch("7", "a"))
	k.awaitCommitted(1)
	main.failAfter(1)
	k.send(watch("7", "b"), watch("8", "b"))
	n.awaitLog("the store is down")
	testservers.Eventually(t, "the lag shows", func() bool { return n.input().LagMessages == 2 && n.input().LagSeconds > 0 })
	main.failAfter(-1)
	k.awaitCommitted(3)
	n.expect("history", n.history("7"), "b a")
	n.expect("plays", n.counts("plays"), "a=1 b=2")
	testservers.Eventually(t, "the lag is over", func() bool { return n.input().LagMessages == 0 && n.input().LagSeconds == 0 })
}

func TestNodesShareATopicAsTheyComeAndGo(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 4)
	main := newStorage()
	sent := 0
	sendUntil := func(what string, holds func() bool) {
		testservers.Eventually(t, what, func() bool {
			k.produce(kgo.KeyStringRecord(fmt.Sprint(sent), watch(fmt.Sprint(sent), "a")))
			sent++
			return holds()
		})
	}
	first := openNode(t, main, k.rules("", ""))
	stopFirst := first.run()
	sendUntil("the first node consumes", func() bool { return first.input().Stored > 0 })
	second := openNode(t, main, k.rules("", ""))
	second.run()
	sendUntil("the second node consumes", func() bool { return second.input().Stored > 0 })
	stopFirst()
	before := second.input().Stored
	sendUntil("the second node goes on", func() bool { return second.input().Stored > before+20 })
	k.awaitCommitted(int64(sent))
	second.expect("plays", second.counts("plays"), fmt.Sprint("a=", sent))
	if lines := len(journalled(first, second)); lines != sent {
		t.Errorf("%d messages made %d lines", sent, lines)
	}
}

func TestReloadsAddChangeAndRemoveAnInput(t *testing.T) {
	t.Parallel()
	k := fakeTopic(t, 1)
	before := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	k.produce(&kgo.Record{Value: []byte(watch("7", "before")), Timestamp: before})
	k.send(watch("7", "a"))
	k.produce(&kgo.Record{Value: []byte(watch("7", "delayed")), Timestamp: before})
	n := openNode(t, newStorage(), siteRules)
	n.run()
	n.reload(k.rules("start: 2021-01-01T00:00:00Z", ""))
	k.awaitCommitted(3)
	n.expect("history", n.history("7"), "a")

	other := fakeTopic(t, 1)
	other.send(watch("7", "b"))
	n.reload(other.rules("", ""))
	other.awaitCommitted(1)
	n.expect("plays", n.counts("plays"), "a=1 b=1")

	n.reload(siteRules)
	testservers.Eventually(t, "the input's metrics are gone", func() bool { return n.Metrics().Snapshot().Inputs == nil })
	for _, former := range []*topic{k, other} {
		groups, err := former.admin().DescribeGroups(t.Context(), "recod-watches")
		if members := groups["recod-watches"].Members; err != nil || len(members) > 0 {
			t.Errorf("the group still has %v: %v", members, err)
		}
	}
}

func TestANodeServesAndStopsWhileNoBrokerAnswers(t *testing.T) {
	t.Parallel()
	n := openNode(t, newStorage(), (&topic{address: testservers.FreeAddress()}).rules("", ""))
	stop := n.run()
	testservers.Eventually(t, "the input is down", func() bool { return n.input().IsDown })
	n.expect("history", n.history("7"), "")
	stop()
}

func TestARealBrokerOverTLSAndSASL(t *testing.T) {
	t.Parallel()
	broker := testservers.For(t, testservers.Kafka)
	login := fmt.Sprintf("tls: {ca: %q}, sasl: {mechanism: SCRAM-SHA-512, username: %s, password: %s}", broker.CAFile, testservers.KafkaUser, testservers.KafkaPassword)
	n := openNode(t, newStorage(), (&topic{address: broker.SecureAddress}).rules(login, ""))
	stop := n.run()
	n.awaitLog("the topic watches does not exist")
	must(t, broker.CreateTopic("watches", 1))

	k := topicAt(t, broker.Address)
	inTransactions := topicAt(t, broker.Address, kgo.TransactionalID("site"))
	for item, end := range map[string]kgo.TransactionEndTry{"aborted": kgo.TryAbort, "kept": kgo.TryCommit} {
		must(t, inTransactions.client.BeginTransaction())
		inTransactions.send(watch("7", item))
		must(t, inTransactions.client.EndTransaction(t.Context(), end))
	}
	k.awaitCommitted(4) // with the two markers
	n.expect("history", n.history("7"), "kept")
	must(t, activePlan(n.Engine).Inputs[0].Queue.Probe(t.Context()))

	stop()
	k.send(watch("7", "expired"), watch("7", "left"))
	var expired kadm.Offsets
	expired.AddOffset("watches", 0, 5, -1)
	_, err := k.admin().DeleteRecords(t.Context(), expired)
	must(t, err)
	n.run()
	k.awaitCommitted(6)
	n.expect("history", n.history("7"), "left kept")
	n.awaitLog("partition=0 deleted=1")
	if strings.Contains(n.logged(), testservers.KafkaPassword) {
		t.Error("the password is in the log")
	}
}
