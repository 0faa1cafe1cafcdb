package journal

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules/plan"
)

func TestTopic(t *testing.T) {
	broker := testservers.For(t, testservers.Kafka)
	t.Run("Healthy", func(t *testing.T) {
		for name, test := range map[string]func(*fleet){
			"IsCreatedAndHasLinesAtOnce":    topicIsCreatedAndHasLinesAtOnce,
			"ReadsLikeFiles":                topicReadsLikeFiles,
			"TakesLargeLines":               topicTakesLargeLines,
			"IsSentEarlierFiles":            topicIsSentEarlierFiles,
			"SurvivesDamage":                topicSurvivesDamage,
			"IsChecked":                     topicIsChecked,
			"FollowsReloads":                topicFollowsReloads,
			"IsReadUpToItsEnd":              topicIsReadUpToItsEnd,
			"ForgetsAnErasedUser":           topicForgetsAnErasedUser,
			"ForgetsLikeFiles":              topicForgetsLikeFiles,
			"LosesErasedLinesWhenCompacted": topicLosesErasedLinesWhenCompacted,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(newFleet(t, broker))
			})
		}
	})
	t.Run("Outage", func(t *testing.T) { topicLosesNoLineInAnOutage(newFleet(t, broker)) })
	t.Run("Frozen", func(t *testing.T) { topicThatFreezesIsAnError(newFleet(t, broker)) })
	t.Run("FrozenAtAStop", func(t *testing.T) { topicThatFreezesHoldsUpNoStop(newFleet(t, broker)) })
}

func topicIsCreatedAndHasLinesAtOnce(f *fleet) {
	if got := f.failure(f.sourceOn(f.site)); !strings.Contains(got, "does not exist") {
		f.Errorf("a missing topic gives %q", got)
	}
	node := newSite(f.TB)
	first, second := node.openWith(f.settings), node.openWith(f.settings)
	first.AddPage(page("7", "a"))
	f.await("a")
	f.must(second.AddEvent(event("7", "b")))
	f.await("a b")
	first.Close()
	second.AddPage(page("7", "c"))
	second.Close()
	f.expect("a b c")
	state, err := topicOf(f.settings).state(f.Context())
	if err != nil || state.retention != topicKeep || f.warnings != nil || len(node.waiting()) > 0 || exists(Folder(node.dir)) {
		f.Errorf("the topic is %+v (%v), the warnings are %q, and the outbox has %v", state, err, f.warnings, node.waiting())
	}
}

// The nodes send their files late, in any order and more than once. The files have retried events, and identical lines.
func topicReadsLikeFiles(f *fleet) {
	f.create(3)
	random := mathrand.New(mathrand.NewPCG(1, 2))
	copies, node := newSite(f.TB), newSite(f.TB)
	const files = 8
	for file := range files {
		var text strings.Builder
		at := time.Duration(random.IntN(600))*time.Second + time.Duration(file)*time.Microsecond
		for i := range 500 {
			at += time.Duration(random.IntN(3)) * time.Second
			l := page(fmt.Sprint(random.IntN(50)), fmt.Sprint("v", i))
			if i%3 == 0 {
				l = event("7", "a")
				l.EventID = fmt.Sprint(random.IntN(500))
			}
			text.WriteString(strings.Repeat(recent(at, l), 1+i%7/6))
		}
		name := finishedPath(newOpenName(yesterday))
		copies.save(name, text.String())
		node.leave(name, text.String())
		if file%3 == 0 {
			f.send(text.String()[:text.Len()/2])
		}
	}
	want := f.textsIn(Files{copies.dir})
	if got := f.textsIn(f.sourceOn(node)); !slices.Equal(got, want) {
		f.Errorf("with its outbox, the node reads %d lines, and the files have %d", len(got), len(want))
	}
	f.empty(node)
	if got := f.textsIn(f.sourceOn(f.site)); !slices.Equal(got, want) || len(want) < files*400 {
		f.Errorf("the topic has %d lines, and the files have %d", len(got), len(want))
	}
	var skimmed []*Line
	for line, err := range f.sourceOn(f.site).Skim(f.Context()) {
		f.must(err)
		skimmed = append(skimmed, line)
	}
	if len(skimmed) != len(want) {
		f.Errorf("a skim has %d lines of %d", len(skimmed), len(want))
	}
}

