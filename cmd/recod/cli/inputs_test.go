package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/recod/recod/internal/testservers"
)

const inputPassword = "hunter2"

func (s *site) saveInput(brokers, topic, password string) {
	s.save("inputs.yaml", fmt.Sprintf(`
events: {watch: {prepend: history}}
alarms: {every: 100ms, fire_after: 0s, resolve_after: 0s}
inputs:
  site:
    event: watch
    kafka: {brokers: %q, topic: %s, sasl: {mechanism: SCRAM-SHA-256, username: recod, password: %s}}
`, brokers, topic, password))
}

func TestAnInputFromCheckToAlarm(t *testing.T) {
	t.Parallel()
	cluster := kfake.MustCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "watches"), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "recod", inputPassword))
	defer cluster.Close()
	brokers := cluster.ListenAddrs()[0]
	s := newSite(t)
	s.saveInput(testservers.FreeAddress(), "watches", inputPassword)
	s.expect("check", "ok:")
	s.expectFailure("check --connect", 1, "connection refused")
	s.saveInput(brokers, "watches", "mistyped")
	s.expectFailure("check --connect", 1, "input site, the topic watches")
	s.saveInput(brokers, "watchs", inputPassword)
	s.expectFailure("check --connect", 1, "the topic watchs does not exist")

	d := s.serve()
	d.awaitOutput(`msg="alarm firing" alarm=RecodInputLagging input=site`)
	if status, _, _ := d.fetch("GET", d.admin+"/readyz", ""); status != http.StatusOK {
		t.Errorf("the node is not ready: %d", status)
	}
	s.saveInput(brokers, "watches", inputPassword)
	s.expect("check --connect", "ok:")
	d.awaitOutput(`msg="alarm resolved" alarm=RecodInputLagging input=site`)

	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.DefaultProduceTopic("watches"),
		kgo.SASL(scram.Auth{User: "recod", Pass: inputPassword}.AsSha256Mechanism()))
	s.must(err)
	defer producer.Close()
	s.must(producer.ProduceSync(t.Context(), kgo.StringRecord(`{"uid": "ann", "item": "a"}`), kgo.StringRecord(`{"uid": "bob"}`)).FirstErr())
	d.eventually("the watch to show", func() bool { return d.page("home?uid=ann") == "b c" })
	d.awaitOutput(`msg="alarm firing" alarm=RecodInputRefusing input=site`)
	s.expect("erase uid=bob", "removed 1 message that inputs had set aside")

	_, _, shown := d.fetch("GET", d.admin+"/console/api/rules", "")
	if !strings.Contains(shown, "prepend") || strings.Contains(shown, brokers) || strings.Contains(shown+d.printed(), inputPassword) {
		t.Errorf("the console shows %s, and the log has %s", shown, d.printed())
	}
}
