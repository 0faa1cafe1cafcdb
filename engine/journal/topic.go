package journal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/internal/clock"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/kafka"
)

const (
	// brokerTimeout is how long the brokers may take over one request.
	brokerTimeout = 20 * time.Second
	// maxMessageBytes is the most that recod sends in one batch of messages, even if the topic takes more.
	maxMessageBytes = 1_000_000
	// forever stands for a time limit that a topic does not have.
	forever = time.Duration(math.MaxInt64)
)

var errNoTopic = errors.New("it does not exist")

// topic is the Kafka topic of a journal.
type topic struct {
	kafka.Config
	keep    time.Duration
	timeout time.Duration
}

func topicOf(settings *plan.Journal) topic {
	return topic{*settings.Kafka, settings.Keep, brokerTimeout}
}

// topicState is what the brokers say about a topic.
type topicState struct {
	id           kadm.TopicID
	partitions   int
	messageBytes int // the most that a batch of messages may have

	retention      time.Duration // how long a segment is kept after its last message
	retentionBytes int64         // of each partition; negative if there is no limit
	segment        time.Duration // how long a segment takes messages
	isCompacted    bool
	compactionLag  time.Duration // how soon a message is sure to be compacted
}

// CheckTopic checks that the brokers answer, and that the journal's topic keeps lines for as long as the settings say. If there
// is no such topic, it checks that a daemon could create it. It changes nothing. The note, if any, is for the user.
func CheckTopic(ctx context.Context, settings *plan.Journal) (note string, _ error) {
	t := topicOf(settings)
	err := t.administer(ctx, func(ctx context.Context, admin *kadm.Client) error {
		state, err := t.describe(ctx, admin)
		switch {
		case errors.Is(err, errNoTopic):
			note = fmt.Sprintf("%s does not exist, and the first daemon will create it", t)
			return t.create(ctx, admin, admin.ValidateCreateTopics)
		case err != nil:
			return err
		case state.retention > t.keep:
			note = fmt.Sprintf("%s holds lines for longer than the journal's keep, although recod does not read them: %s", t, t.retentionFix())
		}
		return t.checkRetention(state)
	})
	if err != nil {
		return "", t.explain(err)
	}
	return note, nil
}

// explain names the topic in an error, unless that is nil.
func (t topic) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the journal in %s: %w", t, err)
}

// within calls do, and gives the brokers a limited time to answer it.
func (t topic) within(ctx context.Context, do func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	err := do(limited)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return fmt.Errorf("the brokers have not answered for %v", t.timeout)
	}
	return err
}