func topicTakesLargeLines(f *fleet) {
	f.create(2, "max.message.bytes=20000")
	var noise strings.Builder // which does not compress much
	for noise.Len() < 3<<20 {
		noise.WriteString(rand.Text())
	}
	large := recent(time.Millisecond, page("7", noise.String()))
	f.send(recent(0, page("7", "a")), large, recent(time.Second, page("7", "b")))
	f.send(large)
	f.expect("a " + noise.String() + " b")
}

func topicIsSentEarlierFiles(f *fleet) {
	f.create(1)
	node := newSite(f.TB)
	var zipped bytes.Buffer
	compressor := gzip.NewWriter(&zipped)
	_, _ = compressor.Write([]byte(recent(time.Minute, page("7", "b"))))
	f.must(compressor.Close())
	node.save("mine.jsonl", encoded(0, page("7", "expired"))+recent(0, page("7", "a")))
	node.save(finishedPath(newOpenName(yesterday))+".gz", zipped.String())
	node.save(newOpenName(yesterday), recent(time.Hour, page("7", "c")))
	if got := f.itemsOn(node); got != "a b c" {
		f.Errorf("before it has sent them, the node reads %q", got)
	}
	j := node.openWith(f.settings)
	f.must(j.AddEvent(event("7", "d")))
	f.await("a b c d")
	testservers.Eventually(f, "the node knows that it has sent them", func() bool {
		state, err := topicOf(f.settings).state(f.Context())
		paths, _ := unsentFiles(node.dir, topicOf(f.settings), state)
		return err == nil && len(paths) == 1
	})
	j.Close()
	sent := len(f.messages())

	node.save("later.jsonl", recent(2*time.Hour, page("7", "copied")))
	j = node.openWith(f.settings)
	defer j.Close()
	f.await("a b c copied d")
	if got := len(f.messages()); got != sent+1 {
		f.Errorf("after a restart, the topic has %d messages, want %d", got, sent+1)
	}
	node.expect("expired a b c copied")
}

func topicSurvivesDamage(f *fleet) {
	f.create(1)
	node := newSite(f.TB)
	node.leave(newOpenName(yesterday), recent(0, page("7", "a"))+"\x00\x00\n"+recent(time.Second, page("7", "b"))+`{"v":1,"log`)
	f.empty(node)
	client := f.client()
	f.must(client.ProduceSync(f.Context(), kgo.StringRecord("hello"), kgo.KeyStringRecord(linePrefix+"x", "{}")).FirstErr())
	f.expect("a b")
	if node.counted("failure") != 1 || !strings.Contains(node.logged(), ".jsonl:2") || len(f.warnings) != 1 || !strings.Contains(f.warnings[0], "2 were skipped") {
		f.Errorf("the warnings are %q, and the log has %s", f.warnings, node.logged())
	}
	f.must(client.ProduceSync(f.Context(), kgo.KeyStringRecord("v2/line/1/1", "{}")).FirstErr())
	if got := f.failure(f.sourceOn(f.site)); !strings.Contains(got, "offset 4: the message is in a newer format") {
		f.Errorf("a newer message gives %q", got)
	}
}

func topicIsChecked(f *fleet) {
	note, err := CheckTopic(f.Context(), f.settings)
	if _, missing := topicOf(f.settings).state(f.Context()); err != nil || !strings.Contains(note, "will create it") || missing == nil {
		f.Errorf("a missing topic gives %q and %v, and afterwards %v", note, err, missing)
	}
	for setting, want := range map[string]string{
		"segment.ms=86400000":     `"" <nil>`,
		"retention.ms=-1":         "for longer than the journal's keep",
		"retention.ms=604800000":  "its retention of 7d is shorter than the journal's keep of 30d, so it loses lines: set retention.ms=2592000000",
		"retention.bytes=1048576": "only 1.0 MiB of each partition",
	} {
		other := newFleet(f.TB, f.broker)
		other.create(1, setting)
		note, err := CheckTopic(f.Context(), other.settings)
		other.expect("")
		if got := fmt.Sprintf("%q %v", note, err); !strings.Contains(got, want) || (err == nil) != (other.warnings == nil) {
			f.Errorf("%s gives %s, and a reader is warned of %q", setting, got, other.warnings)
		}
	}
}

