package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"
)

// Client returns a client that produces to the topic by default. It reads the files of the TLS option, and does not wait for
// a broker. The client logs its warnings to logger, which may be nil.
func (c Config) Client(logger *slog.Logger, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{kgo.SeedBrokers(c.Brokers()...), kgo.ClientID("recod"), kgo.DefaultProduceTopic(c.Topic), kgo.DisableClientMetrics()}
	if logger != nil {
		options = append(options, kgo.WithLogger(&clientLog{logger: logger.With("topic", c.Topic), sometimes: rate.Sometimes{Interval: time.Minute}}))
	}
	tlsConfig, err := c.tls.Load()
	if err != nil {
		return nil, fmt.Errorf("tls: %w", err)
	}
	if tlsConfig != nil {
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	if c.login != (login{}) {
		options = append(options, kgo.SASL(c.login.sasl()))
	}
	return kgo.NewClient(append(options, more...)...)
}

// Probe returns an error unless a broker answers, accepts the credentials, and has the topic.
func (c Config) Probe(ctx context.Context) error {
	client, err := c.Client(nil, kgo.RequestRetries(len(c.Brokers())))
	if err != nil {
		return err
	}
	defer client.Close()
	topics, err := kadm.NewClient(client).ListTopics(ctx, c.Topic)
	if err != nil {
		return err
	}
	err = topics[c.Topic].Err
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return c.missingTopic()
	}
	return err
}

func (c Config) missingTopic() error { return fmt.Errorf("the topic %s does not exist", c.Topic) }

// clientLog passes on a client's warnings. A client warns at each attempt to reach a broker that is down, so most are dropped.
type clientLog struct {
	logger    *slog.Logger
	sometimes rate.Sometimes
}

func (*clientLog) Level() kgo.LogLevel { return kgo.LogLevelWarn }

func (l *clientLog) Log(_ kgo.LogLevel, message string, attributes ...any) {
	l.sometimes.Do(func() { l.logger.Warn("kafka: "+message, attributes...) })
}
