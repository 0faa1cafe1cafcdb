package kafka

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules/spec"
)

// parse reads the inside of a `kafka:` mapping, and returns its problems as text.
func parse(text string) (Config, string) {
	var report spec.Report
	documents, _ := spec.Parse("rules.yaml", []byte("{"+text+"}"), &report)
	config := Configure(documents[0])
	var problems []string
	for _, problem := range report.Problems() {
		problems = append(problems, problem.Message)
	}
	return config, strings.Join(problems, "\n")
}

func TestOptions(t *testing.T) {
	const plain = "brokers: k, topic: t, sasl: {mechanism: PLAIN, username: u, password: hunter2"
	for text, want := range map[string]string{
		"brokers: [a, 'b:1'], topic: site.watches": "",
		"brokers: [], topic: t":                    "there are no servers",
		"brokers: k, topic: 'a b'":                 "not the name of a topic",
		"brokers: k":                               "topic",
		plain + "}":                                "would send the password unencrypted",
		plain + "}, tls: true":                     "",
		plain + ", allow_cleartext: true}":         "",
		"brokers: k, topic: t, sasl: {mechanism: SCRAM-SHA-256, username: u, password: hunter2}": "",
		"brokers: k, topic: t, sasl: {mechanism: GSSAPI, username: u, password: hunter2}":        "GSSAPI",
	} {
		config, problems := parse(text)
		if !strings.Contains(problems, want) || (want == "") != (problems == "") {
			t.Errorf("%s: got %q, want %q", text, problems, want)
		}
		if shown := fmt.Sprintf("%v %+v %#v", config, config, config); strings.Contains(shown, "hunter2") {
			t.Errorf("the password is shown: %s", shown)
		}
	}
}

func TestTLSAndSASLWithARealBroker(t *testing.T) {
	broker := testservers.For(t, testservers.Kafka)
	if err := broker.CreateTopic("watches", 1); err != nil {
		t.Fatal(err)
	}
	trusted := fmt.Sprintf("{ca: %q}", broker.CAFile)
	for _, c := range []struct{ topic, tls, mechanism, password, want string }{
		{"watches", trusted, "PLAIN", testservers.KafkaPassword, ""},
		{"watches", trusted, "SCRAM-SHA-256", testservers.KafkaPassword, ""},
		{"watches", trusted, "SCRAM-SHA-512", testservers.KafkaPassword, ""},
		{"watches", trusted, "PLAIN", "mistyped", "SASL_AUTHENTICATION_FAILED"},
		{"watches", trusted, "SCRAM-SHA-512", "mistyped", "SASL_AUTHENTICATION_FAILED"},
		{"watches", "true", "PLAIN", testservers.KafkaPassword, "certificate"},
		{"clicks", trusted, "PLAIN", testservers.KafkaPassword, "the topic clicks does not exist"},
	} {
		config, problems := parse(fmt.Sprintf("brokers: %q, topic: %s, tls: %s, sasl: {mechanism: %s, username: %s, password: %s}",
			broker.SecureAddress, c.topic, c.tls, c.mechanism, testservers.KafkaUser, c.password))
		if problems != "" {
			t.Fatal(problems)
		}
		err := config.Probe(t.Context())
		if got := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, c.password) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestAClientProducesToItsTopic(t *testing.T) {
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "watches"))
	defer cluster.Close()
	config, _ := parse(fmt.Sprintf("brokers: %q, topic: watches", cluster.ListenAddrs()[0]))
	client, err := config.Client(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	record, err := client.ProduceSync(t.Context(), kgo.StringRecord("{}")).First()
	if err != nil || record.Topic != "watches" {
		t.Fatal(record, err)
	}
}
