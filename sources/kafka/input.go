package kafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/input"
	"github.com/recod/recod/sources/internal/retry"
)

// InputKind describes a topic of events to the rule loader.
func InputKind() input.Kind {
	return input.Kind{
		Option:    spec.Option{Name: "kafka", Is: spec.Object("Kafka input", inputOptions), Doc: "the topic to consume, and how to reach it", Required: true},
		Configure: configureInput,
	}
}

var inputOptions = append([]spec.Option{
	{Name: "group", Doc: "the consumer group, whose nodes share the topic's messages; by default recod-TOPIC"},
	{Name: "start", Doc: "a time such as 2026-01-31T18:30:00Z, before which messages are skipped; by default a new group starts at the oldest message"},
}, Options...)

// subscription is a topic, as one consumer group reads it.
type subscription struct {
	Config
	group string
	start int64 // in Unix milliseconds, or 0 for the oldest message
}

func configureInput(n *spec.Node) input.Queue {
	o := n.Options(inputOptions...)
	s := subscription{Config: configureFrom(o)}
	s.group = "recod-" + s.Topic
	if o["group"] != nil {
		s.group, _ = spec.Parsed(o["group"], "the name of a group", "write a name, or remove group", func(text string) (string, bool) {
			return text, text != ""
		})
	}
	s.start, _ = spec.Parsed(o["start"], "a time", "write a time such as 2026-01-31T18:30:00Z", parseStart)
	return s
}

func parseStart(text string) (unixMilli int64, ok bool) {
	at, err := new(spelling.Times).Parse(text)
	return at.UnixMilli(), err == nil && at.After(time.Unix(0, 0))
}

func (s subscription) Location() string { return s.Config.String() }

func (s subscription) String() string { return fmt.Sprintf("%v, in the group %s", s.Config, s.group) }

// Probe is like Config.Probe, and also checks that the user may see the group.
func (s subscription) Probe(ctx context.Context) error {
	if err := s.Config.Probe(ctx); err != nil {
		return err
	}
	client, err := s.Client(nil)
	if err != nil {
		return err
	}
	defer client.Close()
	// A new cluster has no coordinator until a moment after it is first asked for one.
	for range retry.Attempts(ctx, 200*time.Millisecond, time.Second) {
		_, err = s.committed(ctx, kadm.NewClient(client))
		if !kerr.IsRetriable(err) {
			break
		}
	}
	return err
}