// As in a reload, each journal opens before the one before it closes.
func topicFollowsReloads(f *fleet) {
	node := newSite(f.TB)
	second := newFleet(f.TB, f.broker)
	inFiles := &plan.Journal{Keep: topicKeep}
	notKafka := httptest.NewServer(http.NotFoundHandler())
	defer notKafka.Close()
	mistyped := topicAt(notKafka.Listener.Addr().String(), "journal")
	j := node.openWith(inFiles)
	reload := func(settings *plan.Journal, item string) {
		next := node.openWith(settings)
		j.Close()
		j = next
		f.must(j.AddEvent(event("7", item)))
	}
	f.must(j.AddEvent(event("7", "a")))
	reload(mistyped, "b")
	reload(f.settings, "c")
	f.await("a b c")
	reload(second.settings, "d")
	second.await("a d")
	reload(mistyped, "e")
	reload(inFiles, "f")
	f.expect("a b c")
	j.Close()
	node.expect("a e f")
}

func topicIsReadUpToItsEnd(f *fleet) {
	f.create(2)
	client := f.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	produce := func(partition int32) {
		message := appendMessages(nil, lineID{1, 2}, []byte("{}"), 100)[0]
		message.Partition = partition
		f.must(client.ProduceSync(f.Context(), message).FirstErr())
	}
	produce(0)
	produce(1)
	lines := 0
	all := scan{onLine: func(*sentLine, *kgo.Record) error {
		lines++
		produce(0)
		produce(1)
		return nil
	}}
	if err := all.run(f.Context(), topicOf(f.settings)); err != nil || lines != 2 {
		f.Errorf("the scan read %d lines, and returned %v", lines, err)
	}
}

func (f *fleet) erase(uid string) Remains {
	f.Helper()
	remains, err := EraseFromTopic(f.Context(), f.settings, declared, map[string][]string{"uid": {uid}}, Hashes{})
	f.must(err)
	return remains
}

func topicForgetsAnErasedUser(f *fleet) {
	f.create(1, "segment.ms=86400000")
	const user = "ann-lee"
	f.send(recent(0, page("8", "a")))
	node := newSite(f.TB)
	j := node.openWith(f.settings)
	defer j.Close()
	j.AddPage(page(user, "x"))
	j.AddPage(page("8", "b"))
	f.await("a x b")
	f.send(recent(25*time.Hour, page(user, "from-a-fast-clock")))

	erased, err := Erase(f.Context(), node.dir, declared, Hashes{}, params{"uid": user})
	remains := f.erase(user)
	late := time.Until(remains.Until) - topicKeep - 24*time.Hour
	if err != nil || erased.Lines != 1 || remains.Lines != 2 || late.Abs() > time.Hour || remains.ByCompaction {
		f.Errorf("erased %+v (%v), and %+v remains", erased, err, remains)
	}
	j.AddPage(page("8", "c"))
	f.send(recent(time.Hour, page(user, "sent-late")), recent(26*time.Hour, page(user, "came-back")))
	f.await("a b c came-back")
	markers := slices.DeleteFunc(f.messages(), func(message string) bool { return !strings.HasPrefix(message, erasurePrefix) })
	if len(markers) == 0 || strings.Contains(strings.Join(markers, ""), user) {
		f.Errorf("the markers are %q", markers)
	}
}

func topicForgetsLikeFiles(f *fleet) {
	var lines []string
	for i, given := range []params{
		{"uid": "7"}, {"uid": "7", "site": "main"}, {"uid": "7", "site": "kids"}, {"uid": "77"}, {"site": "7"}, {}, {"seconds": 7},
		{"uid": "7", "kids": true}, {"uid": "7", "kids": false}, {"uid": "7", "skip": "a,b"}, {"uid": "9"}, {"uid": "9", "site": "kids"},
	} {
		l := &Line{Event: "watch", Params: given, Items: []string{fmt.Sprint(i)}}
		if given["uid"] == "9" {
			l.Assignments = []Assignment{{Experiment: "e", User: 99}}
		}
		lines = append(lines, recent(time.Duration(i)*time.Second, l))
	}
	for _, c := range []struct {
		param  string
		hashes Hashes
	}{
		{"uid", Hashes{}},
		{"seconds", Hashes{}},
		{"uid", Hashes{Params: params{"site": "main"}, Users: []plan.UserHash{99}}},
		{"uid", Hashes{Params: params{"site": "kids"}, Users: []plan.UserHash{98}}},
		{"uid", Hashes{Params: params{"kids": true}}},
		{"uid", Hashes{Params: params{"skip": "b"}}},
	} {
		files, other := newSite(f.TB), newFleet(f.TB, f.broker)
		files.save(finishedName(1), strings.Join(lines, ""))
		other.create(3)
		other.send(lines...)
		group := params{c.param: "7"}
		for name, given := range c.hashes.Params {
			group[name] = given
		}
		erased, err := Erase(f.Context(), files.dir, declared, c.hashes, group)
		f.must(err)
		remains, err := EraseFromTopic(f.Context(), other.settings, declared, map[string][]string{c.param: {"7"}}, c.hashes)
		if err != nil || remains.Lines != erased.Lines || erased.Lines == 0 {
			f.Errorf("%+v: the files lost %d lines, and the topic %d: %v", c, erased.Lines, remains.Lines, err)
		}
		other.expect(files.items())
	}
}