func (t topic) administer(ctx context.Context, do func(context.Context, *kadm.Client) error) error {
	client, err := t.Client(nil, kgo.RequestRetries(len(t.Brokers())+1), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	return t.within(ctx, func(ctx context.Context) error { return do(ctx, kadm.NewClient(client)) })
}

// state describes the topic. It returns errNoTopic if there is none.
func (t topic) state(ctx context.Context) (state topicState, _ error) {
	err := t.administer(ctx, func(ctx context.Context, admin *kadm.Client) (err error) {
		state, err = t.describe(ctx, admin)
		return err
	})
	return state, err
}

// ensure describes the topic, and first creates it if there is none.
func (t topic) ensure(ctx context.Context) (state topicState, _ error) {
	err := t.administer(ctx, func(ctx context.Context, admin *kadm.Client) (err error) {
		state, err = t.describe(ctx, admin)
		if !errors.Is(err, errNoTopic) {
			return err
		}
		if err := t.create(ctx, admin, admin.CreateTopics); err != nil {
			return err
		}
		for errors.Is(err, errNoTopic) && clock.Sleep(ctx, 100*time.Millisecond) { // The brokers learn of a new topic one by one.
			state, err = t.describe(ctx, admin)
		}
		return err
	})
	return state, err
}

func (t topic) describe(ctx context.Context, admin *kadm.Client) (topicState, error) {
	details, err := admin.ListTopics(ctx, t.Topic)
	if err != nil {
		return topicState{}, err
	}
	detail := details[t.Topic]
	if errors.Is(detail.Err, kerr.UnknownTopicOrPartition) || detail.Err == nil && len(detail.Partitions) == 0 {
		return topicState{}, errNoTopic
	}
	if detail.Err != nil {
		return topicState{}, detail.Err
	}
	all, err := admin.DescribeTopicConfigs(ctx, t.Topic)
	var configs kadm.ResourceConfig
	if err == nil {
		configs, err = all.On(t.Topic, func(c *kadm.ResourceConfig) error { return c.Err })
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return topicState{}, errNoTopic
	}
	if err != nil {
		return topicState{}, fmt.Errorf("reading its settings, which needs the right DescribeConfigs: %w", err)
	}
	return newTopicState(detail, configs.Configs), nil
}

func newTopicState(detail kadm.TopicDetail, configs []kadm.Config) topicState {
	settings := map[string]string{}
	for _, config := range configs {
		settings[config.Key] = config.MaybeValue()
	}
	number := func(name string) int64 {
		n, err := strconv.ParseInt(settings[name], 10, 64)
		if err != nil {
			return -1
		}
		return n
	}
	duration := func(name string) time.Duration {
		ms := number(name)
		if ms < 0 || ms > forever.Milliseconds() {
			return forever
		}
		return time.Duration(ms) * time.Millisecond
	}
	state := topicState{
		id: detail.ID, partitions: len(detail.Partitions), messageBytes: maxMessageBytes,
		retention: duration("retention.ms"), retentionBytes: number("retention.bytes"), segment: duration("segment.ms"),
		isCompacted: strings.Contains(settings["cleanup.policy"], "compact"), compactionLag: duration("max.compaction.lag.ms"),
	}
	if limit := number("max.message.bytes"); limit > 0 {
		state.messageBytes = int(min(limit, maxMessageBytes))
	}
	if settings["cleanup.policy"] == "compact" {
		state.retention = forever
		state.retentionBytes = -1
	}
	return state
}

// creator is kadm's call that creates topics, or its call that only checks whether it could.
type creator func(ctx context.Context, partitions int32, replicas int16, configs map[string]*string, topics ...string) (kadm.CreateTopicResponses, error)

func (t topic) create(ctx context.Context, admin *kadm.Client, create creator) error {
	const brokersDefault, maxReplicas = -1, 3
	brokers, err := admin.ListBrokers(ctx)
	if err != nil {
		return err
	}
	configs := map[string]*string{
		"cleanup.policy":  new("delete"),
		"retention.ms":    new(strconv.FormatInt(t.keep.Milliseconds(), 10)),
		"retention.bytes": new("-1"),
		// Kafka deletes whole segments, and by default one spans a week.
		"segment.ms": new(strconv.FormatInt((24 * time.Hour).Milliseconds(), 10)),
	}
	created, err := create(ctx, brokersDefault, int16(min(len(brokers), maxReplicas)), configs, t.Topic)
	if err == nil {
		err = created.Error()
	}
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("it does not exist, and recod cannot create it; create it with retention.ms=%d: %w", t.keep.Milliseconds(), err)
	}
	return nil
}

// checkRetention returns an error if the topic may delete lines that the journal should still have.
func (t topic) checkRetention(state topicState) error {
	switch {
	case state.retention < t.keep:
		return fmt.Errorf("its retention of %s is shorter than the journal's keep of %s, so it loses lines: %s, or shorten keep",
			daysOrHours(state.retention), daysOrHours(t.keep), t.retentionFix())
	case state.retentionBytes >= 0:
		return fmt.Errorf("it keeps only %s of each partition, so it can lose lines before the journal's keep: set retention.bytes=-1 on the topic",
			humanize.IBytes(uint64(state.retentionBytes)))
	}
	return nil
}

func (t topic) retentionFix() string {
	return fmt.Sprintf("set retention.ms=%d on the topic", t.keep.Milliseconds())
}

func daysOrHours(d time.Duration) string {
	if d >= 24*time.Hour {
		return humanize.FtoaWithDigits(d.Hours()/24, 2) + "d"
	}
	return humanize.FtoaWithDigits(d.Hours(), 2) + "h"
}
