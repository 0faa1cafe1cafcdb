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

func TestAnAlertDoesNotLapseBetweenRareLooks(t *testing.T) {
	const rules = `
sources: {hot: {type: list, key: hot, tiers: [own]}}
scenes: {home: {recall: [hot]}}
monitors: {front: {scene: home}}
alarms: {every: 10m, webhook: "http://alertmanager.invalid/api/v2/alerts"}
`
	file := filepath.Join(t.TempDir(), "rules.yaml")
	if err := os.WriteFile(file, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	webhook := &receiver{}
	client.Transport = webhook
	defer func() { client.Transport = nil }()
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		logger := slog.New(slog.DiscardHandler)
		e, err := engine.Open(engine.Options{
			Rules: []string{file}, DataDir: t.TempDir(), Stores: map[string]sources.Store{"own": empty{}}, Metrics: registry, Logger: logger,
		})
		if err != nil {
			t.Fatal(err)
		}
		defer e.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 29*time.Minute)
		defer cancel()
		New(e, "node", registry, logger).Run(ctx)
		if webhook.lapses > 0 || !webhook.endsAt.After(time.Now()) {
			t.Errorf("the alert lapsed %d times, and at %v it ends at %v", webhook.lapses, time.Now(), webhook.endsAt)
		}
	})
}