func topicLosesErasedLinesWhenCompacted(f *fleet) {
	f.create(1, "cleanup.policy=compact,delete", "max.compaction.lag.ms=100", "max.message.bytes=2000")
	admin := kadm.NewClient(f.client())
	_, err := admin.AlterBrokerConfigs(f.Context(), []kadm.AlterConfig{{Name: "log.cleaner.backoff.ms", Value: new("200")}})
	f.must(err)
	f.send(recent(0, page("8", "a")), recent(1, page("7", "secret")), recent(2, page("7", strings.Repeat("secret", 1000))))
	if !f.hasMessageWith("secret") {
		f.Fatal("the topic lacks the lines")
	}
	if remains := f.erase("7"); remains.Lines != 2 || !remains.ByCompaction || time.Until(remains.Until) > time.Minute {
		f.Errorf("%+v remains", remains)
	}
	testservers.Eventually(f, "the lines are gone", func() bool {
		f.erase("nobody") // Kafka closes a segment only when another message comes.
		return !f.hasMessageWith("secret")
	})
	f.expect("a")
}

func topicThatFreezesIsAnError(f *fleet) {
	f.create(1)
	var lines []string // more than one fetch
	for i := range 40 {
		var noise strings.Builder
		for noise.Len() < 200<<10 {
			noise.WriteString(rand.Text())
		}
		lines = append(lines, recent(time.Duration(i)*time.Second, page("7", noise.String())))
	}
	f.send(lines...)
	impatient := topicOf(f.settings)
	impatient.timeout = 3 * time.Second
	read := 0
	all := scan{onLine: func(*sentLine, *kgo.Record) error {
		read++
		if read == 1 {
			f.broker.Freeze()
		}
		return nil
	}}
	err := all.run(f.Context(), impatient)
	f.broker.Thaw()
	if !strings.Contains(fmt.Sprint(err), "the brokers have not answered for 3s") {
		f.Errorf("after %d lines, the scan returned %v", read, err)
	}
}

func topicThatFreezesHoldsUpNoStop(f *fleet) {
	node := newSite(f.TB)
	j := node.openWith(f.settings)
	j.AddPage(page("7", "a"))
	f.await("a")
	f.broker.Freeze()
	f.must(j.AddEvent(event("7", "b")))
	j.Close()
	f.broker.Thaw()
	if len(node.waiting()) != 1 || !strings.Contains(node.logged(), "wait for the next daemon") {
		f.Errorf("the outbox has %v, and the log has %s", node.waiting(), node.logged())
	}
	f.empty(node)
	f.expect("a b")
}

func topicLosesNoLineInAnOutage(f *fleet) {
	f.create(2)
	stays, stops := newSite(f.TB), newSite(f.TB)
	staying, stopping := stays.openWith(f.settings), stops.openWith(f.settings)
	defer staying.Close()
	var want []string
	add := func(j *Journal, count int) {
		for range count {
			want = append(want, fmt.Sprint(len(want)))
			f.must(j.AddEvent(event("7", want[len(want)-1])))
		}
	}
	add(staying, 100)
	f.await(strings.Join(want, " "))
	add(stopping, 1000)
	f.broker.Kill()
	add(staying, 1000)
	staying.AddPage(page("erased", "x"))
	add(stopping, 1000)
	f.must(stopping.Sync(f.Context()))
	stopping.Close()
	if got := f.failure(f.sourceOn(stays)); !strings.Contains(got, f.broker.Address) {
		f.Errorf("with the broker down, a reader gets %q", got)
	}
	testservers.Eventually(f, "the node reports the outage", func() bool {
		return stays.metrics.Snapshot().JournalDelay > 1 && strings.Contains(stays.logged(), "its lines wait on disk")
	})
	_, err := Erase(f.Context(), stays.dir, declared, Hashes{}, params{"uid": "erased"})
	f.must(err)

	f.must(f.broker.Restart())
	f.empty(stops)
	testservers.Eventually(f, "the node has caught up", func() bool {
		return len(stays.waiting()) == 1 && stays.metrics.Snapshot().JournalDelay < 1
	})
	f.expect(strings.Join(want, " "))
}

