package testservers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// KafkaUser and KafkaPassword log in at a broker's SecureAddress, by SASL PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
const (
	KafkaUser     = "recod"
	KafkaPassword = "kafka-s3cret"
)

// Broker is a Kafka cluster of one broker. Its Address takes plain connections, and asks for no password.
type Broker struct {
	*Process
	// SecureAddress requires TLS and SASL.
	SecureAddress string
	// CAFile is the PEM file with which a client verifies SecureAddress.
	CAFile string
}

// Kafka starts a broker, from the jars that `make kafka` fetches. It creates no topic unless it is asked to.
func Kafka(dir string) (*Broker, error) {
	jars, err := classPath("Kafka", "kafka")
	if err != nil {
		return nil, err
	}
	address := loopback(freePort())
	b := &Broker{SecureAddress: loopback(freePort()), CAFile: filepath.Join(dir, "broker.pem")}
	settings := filepath.Join(dir, "server.properties")
	text := strings.NewReplacer("$DIR", dir, "$PLAIN", address, "$SECURE", b.SecureAddress, "$CONTROLLER", loopback(freePort()),
		"$PEM", b.CAFile, "$USER", KafkaUser, "$PASSWORD", KafkaPassword).Replace(kafkaSettings)
	if err := errors.Join(os.MkdirAll(dir, 0o750), WriteCertificate(b.CAFile), os.WriteFile(settings, []byte(text), 0o600)); err != nil {
		return nil, err
	}
	java := []string{"java", "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=WARN", "-cp", jars}
	format := exec.CommandContext(context.Background(), java[0], java[1:]...)
	format.Args = append(format.Args, "kafka.tools.StorageTool", "format", "--config", settings, "--cluster-id", "cmVjb2QtdGVzdC1rYWZrYQ")
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		format.Args = append(format.Args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, KafkaUser, KafkaPassword))
	}
	if output, err := format.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("formatting Kafka's storage: %w: %s", err, output)
	}
	b.Process, err = start(dir, address, listsBroker(address), append(java, "kafka.Kafka", settings)...)
	return b, err
}

const kafkaSettings = `process.roles=broker,controller
node.id=1
log.dirs=$DIR/data
controller.quorum.voters=1@$CONTROLLER
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://$PLAIN,SASL_SSL://$SECURE,CONTROLLER://$CONTROLLER
advertised.listeners=PLAINTEXT://$PLAIN,SASL_SSL://$SECURE
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAINTEXT

ssl.keystore.type=PEM
ssl.keystore.location=$PEM
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_$USER="$PASSWORD";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;

auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=8388608
log.index.size.max.bytes=1048576
# A killed broker cannot register again until its session has ended.
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=5000
`

// listsBroker returns a check that succeeds once the broker at address names itself as a member of its cluster.
func listsBroker(address string) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := accepts(address)(ctx); err != nil {
			return err
		}
		return administer(ctx, address, func(ctx context.Context, admin *kadm.Client) error {
			brokers, err := admin.ListBrokers(ctx)
			if err == nil && len(brokers) == 0 {
				return errors.New("the broker is starting")
			}
			return err
		})
	}
}

// CreateTopic creates a topic, and waits until its partitions answer. Each setting is a NAME=VALUE, such as retention.ms=1000.
func (b *Broker) CreateTopic(name string, partitions int, settings ...string) error {
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	err := administer(context.Background(), b.Address, func(ctx context.Context, admin *kadm.Client) error {
		_, err := admin.CreateTopic(ctx, int32(partitions), 1, configs, name)
		return err
	})
	if err != nil {
		return err
	}
	return retry(context.Background(), func(ctx context.Context) error {
		return administer(ctx, b.Address, func(ctx context.Context, admin *kadm.Client) error {
			ends, err := admin.ListEndOffsets(ctx, name)
			return errors.Join(err, ends.Error())
		})
	})
}

func administer(ctx context.Context, address string, do func(context.Context, *kadm.Client) error) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(address))
	if err != nil {
		return err
	}
	defer admin.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return do(ctx, admin)
}
