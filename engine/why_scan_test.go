package engine_test

import (
	"context"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/kind"
	"github.com/recod/recod/sources"
)

// endlessCatalogue is a database that cannot be written, and has the same record under v_0, v_1 and so on for ever.
type endlessCatalogue struct {
	sources.Database
	record []byte
	// pause is how long it takes to list each thousand keys after the first.
	pause time.Duration
}

func (c endlessCatalogue) Get(_ context.Context, keys []string) ([]sources.Result, error) {
	results := make([]sources.Result, len(keys))
	for i, key := range keys {
		if _, err := strconv.Atoi(strings.TrimPrefix(key, "v_")); err == nil {
			results[i] = sources.Result{Value: c.record, Found: true}
		}
	}
	return results, nil
}

func (c endlessCatalogue) Keys(context.Context, string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for n := 0; yield("v_"+strconv.Itoa(n), nil); n++ {
			if n%1000 == 999 {
				time.Sleep(c.pause)
			}
		}
	}
}

func (endlessCatalogue) Close() error { return nil }

func TestASearchForATitleGivesUpAtItsLimits(t *testing.T) {
	const text = `stores: {db: {type: endless}}
sources: {video: {type: record, key: "v_{item.id}", fields: {title: text}, tiers: [db]}}
scenes: {home: {recall: ['["x"]'], fields: {title: video.title}}}
`
	for _, c := range []struct {
		pause      time.Duration
		title      string
		start, end string
	}{
		{0, "other", `No item has the id "other"`, "Not every title in video was searched: the search gave up after 100,000 records."},
		{700 * time.Millisecond, "same", `3000 items have the title "same": 0, 1, 2,`, "19 and 2980 more. This is about 0.\n" +
			"Not every title in video was searched: the search gave up after 3,000 records."},
	} {
		synctest.Test(t, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "site.yaml")
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			endless := kind.Store{Name: "endless", Open: func(kind.Options) (sources.Database, error) {
				return endlessCatalogue{record: record("title", "Same"), pause: c.pause}, nil
			}}
			e, err := engine.Open(engine.Options{Rules: []string{path}, DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler), Kinds: []kind.Kind{endless}})
			if err != nil {
				t.Fatal(err)
			}
			why := (&site{Engine: e, t: t}).inquire("home", engine.Inquiry{Why: c.title}).Account.Why
			if !strings.HasPrefix(why, c.start) || !strings.Contains(why, c.end) {
				t.Error(why)
			}
			if err := e.Close(); err != nil {
				t.Error(err)
			}
		})
	}
}