func TestTheDelayOutlastsAReloadAndARestart(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.leave(finishedPath(newOpenName(time.Now().Add(-2*time.Hour))), recent(0, event("7", "a")))
	s.leave("_sender.lock", "")
	outage := time.Now().Add(-time.Hour)
	s.must(os.Chtimes(filepath.Join(outboxOf(s.dir), "_sender.lock"), outage, outage))
	delay := func() time.Duration { return time.Duration(s.metrics.Snapshot().JournalDelay) * time.Second }
	isAnHour := func() bool { return delay() >= time.Hour && delay() < 2*time.Hour }

	unreachable := topicAt(testservers.FreeAddress(), "journal")
	first := s.openWith(unreachable)
	testservers.Eventually(t, "the delay counts from the start of the outage", isAnHour)
	second := s.openWith(unreachable)
	first.Close()
	if !isAnHour() {
		t.Errorf("after a reload, the delay is %v", delay())
	}
	second.Close()
	if delay() != 0 {
		t.Errorf("with no journal, the delay is %v", delay())
	}
}

// The real broker of these tests has no access control.
func TestATopicThatCannotBeCreatedIsExplained(t *testing.T) {
	s := newSite(t)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	s.must(err)
	defer cluster.Close()
	cluster.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
		response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: "journal", ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return response, nil, true
	})
	settings := topicAt(cluster.ListenAddrs()[0], "journal")
	const want = "recod cannot create it; create it with retention.ms=2592000000: TOPIC_AUTHORIZATION_FAILED"
	if _, err := CheckTopic(t.Context(), settings); !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("the check gives %v", err)
	}
	j := s.openWith(settings)
	defer j.Close()
	testservers.Eventually(t, "the log says what to do", func() bool { return strings.Contains(s.logged(), want) })
}

// Each of three brokers leads some partitions, and the new leaders know their offsets only after a while.
func TestAReaderWaitsForAPartitionsLeader(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.DefaultNumPartitions(6))
	f := &fleet{site: newSite(t)}
	f.must(err)
	defer cluster.Close()
	f.settings = topicAt(cluster.ListenAddrs()[0], "journal")
	for i, item := range []string{"a", "b", "c", "d"} {
		f.send(recent(time.Duration(i)*time.Second, page("7", item)))
		cluster.ShufflePartitionLeaders()
	}
	refusals := 20
	cluster.ControlKey(int16(kmsg.ListOffsets), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		refusals--
		if refusals < 0 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "journal"}}
		for _, asked := range request.(*kmsg.ListOffsetsRequest).Topics[0].Partitions {
			refused := kmsg.ListOffsetsResponseTopicPartition{Partition: asked.Partition, ErrorCode: kerr.OffsetNotAvailable.Code}
			response.Topics[0].Partitions = append(response.Topics[0].Partitions, refused)
		}
		return response, nil, true
	})
	f.expect("a b c d")
}

func TestAFileThatIsReplacedIsSentFromWhereItWas(t *testing.T) {
	s := newSite(t)
	lines := []string{encoded(1, page("7", "a")), encoded(2, page("8", "b")), encoded(3, page("7", "c")), encoded(4, page("8", "d"))}
	path := s.save(openName(1), lines[0]+lines[1]+lines[2][:30])
	var file outgoing
	defer file.rewind()
	sent := func(path string) (items string) {
		s.must(file.refresh(path))
		for {
			line, id, err := file.next(s.must)
			s.must(err)
			if line == nil {
				return items
			}
			items += line.Items[0]
			file.acknowledged = id.logged
		}
	}
	first := sent(path)
	s.must(os.WriteFile(path, []byte(lines[0]+lines[1]+lines[2]), 0o600))
	second := sent(path)
	s.must(os.Remove(path))
	third := sent(s.save(finishedName(1), lines[1]+lines[3]))
	if first != "ab" || second != "c" || third != "d" {
		t.Errorf("the rounds sent %q, %q and %q", first, second, third)
	}
}

