package data

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/metrics"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/tier"
)

func TestTheLimitsOfAPostedFile(t *testing.T) {
	p, _, err := rules.Load([]rules.File{{Path: "rules.yaml", Data: []byte(`sources: {name: {type: text, key: "n_{item.id}"}}`)}}, catalog.New())
	if err != nil {
		t.Fatal(err)
	}
	env := store.Environment{DataDir: t.TempDir(), Metrics: metrics.New(), Logger: slog.New(slog.DiscardHandler), IfMissing: store.Create}
	lease := (&tier.Pool{Environment: env}).Lease()
	defer lease.Close()
	w, err := tier.NewWriter(p, p.Sources[0], lease)
	if err != nil {
		t.Fatal(err)
	}
	load := func(rows int, text string, o LoadOptions) error {
		file := "key,value\n"
		for i := range rows {
			file += fmt.Sprintf("%d,%s\n", i, text)
		}
		o.TempDir = env.DataDir
		_, err := Load(t.Context(), p, p.Sources[0], w, importer.Stream("the file", strings.NewReader(file)), o)
		return err
	}
	for range 2 {
		if err := load(3, "x", LoadOptions{Prune: true, maxPrunedKeys: 3}); err != nil {
			t.Fatal(err)
		}
	}
	for want, err := range map[string]error{
		"limit of 2 keys": load(3, "x", LoadOptions{Prune: true, maxPrunedKeys: 2}),
		"limit of 1 MiB":  load(12, strings.Repeat("x", 3<<20), LoadOptions{Options: importer.Options{MaxSortedBytes: 1 << 20}}),
	} {
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.200v, want the %s", err, want)
		}
	}
}
