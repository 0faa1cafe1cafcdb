// Model is a process plugin that asks a model server for scores. It posts {"instances": [...]} to MODEL_URL, and
// expects {"predictions": [...]} with a number for each instance.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/recod/recod/plugins/sdk/go/recod"
)

const description = `
about: Replaces the scores by the predictions of the model server at MODEL_URL.
per_item: true
inputs:
  user: {type: text, once: true}
  features: {type: vector, default: [], doc: whatever else the model takes for an item}
`

type instance struct {
	User     string    `json:"user"`
	Item     string    `json:"item"`
	Score    float64   `json:"score"`
	Features []float64 `json:"features,omitempty"`
}

var (
	url = os.Getenv("MODEL_URL")
	// Calls run concurrently, and the default client would keep only two idle connections for them.
	client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
)

func main() {
	if url == "" {
		log.Fatal("MODEL_URL is not set")
	}
	recod.Register(description, run)
	recod.Serve()
}

func run(b *recod.Batch) error {
	user := b.Text("user")
	scores := b.Rescore()
	features := b.Vectors("features")
	instances := make([]instance, b.Len())
	for i, id := range b.IDs() {
		instances[i] = instance{user, id, scores[i], features[i]}
	}
	body, err := json.Marshal(map[string]any{"instances": instances})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(b.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the model server answered %s", response.Status)
	}
	var answer struct{ Predictions []float64 }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return fmt.Errorf("the model server's answer: %w", err)
	}
	if len(answer.Predictions) != len(scores) {
		return fmt.Errorf("the model server gave %d predictions for %d items", len(answer.Predictions), len(scores))
	}
	copy(scores, answer.Predictions)
	return nil
}
