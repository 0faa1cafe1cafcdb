package importer

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"iter"
	"os"
	"path/filepath"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// inspector is a store that checks what it is given.
type inspector struct {
	*testing.T
	source *plan.Source
	cells  map[string]*value.Cell
}

func (*inspector) Check(context.Context, iter.Seq2[store.Pair, error]) error { return nil }

func (s *inspector) Put(_ context.Context, _ iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error {
	for pair, err := range pairs {
		if err != nil {
			s.Fatalf("a mistake was found only while writing: %v", err)
		}
		cell, err := native.Decode(s.source.Schema, pair.Value)
		if err != nil || s.cells[pair.Key] != nil || !s.source.Key.CanProduce(pair.Key) || !bytes.Equal(pair.Value, native.Append(nil, s.source.Schema, cell)) && s.source.Schema.Fields == nil {
			s.Fatalf("it stored %q under %q: %v", pair.Value, pair.Key, err)
		}
		s.cells[pair.Key] = cell
		if s.source.Schema.Type == value.ListType {
			entries := cell.List().Entries()
			for i, e := range entries {
				if !isID(e.ID) || i > 0 && e.Score > entries[i-1].Score {
					s.Errorf("it stored the list %v", entries)
				}
			}
		}
	}
	return nil
}

func isID(id string) bool { return id != "" && len(id) <= limit.IDBytes && utf8.ValidString(id) }

// inspected returns what loads an input into a source of testRules, and gives what was stored, or nil.
func inspected(f *testing.F) func(t *testing.T, source string, in Input, o Options) map[string]*value.Cell {
	p, _, err := rules.Load([]rules.File{{Data: []byte(testRules)}}, catalog.New())
	if err != nil {
		f.Fatal(err)
	}
	return func(t *testing.T, source string, in Input, o Options) map[string]*value.Cell {
		s, _ := p.Source(source)
		store := &inspector{t, s, map[string]*value.Cell{}}
		summary, err := Load(t.Context(), s, store, in, o)
		if summary.Keys != len(store.cells) {
			t.Errorf("it stored %d keys, and says %+v, %v", len(store.cells), summary, err)
		}
		if err != nil {
			return nil
		}
		return store.cells
	}
}

var fuzzedSources = []string{"list", "hot", "pair", "flag", "record"}

// FuzzText checks that any CSV or JSON Lines is either stored soundly or changes nothing.
func FuzzText(f *testing.F) {
	seeds := []string{
		"title\r\n\r\nKey;Item;Score\r\n7;\"a;\"\"b\";1,5\r\n7;c;2\r\n", zipped("item\na\nb\na\n"), "key::value\na/b::视频\n", "\xff\xfek\x00e\x00y\x00\r\x007\x00",
		"key\ttitle\tviews\tat\ttags\tvec\n1\t\"Up\" 2\t1,234.5\t31/01/2024\t['a', 'b']\t[0.1, 0.2]\n",
		`{"key": 7, "recommendations": [{"item": "a", "rating": 1}]}` + "\n" + `{"key": 8, "recommendations": []}`,
		`{"item": ["a", 7.0], "score": ["2024-01-31", "2024-02-01"]}`, `{"key": "a/b", "value": "\ud800"}`, `{"key": 1, "value": true}`,
		`{"key": 1, "at": 1706725800, "tags": ["a"], "vec": [1e3], "views": null}`,
	}
	for i, file := range seeds {
		f.Add(uint8(i), []byte(file))
	}
	load := inspected(f)
	f.Fuzz(func(t *testing.T, source uint8, file []byte) {
		cells := load(t, fuzzedSources[int(source)%len(fuzzedSources)], Stream("in", bytes.NewReader(file)), Options{})
		if len(cells) == 0 && slices.Index(seeds, string(file)) == int(source) {
			t.Errorf("the seed %q stores nothing", file)
		}
	})
}

// FuzzVectors checks that any file of vectors is either stored soundly or changes nothing, with and without a header.
func FuzzVectors(f *testing.F) {
	seeds := []string{
		"key,vec\n7,\"(5,[0,3],[1.0,2.0])\"\n8,\"[tensor(0.5), tensor(1.)]\"\n",
		`{"key": 7, "vec": {"type": 0, "size": 3, "indices": [1], "values": [0.5]}}`,
		`{"key": 7, "v0": 0.5, "v1": 1}`,
		",0,1\n7,0.5,1\n8,,\n",
		"7 5e-01 1e+00\n",
	}
	for _, file := range seeds {
		f.Add(file)
	}
	f.Add(`{"key": 7, "vec": [NaN, -Infinity]}`)
	load := inspected(f)
	f.Fuzz(func(t *testing.T, file string) {
		stored := 0
		for _, o := range []Options{{}, vectorFrom("v*"), {Columns: []string{"key", "vec*"}}} {
			stored += len(load(t, "record", Stream("in", strings.NewReader(file)), o))
		}
		if stored == 0 && slices.Contains(seeds, file) {
			t.Errorf("the seed %q stores nothing", file)
		}
	})
}

// FuzzIDs checks that any two ids, written by encoding/csv and encoding/json, are loaded as they are.
func FuzzIDs(f *testing.F) {
	f.Add("007", "7.0")
	f.Add("a,\"b\"", "x\ny")
	f.Add("null", "[a]")
	f.Add("a\x7f", "b\u0085c")
	load := inspected(f)
	asWritten := Options{IDs: TextIDs, ListSeparators: map[string]string{"": spelling.NoSeparator}}
	f.Fuzz(func(t *testing.T, a, b string) {
		plain := func(id string) bool {
			return isID(id) && id != `\N` && id == strings.TrimSpace(id) && !strings.ContainsAny(id, "\x00\r")
		}
		if !plain(a) || !plain(b) || a == b {
			return
		}
		var table, lines bytes.Buffer
		_ = csv.NewWriter(&table).WriteAll([][]string{{"key", "item"}, {"7", a}, {"7", b}})
		_ = json.NewEncoder(&lines).Encode(map[string]any{"key": 7, "item": []string{a, b}})
		for _, file := range []string{table.String(), lines.String()} {
			if cell := load(t, "list", Stream("in", strings.NewReader(file)), asWritten)["l_7"]; cell == nil || !slices.Equal(cell.List().IDs(), []string{a, b}) {
				t.Errorf("%q is not loaded as it is", file)
			}
		}
		array, _ := json.Marshal([]string{a, b})
		table.Reset()
		_ = csv.NewWriter(&table).WriteAll([][]string{{"key", "tags"}, {"7", string(array)}})
		const tags = 4
		if cell := load(t, "record", Stream("in", &table), Options{IDs: TextIDs})["r_7"]; cell == nil || !slices.Equal(cell.Field(tags).List().IDs(), []string{a, b}) {
			t.Errorf("the field %s is not loaded as it is", array)
		}
	})
}

// FuzzParquet checks the same as FuzzText, and that a small file cannot ask for much memory.
func FuzzParquet(f *testing.F) {
	seeds := map[string]string{} // the name of each
	for _, pattern := range []string{
		spark + "lists/*", spark + "factors/*", spark + "records/*", spark + "log/batch=0/*", sparkVectors + "parquet/*", vectors + "wide/float16",
	} {
		paths, _ := filepath.Glob(pattern + ".parquet")
		file, err := os.ReadFile(paths[0])
		if err != nil {
			f.Fatal(err)
		}
		f.Add(file)
		seeds[string(file)] = pattern
	}
	load, path := inspected(f), filepath.Join(f.TempDir(), "in.parquet")
	allocated := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
		in, err := Path(path)
		if err != nil {
			return
		}
		before := allocated()
		stored := len(load(t, "list", in, Options{}))
		stored += len(load(t, "record", in, Options{}))
		stored += len(load(t, "record", in, Options{Keys: []string{"id"}, Fields: map[string]string{"vec": "features"}}))
		stored += len(load(t, "list", in, Options{Keys: []string{"userId"}, Item: "movieId"}))
		if name, isSeed := seeds[string(file)]; isSeed && stored == 0 {
			t.Errorf("the seed %s stores nothing", name)
		}
		if used := allocated() - before; used > 256<<20 {
			t.Errorf("%d bytes took %d MiB", len(file), used>>20)
		}
	})
}