func TestADataDirectorysOutboxIsNotAJournal(t *testing.T) {
	s := newSite(t)
	s.leave(finishedName(1), encoded(0, page("7", "a")))
	if got := s.failure(Files{s.dir}); !strings.Contains(got, "has no journal files") {
		t.Errorf("the error is %q", got)
	}
}

func TestTheSorterSortsMoreThanItHolds(t *testing.T) {
	folder := t.TempDir()
	s := newSorter(folder)
	defer s.close()
	s.capacity = 10 << 10
	random := mathrand.New(mathrand.NewPCG(3, 4))
	var want []lineID
	for i := range 20_000 {
		id := lineID{random.Int64N(3000) * time.Second.Microseconds(), uint64(i)}
		if i%5 == 4 {
			id = want[random.IntN(len(want))]
		} else {
			want = append(want, id)
		}
		if err := s.add(id, fmt.Append(nil, id)); err != nil || len(s.text) > s.capacity {
			t.Fatal(len(s.text), err)
		}
	}
	slices.SortStableFunc(want, func(a, b lineID) int { return int(a.logged - b.logged) })
	for text, err := range s.sorted() {
		if err != nil || len(want) == 0 || string(text) != fmt.Sprint(want[0]) {
			t.Fatalf("with %d lines to go, got %s and %v", len(want), text, err)
		}
		want = want[1:]
	}
	if left, _ := filepath.Glob(filepath.Join(folder, "*")); len(want) > 0 || left != nil || s.file == nil {
		t.Errorf("%d lines are missing, and the folder has %v", len(want), left)
	}
}

// FuzzMessages checks that a line comes through whatever messages are sent in the middle of it.
func FuzzMessages(f *testing.F) {
	f.Add([]byte("a line of some length"), uint8(4), []byte("v1/part/1/2/0/9"), []byte("abc"))
	f.Add([]byte("x"), uint8(0), []byte("v1/part/1/2/9223372036854775807/1"), []byte("abc"))
	f.Add([]byte("line"), uint8(1), []byte("v2/line/1/2"), []byte(`{"users":{"uid":["a"]},"with":{"site":{}}}`))
	f.Fuzz(func(t *testing.T, text []byte, size uint8, key, value []byte) {
		var markers erasures
		if markers.addEncoded(value) == nil {
			markers.erases(page("7", "a"))
		}
		id := lineID{-5, 0xfeedfacecafe}
		interrupted := appendMessages(nil, id, text, int(size)+2)
		lines := assembler{}
		var got *sentLine
		for _, message := range append(interrupted[:len(interrupted)/2], appendMessages(nil, id, text, int(size)+1)...) {
			if line, _ := lines.add(message.Key, message.Value); line != nil {
				got = line
			}
			_, _ = lines.add(key, value)
		}
		if got == nil || got.id != id || !bytes.Equal(got.text, text) {
			t.Errorf("got %+v", got)
		}
	})
}

// BenchmarkTopic sends and reads the journal of BenchmarkRead, through a broker on this machine.
func BenchmarkTopic(b *testing.B) {
	broker := testservers.For(b, testservers.Kafka)
	s := benchmarkJournal(b)
	var f *fleet
	send := func(b *testing.B) {
		f = newFleet(b, broker)
		f.create(3)
		node := newSite(b)
		for _, path := range s.files("*") {
			node.leave(filepath.Base(path), s.text(path))
		}
		b.StartTimer()
		f.empty(node)
	}
	b.Run("send", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			send(b)
		}
		b.ReportMetric(float64(b.N*benchmarkLines)/b.Elapsed().Seconds(), "lines/s")
	})
	b.Run("read", func(b *testing.B) {
		send(b)
		for b.Loop() {
			lines := 0
			for _, err := range f.sourceOn(f.site).Read(b.Context()) {
				f.must(err)
				lines++
			}
			if lines != benchmarkLines {
				b.Fatalf("read %d lines", lines)
			}
		}
		b.ReportMetric(float64(b.N*benchmarkLines)/b.Elapsed().Seconds(), "lines/s")
	})
}
