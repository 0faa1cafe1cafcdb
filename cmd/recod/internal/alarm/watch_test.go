package alarm

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/sources"
)

type empty struct{}

func (empty) Get(_ context.Context, keys []string) []sources.Result {
	return make([]sources.Result, len(keys))
}

// receiver takes posts in the place of the network, and notes when their one alert ends.
type receiver struct {
	endsAt time.Time
	lapses int
}

func (r *receiver) RoundTrip(request *http.Request) (*http.Response, error) {
	var alerts []alert
	if err := json.NewDecoder(request.Body).Decode(&alerts); err != nil {
		return nil, err
	}
	if !r.endsAt.IsZero() && time.Now().After(r.endsAt) {
		r.lapses++
	}
	r.endsAt = alerts[0].EndsAt
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

const site = `
sources: {hot: {type: list, key: hot, tiers: [own]}}
scenes: {home: {recall: [hot]}}
`

func save(t *testing.T, file, rules string) {
	if err := os.WriteFile(file, []byte(site+rules), 0o600); err != nil {
		t.Fatal(err)
	}
}

// watching returns a watcher of the site with more rules, and the file that has them.
func watching(t *testing.T, rules string) (_ *Watcher, file string) {
	file = filepath.Join(t.TempDir(), "rules.yaml")
	save(t, file, rules)
	registry := prometheus.NewRegistry()
	logger := slog.New(slog.DiscardHandler)
	e, err := engine.Open(engine.Options{
		Rules: []string{file}, DataDir: t.TempDir(), Stores: map[string]sources.Store{"own": empty{}}, Metrics: registry, Logger: logger,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return New(e, "node", registry, logger), file
}

func (w *Watcher) runFor(t *testing.T, duration time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), duration)
	defer cancel()
	w.Run(ctx)
}

func TestAnAlertDoesNotLapseBetweenRareLooks(t *testing.T) {
	const rules = `
monitors: {front: {scene: home}}
alarms: {every: 10m, webhook: "http://alertmanager.invalid/api/v2/alerts"}
`
	webhook := &receiver{}
	client.Transport = webhook
	defer func() { client.Transport = nil }()
	synctest.Test(t, func(t *testing.T) {
		w, _ := watching(t, rules)
		w.runFor(t, 29*time.Minute)
		if webhook.lapses > 0 || !webhook.endsAt.After(time.Now()) {
			t.Errorf("the alert lapsed %d times, and at %v it ends at %v", webhook.lapses, time.Now(), webhook.endsAt)
		}
	})
}

func TestTheSeriesOfARemovedMonitorGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, file := watching(t, "monitors: {front: {scene: home}, side: {scene: home}}")
		w.runFor(t, time.Minute)
		before := testutil.CollectAndCount(w.monitors.checks)
		save(t, file, "monitors: {front: {scene: home}}")
		if err := w.engine.Reload(t.Context()); err != nil {
			t.Fatal(err)
		}
		w.runFor(t, time.Minute)
		if after := testutil.CollectAndCount(w.monitors.checks); before != 2 || after != 1 {
			t.Errorf("there were %d series, and are %d", before, after)
		}
	})
}