// FuzzLog checks that each watch of a log is sound, and is counted.
func FuzzLog(f *testing.F) {
	seeds := []string{
		"user,item,time\n7,a,1999\n7,b,1706725800\n",
		"user|item|time\n7|a|01/02/2024\n7|b|13/02/2024 18:30\n",
		`{"user": 7, "item": "a", "time": "2024-01-31T18:30:00+08:00"}`,
	}
	for _, file := range seeds {
		f.Add([]byte(file))
	}
	f.Add([]byte(seeds[0] + "NULL,c,\n"))
	f.Fuzz(func(t *testing.T, file []byte) {
		watches := 0
		summary, err := ReadLog(Stream("in", bytes.NewReader(file)), LogOptions{}, Options{}, func(r *LogRow) error {
			watches++
			isBad := func(id string) bool { return !isID(id) }
			if isBad(r.User) || len(r.Items) == 0 || slices.ContainsFunc(r.Items, isBad) || r.Time < -1e15 || r.Time > 1e15 {
				t.Errorf("it took the row %+v", r)
			}
			return nil
		})
		if err != nil && slices.Contains(seeds, string(file)) {
			t.Errorf("the seed %q is refused: %v", file, err)
		}
		if err == nil && (summary.Rows != watches || watches == 0) || err != nil && !strings.HasPrefix(err.Error(), "in:") {
			t.Errorf("after %d watches it says %+v, %v", watches, summary, err)
		}
	})
}
