package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

// collectedSpan is a span in OTLP's JSON.
type collectedSpan struct {
	TraceID, SpanID, ParentSpanID, Name string
	Attributes                          collectedAttributes
	Links                               []struct{ TraceID, SpanID string }

	resource collectedAttributes
}

type collectedAttributes []struct {
	Key   string
	Value struct{ StringValue string }
}

func (all collectedAttributes) text(key string) string {
	for _, a := range all {
		if a.Key == key {
			return a.Value.StringValue
		}
	}
	return ""
}

// collected returns the spans of one trace that a collector has received, by name.
func (s *site) collected(c *testservers.OTelCollector, traceID string) map[string]collectedSpan {
	lines, err := os.ReadFile(c.SpansFile)
	s.must(err)
	spans := map[string]collectedSpan{}
	for line := range bytes.Lines(lines) {
		var batch struct {
			ResourceSpans []struct {
				Resource   struct{ Attributes collectedAttributes }
				ScopeSpans []struct{ Spans []collectedSpan }
			}
		}
		s.must(json.Unmarshal(line, &batch))
		for _, of := range batch.ResourceSpans {
			for _, span := range of.ScopeSpans[0].Spans {
				span.resource = of.Resource.Attributes
				if span.TraceID == traceID {
					spans[span.Name] = span
				}
			}
		}
	}
	return spans
}

const sharedReadRules = `
stores: {far: {type: redis, servers: %q, timeout: 1m}}
sources:
  popular: {type: list, key: popular, tiers: [far]}
  own: {type: list, key: "own_{params.uid}", tiers: [far]}
scenes:
  shared: {timeout: 1m, recall: [popular, own, '["a"]'], steps: [score: item.rank]}
`

const callerSpan = "00f067aa0ba902b7"

// askTwiceAtOnce asks for two pages, each in its own trace. The second joins the first's read of the list popular.
func askTwiceAtOnce(d *daemon, redis *testservers.Proxied, traceIDs [2]string) {
	var wasAsked [2]atomic.Bool
	held, release := context.WithCancel(d.t.Context())
	defer release()
	redis.Tap(func(sent []byte) {
		for user := range wasAsked {
			if bytes.Contains(sent, fmt.Append(nil, "own_", user)) {
				wasAsked[user].Store(true)
				<-held.Done()
			}
		}
	})
	var requests sync.WaitGroup
	for user, traceID := range traceIDs {
		requests.Go(func() {
			d.fetch("GET", fmt.Sprint(d.public, "/v1/recommend/shared?uid=", user), "", "Traceparent", "00-"+traceID+"-"+callerSpan+"-01", "X-Request-Id", traceID)
		})
		d.eventually("the request's own read", wasAsked[user].Load)
	}
	release()
	requests.Wait()
}

func TestARealCollectorReceivesTheSpans(t *testing.T) {
	collector := testservers.For(t, testservers.Collector)
	redis := testservers.For(t, testservers.Behind(testservers.Redis))
	t.Setenv("OTEL_SERVICE_NAME", "feed")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "deployment.environment.name=test")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000") // so that only the stop sends the spans
	for i, c := range []struct{ protocol, address string }{{"http/protobuf", collector.Address}, {"grpc", collector.GRPCAddress}} {
		t.Run(c.protocol, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", c.protocol)
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+c.address)
			s := newSite(t)
			s.save("more.yaml", fmt.Sprintf(sharedReadRules, redis.Address))
			d := s.serve()
			traceIDs := [2]string{fmt.Sprintf("%031xa", i), fmt.Sprintf("%031xb", i)}
			askTwiceAtOnce(d, redis, traceIDs)
			s.must(d.process.Process.Signal(syscall.SIGTERM))
			<-d.exited

			for _, traceID := range traceIDs {
				spans := s.collected(collector, traceID)
				root := spans["GET /v1/recommend/{scene}"]
				var children []string
				for name, span := range spans {
					if span.ParentSpanID == root.SpanID {
						children = append(children, name)
					}
				}
				slices.Sort(children)
				if root.ParentSpanID != callerSpan || strings.Join(children, ", ") != "merge, read far, source own, source popular, step score" {
					t.Fatalf("the collector has %+v, and the daemon printed:\n%s", spans, d.printed())
				}
				got := []string{
					root.resource.text("service.name"), root.resource.text("deployment.environment.name"),
					root.Attributes.text("recod.request.id"), spans["read far"].Attributes.text("db.system.name"),
				}
				if !slices.Equal(got, []string{"feed", "test", traceID, "redis"}) {
					t.Errorf("the attributes are %q", got)
				}
			}
			call := s.collected(collector, traceIDs[0])["read far"]
			links := s.collected(collector, traceIDs[1])["source popular"].Links
			if len(links) != 1 || links[0].TraceID != call.TraceID || links[0].SpanID != call.SpanID {
				t.Errorf("the links are %+v, and the store call is %+v", links, call)
			}
		})
	}

	t.Run("frozen", func(t *testing.T) {
		collector.Freeze()
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+collector.Address)
		t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "8")
		s := newSite(t)
		d := s.serve()
		for range 50 {
			d.awaitPage("a b c")
		}
		if _, _, metrics := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(metrics, `recod_spans_total{result="sent"} 0`) ||
			strings.Contains(metrics, `recod_spans_total{result="dropped"} 0`) {
			t.Errorf("spans must be dropped, and none sent:\n%s", metrics)
		}
		s.must(d.process.Process.Signal(syscall.SIGTERM))
		<-d.exited
		if !d.process.ProcessState.Success() || !strings.Contains(d.printed(), "the last spans could not be sent") {
			t.Errorf("the daemon ended with %v:\n%s", d.process.ProcessState, d.printed())
		}
	})
}

func TestABadOTELVariableStopsTheDaemonFromStarting(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318")
	newSite(t).expectFailure("serve", 1, "OTEL_EXPORTER_OTLP_ENDPOINT: it must be a URL")
}

func TestTheSlowLogFlag(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.expectFailure("serve --slow-log -1s", 2, "--slow-log must be at least 0")
	d := s.serve("--slow-log", "1ns")
	d.fetch("GET", d.public+"/v1/recommend/home?uid=7", "", "X-Request-Id", "r1")
	d.awaitOutput(`msg="slow request" request_id=r1 route=/v1/recommend/{scene} status=200`)
	if !strings.Contains(d.printed(), "source history at=") {
		t.Errorf("the line lacks the reads:\n%s", d.printed())
	}
}
