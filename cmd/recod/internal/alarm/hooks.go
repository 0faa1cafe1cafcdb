package alarm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/recod/recod/rules/plan"
)

const (
	// Alertmanager forgets its alerts when it restarts, and ends one that is not repeated in time. So the
	// alarms of a node that has died do not stay for ever.
	repeatEvery = time.Minute
	validFor    = 4 * repeatEvery
	// postEvery is how often due repeats and failed posts are sent, whatever alarms.every is.
	postEvery   = 10 * time.Second
	postTimeout = 5 * time.Second
)

// hooks posts alarms to webhooks, as Prometheus does to Alertmanager.
type hooks struct {
	node   string
	byURL  map[string]*hook
	posts  *prometheus.CounterVec
	logger *slog.Logger
}

type hook struct {
	owed       map[id]alert // until a post succeeds
	repeatedAt time.Time
	failing    bool
}

// alert is Alertmanager's postableAlert.
type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

func newHooks(node string, metrics prometheus.Registerer, logger *slog.Logger) *hooks {
	return &hooks{node: node, byURL: map[string]*hook{}, logger: logger, posts: promauto.With(metrics).NewCounterVec(
		prometheus.CounterOpts{Name: "recod_webhook_posts_total", Help: "Posts of alarms, by result: ok or failed."}, []string{"result"})}
}

func (all *hooks) tell(ctx context.Context, rules plan.Alarms, changed, firing []alarm) {
	maps.DeleteFunc(all.byURL, func(address string, _ *hook) bool { return !slices.Contains(rules.Webhooks, address) })
	for _, address := range rules.Webhooks {
		if all.byURL[address] == nil {
			all.byURL[address] = &hook{owed: map[id]alert{}}
		}
	}
	var posting sync.WaitGroup
	for address, h := range all.byURL {
		news := changed
		if time.Since(h.repeatedAt) >= repeatEvery {
			news = slices.Concat(changed, firing)
			h.repeatedAt = time.Now()
		}
		for _, a := range news {
			h.owed[a.id] = all.alertOf(a, rules.Labels)
		}
		if len(h.owed) > 0 {
			posting.Go(func() { all.deliver(ctx, address, h) })
		}
	}
	posting.Wait()
}

func (all *hooks) alertOf(a alarm, own map[string]string) alert {
	labels := map[string]string{"alertname": a.name, "node": all.node}
	maps.Copy(labels, own)
	if a.label != "" {
		labels[a.label] = a.subject
	}
	maps.DeleteFunc(labels, func(_, text string) bool { return text == "" })
	ends := a.resolvedAt
	if ends.IsZero() {
		ends = time.Now().Add(validFor)
	}
	return alert{labels, map[string]string{"summary": a.summary}, a.firedAt.UTC(), ends.UTC()}
}

func (all *hooks) deliver(ctx context.Context, address string, h *hook) {
	err := post(ctx, address, slices.Collect(maps.Values(h.owed)))
	u, _ := url.Parse(address) // whose other parts may have a secret
	result := "failed"
	if err == nil {
		clear(h.owed)
		result = "ok"
	}
	all.posts.WithLabelValues(result).Inc()
	if err == nil && h.failing {
		all.logger.Info("a webhook takes alarms again", "host", u.Host)
	} else if err != nil && !h.failing && ctx.Err() == nil {
		all.logger.Warn("a webhook does not take alarms, and will be tried again", "host", u.Host, "error", err)
	}
	h.failing = err != nil
}

// client takes a redirect for a failure: following one would turn the post into a GET, and lose the alarms.
var client = &http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func post(ctx context.Context, address string, alerts []alert) error {
	body, _ := json.Marshal(alerts) // which cannot fail for text and times
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // of a url.Error, without its URL
	}
	defer response.Body.Close()
	if said, _ := io.ReadAll(io.LimitReader(response.Body, 200)); response.StatusCode/100 != 2 {
		return fmt.Errorf("it answers %s: %q", response.Status, bytes.TrimSpace(said))
	}
	return nil
}
