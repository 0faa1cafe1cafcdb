package importer

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// spark holds what PySpark wrote, by the write.py that is there too.
const spark = "testdata/spark/"

func loadPath(t *testing.T, source, path string, o Options) string {
	t.Helper()
	in, err := Path(path)
	if err != nil {
		return "error: " + err.Error()
	}
	stored, _ := loadInput(t, source, in, o)
	return stored
}

func read(t *testing.T, pattern string) []byte {
	paths, _ := filepath.Glob(pattern)
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// folder writes files, given as names and contents.
func folder(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(dir, file[0])
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(file[1]), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	return dir
}

// expectNumbers compares the numbers in what was stored, to the precision of Spark's floats.
func expectNumbers(t *testing.T, stored string, want []float64) {
	t.Helper()
	words := strings.FieldsFunc(stored, func(r rune) bool { return strings.ContainsRune("lr_=:; []", r) })
	if !slices.EqualFunc(words, want, func(word string, x float64) bool {
		got, err := strconv.ParseFloat(word, 64)
		return err == nil && math.Abs(got-x) < 1e-7
	}) {
		t.Errorf("got %s, want %v", stored, want)
	}
}

func TestWhatSparksALSMadeLoadsAsSparkCollectedIt(t *testing.T) {
	var collected struct {
		Lists   map[int][][]float64
		Factors map[int][]float64
	}
	if err := json.Unmarshal(read(t, spark+"collected.json"), &collected); err != nil {
		t.Fatal(err)
	}
	var lists, factors []float64
	for _, user := range slices.Sorted(maps.Keys(collected.Lists)) {
		lists = append(append(lists, float64(user)), slices.Concat(collected.Lists[user]...)...)
	}
	for _, item := range slices.Sorted(maps.Keys(collected.Factors)) {
		factors = append(append(factors, float64(item), 9), collected.Factors[item]...) // 9 is another field's default
	}
	named := Options{Keys: []string{"userId"}, Item: "movieId", Score: "rating"}
	for _, dir := range []string{"lists", "lists-json"} {
		expectNumbers(t, loadPath(t, "list", spark+dir, Options{}), lists)
		expectNumbers(t, loadPath(t, "list", spark+dir, named), lists)
	}
	expectNumbers(t, loadPath(t, "list", spark+"lists-csv", named), lists)
	expectNumbers(t, loadPath(t, "record", spark+"factors", Options{Keys: []string{"id"}, Fields: map[string]string{"vec": "features"}}), factors)
}

func TestSparksTypes(t *testing.T) {
	for _, c := range []struct {
		source string
		o      Options
		want   string
	}{
		{"record", Options{}, "r_007=追剧 -0.25 1.099511627776e+12 2024-01-31 18:30:00 +0000 UTC [a b]; r_7=9"},
		{"record", Options{Fields: map[string]string{"at": "day", "views": "stats.rate"}}, "-0.25 0.5 2024-01-31 00:00:00 +0000 UTC"},
		{"record", Options{Fields: map[string]string{"tags": "extra"}}, "extra: it is nested"},
		{"list", Options{Item: "none"}, "parquet:2: none: the value is missing"}, // the first row's is empty, and that is a list
		{"list", Options{}, `there is no column "item" among ["key" "title"`},
	} {
		if got := loadPath(t, c.source, spark+"records", c.o); !strings.Contains(got, c.want) {
			t.Errorf("with %+v: got %s, want %s", c.o, got, c.want)
		}
	}
	if got := loadPath(t, "hot", spark+"lists", Options{}); !strings.Contains(got, "has several keys") {
		t.Errorf("every user's list, as one: %s", got)
	}
}

func readLog(in Input, names LogOptions) string {
	var watches []string
	_, err := ReadLog(in, names, Options{}, func(r *LogRow) error {
		watches = append(watches, strings.TrimSpace(fmt.Sprint(r.User, " ", strings.Join(r.Items, "+"), " ", r.Time, " ", r.Event)))
		return nil
	})
	if err != nil {
		return err.Error()
	}
	return strings.Join(watches, ", ")
}

func TestALog(t *testing.T) {
	for file, want := range map[string]string{
		"Time;x;ITEM;user\r\n2024-01-31 18:30;;007;ann\r\n": "ann 007 1706725800000",
		`{"user":1,"item":2,"time":1706725800123}`:          "1 2 1706725800123",
		"user,item,time\n1,a,999\n1,b,1999\n":               "1 a 999000, 1 b 1999000",
		"user,item,time\n1,a,\n":                            "in:2: time: the value is missing",
		"user,item,time\n":                                  "in: the log has no watches",
		"user,item,when\n1,a,1\n":                           "name the right one with --time",
	} {
		if got := readLog(Stream("in", strings.NewReader(file)), LogOptions{}); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", file, got, want)
		}
	}
	const untidy = "user,item,time\n\\N,a,1\n1,,1\n1,a,2\n1,b,3\n"
	if got := readLog(Stream("in", strings.NewReader(untidy)), LogOptions{}); !strings.Contains(got, "in:2: user: the value is missing; --skip-blank") {
		t.Errorf("got %s", got)
	}
	if got := readLog(Stream("in", strings.NewReader(untidy)), LogOptions{SkipBlank: true, Until: time.Unix(2, 0)}); got != "1 a 2000" {
		t.Errorf("got %s", got)
	}
	partitioned, _ := Path(spark + "log") // whose times are Spark's own INT96
	if got := readLog(partitioned, LogOptions{User: "userId", Item: "movieId", Time: "at"}); strings.Count(got, ",") != 17 ||
		!strings.HasPrefix(got, "1 11 1706725800000, 1 13 1706898600000, ") {
		t.Errorf("got %s", got)
	}
}

