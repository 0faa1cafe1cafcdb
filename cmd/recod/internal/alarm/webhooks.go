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
	// Firing alarms are posted again every repeatEvery, since Alertmanager loses its alerts when it restarts.
	// Each post is valid for validFor, so the alarms of a node that has died expire.
	repeatEvery = time.Minute
	validFor    = 4 * repeatEvery
	// postEvery is how often due repeats and failed posts are sent, whatever alarms.every is.
	postEvery   = 10 * time.Second
	postTimeout = 5 * time.Second
)

// webhooks posts alarms to the rules' webhooks, as Prometheus does to Alertmanager.
type webhooks struct {
	node   string
	byURL  map[string]*webhook
	posts  *prometheus.CounterVec
	logger *slog.Logger
}

// webhook is the state of delivery to one URL.
type webhook struct {
	unsent     map[id]alert // kept until a post succeeds
	repeatedAt time.Time    // when all the firing alarms were last queued
	failing    bool         // the last post failed
}

// alert is Alertmanager's postableAlert.
type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

func newWebhooks(node string, metrics prometheus.Registerer, logger *slog.Logger) *webhooks {
	return &webhooks{node: node, byURL: map[string]*webhook{}, logger: logger, posts: promauto.With(metrics).NewCounterVec(
		prometheus.CounterOpts{Name: "recod_webhook_posts_total", Help: "Posts of alarms, by result: ok or failed."}, []string{"result"})}
}

// notify posts the changed alarms to every webhook, with any that are unsent or due to be repeated. It waits for the posts.
func (all *webhooks) notify(ctx context.Context, rules plan.Alarms, changed, firing []alarm) {
	maps.DeleteFunc(all.byURL, func(address string, _ *webhook) bool { return !slices.Contains(rules.Webhooks, address) })
	for _, address := range rules.Webhooks {
		if all.byURL[address] == nil {
			all.byURL[address] = &webhook{unsent: map[id]alert{}}
		}
	}
	var posting sync.WaitGroup
	for address, h := range all.byURL {
		due := changed
		if time.Since(h.repeatedAt) >= repeatEvery {
			due = slices.Concat(changed, firing)
			h.repeatedAt = time.Now()
		}
		for _, a := range due {
			h.unsent[a.id] = all.alertOf(a, rules.Labels)
		}
		if len(h.unsent) > 0 {
			posting.Go(func() { all.deliver(ctx, address, h) })
		}
	}
	posting.Wait()
}

func (all *webhooks) alertOf(a alarm, configured map[string]string) alert {
	labels := map[string]string{"alertname": a.name, "node": all.node}
	maps.Copy(labels, configured)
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

func (all *webhooks) deliver(ctx context.Context, address string, h *webhook) {
	err := post(ctx, address, slices.Collect(maps.Values(h.unsent)))
	u, _ := url.Parse(address) // only the host is logged, since the rest may hold a secret
	result := "failed"
	if err == nil {
		clear(h.unsent)
		result = "ok"
	}
	all.posts.WithLabelValues(result).Inc()
	if err == nil && h.failing {
		all.logger.Info("posting alarms to a webhook works again", "host", u.Host)
	} else if err != nil && !h.failing && ctx.Err() == nil {
		all.logger.Warn("posting alarms to a webhook failed, and will be retried", "host", u.Host, "error", err)
	}
	h.failing = err != nil
}

// client treats a redirect as a failure: following it would turn the POST into a GET, and lose the alarms.
var client = &http.Client{Timeout: postTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func post(ctx context.Context, address string, alerts []alert) error {
	body, _ := json.Marshal(alerts) // cannot fail for text and times
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // drops the url.Error, whose URL may hold a secret
	}
	defer response.Body.Close()
	if reply, _ := io.ReadAll(io.LimitReader(response.Body, 200)); response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s: %q", response.Status, bytes.TrimSpace(reply))
	}
	return nil
}
