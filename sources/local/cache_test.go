package local

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/recod/recod/sources/store/storetest"
	"github.com/recod/recod/value"
)

// newCache returns one with 1 MiB in each part, which is saved if it has a file.
func newCache(t *testing.T, file string) *Cache {
	c, env := config{name: "local", size: 2 << 20, decoded: 1 << 20, path: file, saveEvery: time.Hour}, storetest.Environment(t)
	env.Serving, env.Logger = file != "", slog.New(slog.NewTextHandler(logOf(t), nil))
	return open(c, env)
}

var logs = map[*testing.T]*bytes.Buffer{}

func logOf(t *testing.T) *bytes.Buffer {
	if logs[t] == nil {
		logs[t] = &bytes.Buffer{}
	}
	return logs[t]
}

func spaceIn(c *Cache, id uint64, decoded bool) *Space {
	s := c.Open(Layout{ID: id, Source: fmt.Sprint("source", id), Schema: value.NewSchema(value.TextType, nil), Decoded: decoded})
	s.SetRetention(time.Hour, time.Minute)
	return s
}

func spell(c *Cache, s *Space, key string) string {
	cell, since := c.Get(new(value.Arena), s, key)
	if cell == nil {
		return "miss"
	}
	return fmt.Sprint(cell.State == value.Found, cell.Value().Text, since)
}

func statistics(c *Cache, s *Space) (entries, size, evictions float64) {
	m := c.env.Metrics
	testutil.CollectAndCount(m)
	return testutil.ToFloat64(m.CacheEntries.WithLabelValues("local", s.Source)),
		testutil.ToFloat64(m.CacheBytes.WithLabelValues("local", s.Source)), testutil.ToFloat64(s.evictions)
}

func TestStatisticsAreOfEachSource(t *testing.T) {
	for _, decoded := range []bool{false, true} {
		c, now := newCache(t, ""), time.Now().UnixMilli()
		few, many := spaceIn(c, 1, decoded), spaceIn(c, 2, decoded)
		for _, key := range []string{"a", "b", "c", "a"} {
			c.Put(few, key, textCell("text"), now)
		}
		c.Remove(few, "c")
		if entries, size, evictions := statistics(c, few); entries != 2 || size < 2*12 || size > 1000 || evictions != 0 {
			t.Errorf("decoded %v: two entries count as %v, of %v bytes, with %v evictions", decoded, entries, size, evictions)
		}

		const puts = 60_000
		held := 0.0
		for i := range puts {
			c.Put(many, fmt.Sprint(i), textCell("text"), now)
		}
		for i := range puts {
			if spell(c, many, fmt.Sprint(i)) != "miss" {
				held++
			}
		}
		// The sample has over a thousand keys, so a fifth is more than six standard deviations.
		entries, size, evictions := statistics(c, many)
		if math.Abs(entries/held-1) > 0.2 || math.Abs(evictions/(puts-held)-1) > 0.2 || size < 0.6*(1<<20) || size > 1.2*(1<<20) {
			t.Errorf("decoded %v: it holds %v, and counts %v, of %v bytes, with %v evictions", decoded, held, entries, size, evictions)
		}
	}
}

// saved returns a file with entries of both parts.
func saved(t *testing.T, now int64) string {
	file := filepath.Join(t.TempDir(), "deep", "local.cache")
	c := newCache(t, file)
	spaces := []*Space{spaceIn(c, 1, false), spaceIn(c, 2, true)}
	c.Load()
	c.KeepSaving()
	for _, s := range spaces {
		c.Put(s, "found", textCell("追剧"), now-1000)
		c.Put(s, "large", textCell(strings.Repeat("x", 5000)), now)
		c.Put(s, "absent", s.Schema.Absent, now-2000)
		c.Put(s, "expired", s.Schema.Absent, now-2*time.Minute.Milliseconds())
		s.Close()
	}
	c.Close()
	return file
}

func TestASavedCacheComesBackWithItsTimes(t *testing.T) {
	now := time.Now().UnixMilli()
	c := newCache(t, saved(t, now))
	defer c.Close()
	spaces := []*Space{spaceIn(c, 1, false), spaceIn(c, 2, true)}
	c.Load()
	c.KeepSaving()
	for _, s := range spaces {
		for key, want := range map[string]string{
			"found": fmt.Sprint(true, "追剧", now-1000), "large": fmt.Sprint(true, strings.Repeat("x", 5000), now),
			"absent": fmt.Sprint(false, "", now-2000), "expired": "miss",
		} {
			if got := spell(c, s, key); got != want {
				t.Errorf("%s of %s is %.40s, want %.40s", key, s.Source, got, want)
			}
		}
		if entries, _, _ := statistics(c, s); entries != 3 {
			t.Errorf("%s counts %v entries", s.Source, entries)
		}
	}
	if strings.Contains(logOf(t).String(), "WARN") {
		t.Error(logOf(t))
	}
}

func TestTheFileOfVersion1IsRead(t *testing.T) {
	c := newCache(t, "")
	s := spaceIn(c, 1, false)
	s.SetRetention(100*365*24*time.Hour, 0)
	if _, err := c.load("testdata/v1.cache"); err != nil || spell(c, s, "found") != fmt.Sprint(true, "追剧", 1_700_000_000_000) {
		t.Errorf("it gives %s: %v", spell(c, s, "found"), err)
	}
}

func TestAFileThatIsDamagedOrOfOtherRulesIsIgnoredWithAWarning(t *testing.T) {
	file := saved(t, time.Now().UnixMilli())
	whole, _ := os.ReadFile(file)
	changed := func(at int) []byte {
		data := bytes.Clone(whole)
		data[at] ^= 2
		return data
	}
	for _, damage := range []struct {
		data    []byte
		space   uint64
		warning string
	}{
		{whole[:len(whole)/2], 1, "damaged"},
		{whole[:len(fileMagic)+2], 1, "damaged"},
		{changed(len(whole) - 10), 1, "damaged"},
		{changed(len(fileMagic)), 1, "format 3"},
		{nil, 1, "not a saved cache"},
		{whole, 3, "their sources or stores have changed"},
	} {
		logOf(t).Reset()
		if err := os.WriteFile(file, damage.data, 0o600); err != nil {
			t.Fatal(err)
		}
		c := newCache(t, file)
		s := spaceIn(c, damage.space, false)
		c.Load()
		c.KeepSaving()
		if spell(c, s, "found") != "miss" || !strings.Contains(logOf(t).String(), damage.warning) {
			t.Errorf("%s: it gives %s and the log:\n%s", damage.warning, spell(c, s, "found"), logOf(t))
		}
		c.Close()
	}
}

func TestRulesThatNeverComeIntoForceLeaveTheFile(t *testing.T) {
	file := saved(t, time.Now().UnixMilli())
	before, _ := os.ReadFile(file)
	newCache(t, file).Close()
	if after, _ := os.ReadFile(file); !bytes.Equal(before, after) {
		t.Error("the file has changed")
	}
}