func TestADirectoryOfParts(t *testing.T) {
	const first = "key,item\n1,z\n"
	for want, files := range map[string][]string{
		"l_1=z:1 a:0.5 m:0.3333333333": {
			"p0", first, "p1", "", "p2", "\n", "p3", "item,key\n", "p4", zipped("item;key\na;1\n"), "q=1/p0", `{"key":1,"item":"m"}`,
			"_SUCCESS", "x", ".p0.crc", "x", "_logs/p0", "x",
		},
		"/p1:3: item: the value is missing (nothing was changed)": {"p0", first, "p1", "key,item\n1,a\n1,\n", "p2", first},
		`/p1:1: there is no column "key"`:                         {"p0", first, "p1", "notes\n"},
		"/p1: this file and the earlier files differ":             {"p0", first, "p1", "key,item,score\n1,a,2\n"},
		"l_1=a:2; l_2=":                  {"p0", `{"u":1,"recommendations":[{"i":"a","rating":2}]}`, "p1", `{"u":2,"recommendations":[]}`},
		"this is ORC":                    {"p0", "ORC\x11\x00"},
		"has failed or is still running": {"p0", first, "_temporary/0/p1", first},
		"may hold deleted rows":          {"p0", first, "_delta_log/0.json", "{}"},
		"has no files with data":         {"_SUCCESS", "", "p0", ""},
	} {
		if got := loadPath(t, "list", folder(t, files...), Options{}); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDamagedParquetIsRefusedOrReadWithoutAPanic(t *testing.T) {
	sound, refused := read(t, spark+"lists/part-*"), 0
	path := filepath.Join(folder(t, "f", string(sound[:len(sound)/2])), "f")
	if got := loadPath(t, "list", path, Options{}); !strings.Contains(got, "damaged or cut short") {
		t.Errorf("half a file: %s", got)
	}
	for at := 0; at < len(sound); at += 3 {
		damaged := slices.Clone(sound)
		damaged[at] ^= 0x15
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if strings.HasPrefix(loadPath(t, "list", path, Options{}), "error: ") {
			refused++
		}
	}
	if refused < 100 {
		t.Errorf("only %d were refused", refused)
	}
}
