package eventlog

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/train/watchlog"
	"github.com/recod/recod/value"
)

func spell(log *Log) string {
	var all []string
	for e := range log.Events() {
		words := fmt.Sprint(e.Time/1000, " ", e.User, " ", e.Name, " ", strings.Join(e.Items, "+"), " ", e.PageID)
		if len(e.Params) > 0 {
			words += fmt.Sprint(" ", e.Params)
		}
		if e.Weight != 1 {
			words += fmt.Sprint(" x", e.Weight)
		}
		all = append(all, strings.Join(strings.Fields(words), " "))
	}
	return strings.Join(all, ", ")
}

func read(in importer.Input, r Reading) string {
	log, _, err := ReadFile(in, r, importer.Options{})
	if err != nil {
		return err.Error()
	}
	return spell(log)
}

func readText(file string, r Reading) string {
	return read(importer.Stream("in", strings.NewReader(file)), r)
}

func TestALogIsAStableSortOfItsEvents(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	c := Collector{weighted: true}
	var want []Event
	for i := range 3 * chunkRows {
		e := Event{Name: []string{Watch, "shown"}[random.IntN(2)], User: fmt.Sprint(i), Time: random.Int64N(500), Weight: float64(i % 3)}
		e.Items = []string{"a", "b", "c"}[:random.IntN(4)]
		if i > 2*chunkRows {
			e.PageID = fmt.Sprint("p", i)
			e.Params = map[string]any{"n": float64(i % 5), "ids": []string{e.User}}
		}
		want = append(want, e)
		if err := c.Add(e); err != nil {
			t.Fatal(err)
		}
	}
	slices.SortStableFunc(want, func(a, b Event) int { return int(a.Time - b.Time) })
	expect := func(log *Log, keep func(Event) bool) {
		t.Helper()
		var got, kept []string
		for e := range log.Events() {
			got = append(got, fmt.Sprint(e, e.Time, e.Items, e.PageID, e.Params, e.Weight))
		}
		rows := 0
		for _, e := range want {
			if keep(e) {
				kept = append(kept, fmt.Sprint(e, e.Time, e.Items, e.PageID, e.Params, e.Weight))
				rows += max(len(e.Items), 1)
			}
		}
		if counts := log.Rows(); !slices.Equal(got, kept) || counts[Watch]+counts["shown"] != rows || log.Len() != rows {
			t.Errorf("got %d events in the rows %v, want %d in %d", len(got), counts, len(kept), rows)
		}
	}
	log := c.Finish()
	before, rest := log.Cut(300)
	isShown := func(e Event) bool { return e.Name == "shown" }
	expect(log, func(Event) bool { return true })
	expect(before, func(e Event) bool { return e.Time < 300 })
	expect(rest.Where(isShown), func(e Event) bool { return e.Time >= 300 && isShown(e) })
}

func TestTheWatchesOfACut(t *testing.T) {
	file := "user,item,time,event\nann,c,9,watch\nann,a,1,watch\nbob,x,2,shown\nann,b,3,like\n"
	log, _, err := ReadFile(importer.Stream("in", strings.NewReader(file)), Reading{}, importer.Options{})
	if err != nil {
		t.Fatal(err)
	}
	before, rest := log.Cut(9000)
	watches := before.Watches([]string{Watch, "like"}, watchlog.Latest)
	if got := fmt.Sprint(watches.Users, watches.Items, watches.End); got != "[ann] [a b] 3000" || rest.Watches([]string{"like"}, watchlog.Latest) != nil {
		t.Errorf("got %s", got)
	}
}

func TestReadingEvents(t *testing.T) {
	uid := &plan.Param{Name: "uid", Type: value.TextType}
	full := Reading{Pages: true, Identity: Identity{Params: []*plan.Param{uid}}, Params: []*plan.Param{
		uid, {Name: "seconds", Type: value.NumberType}, {Name: "region", Type: value.TextType}, {Name: "tags", Type: value.ListType},
	}}
	for file, want := range map[string]string{
		"user,item,time\nann,a,1":                                                "1 ann watch a",
		"user,item,time,Event,Page ID,uid\nann,a,1,shown,p1,other":               "1 ann shown a p1",
		"user;item;time;seconds;region;tags\nann;a;1;1,5;NULL;x|y\nbob;b;2;;01;": "1 ann watch a map[seconds:1.5 tags:[x y]], 2 bob watch b map[region:01]",
		"user,items,time\nann,a|b,1":                                             "1 ann watch a+b",
		`{"user":"ann","item":"a","time":1,"event":{"id":5}}`:                    "1 ann watch a",
		"user,item,items,time\nann,a,3,1":                                        "1 ann watch a",
		"user,item,time,seconds\nann,a,1,long":                                   "in:2: seconds:",
		"user,item,time,event\nann,a,1,":                                         "in:2: event: the value is missing",
		`{"user":"ann","items":["a",2],"time":1,"event":"shown"}` + "\n" + `{"user":"ann","item":"a","time":2,"event":"watch"}`: "1 ann shown a+2, 2 ann watch a",
		`{"user":"ann","item":"a","time":1,"event":"shown"}` + "\n" + `{"user":"ann","item":"a","time":2}`:                      "in:2: event: the value is missing",
	} {
		if got := readText(file, full); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", file, got, want)
		}
	}
}

func TestFoldersCanNameTheEvents(t *testing.T) {
	dir := t.TempDir()
	for i, folder := range []string{"day=1/event=shown", "day=1/event=watch", "day=2/event=watch"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, folder, "part.csv"), fmt.Appendf(nil, "user,item,time\nann,a,%d\n", i+1), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	in, _ := importer.Path(dir)
	if got := read(in, Reading{Where: "row.day < 2"}); got != "1 ann shown a, 2 ann watch a" {
		t.Errorf("got %s", got)
	}
}

const ratings = `user,item,time,event,rating,of,region,home,liked,Last Seen
7,a,1,watch,10,20,01,01,true,2024-01-05
7,b,2,watch,9,9,1,de,false,2023-01-05
8,c,3,watch,,5,,de,,
8,,4,search,1,1,de,de,true,
`

func TestAColumnHasTheTypeThatItsExpressionNeeds(t *testing.T) {
	for where, want := range map[string]string{
		`row.rating >= 9.5`:                          "a",
		`row.rating < 9.5 and row.item != nil`:       "b",
		`row.rating > 1 and row.rating >= row.of`:    "b",
		`row.rating == nil`:                          "c",
		`row.rating < 0 or row.user == "8"`:          "in:5: item: the value is missing",
		`row.rating > 9 or row.item == "c"`:          "ac",
		`row.rating / row.of < 1`:                    "a",
		`row.region == "01"`:                         "a",
		`row.region in ["1", "2"]`:                   "b",
		`row.region == row.home and row.item != nil`: "a",
		`row.liked and row.event != "search"`:        "a",
		`row.last_seen > date("2023-06-01")`:         "a",
		`row.time < date("1970-01-01T00:00:03Z")`:    "ab",
		`row.home > 1`:                               "in:3: home:",
		`row.user == "9"`:                            "in: --where keeps no row",
		`row.event == watch`:                         `--where: unknown name "watch": write a column as row.NAME, and text in quotes`,
		`row.rating >`:                               "--where: ",
		`row.rating + 1`:                             "in:2: --where: got number where a flag is needed",
	} {
		log, _, err := ReadFile(importer.Stream("in", strings.NewReader(ratings)), Reading{Where: where}, importer.Options{})
		got := ""
		if err != nil {
			got = err.Error()
		} else {
			for e := range log.Events() {
				got += e.Items[0]
			}
		}
		if got != want && (err == nil || !strings.Contains(want, ":") || !strings.HasPrefix(got, want)) {
			t.Errorf("%s: got %s, want %s", where, got, want)
		}
	}
}

func TestWeights(t *testing.T) {
	for weight, want := range map[string]string{
		`row.of`:                           "1 7 watch a x20, 2 7 watch b x9, 3 8 watch c x5",
		`(row.rating ?? 0) / row.of`:       "1 7 watch a x0.5, 2 7 watch b, 3 8 watch c x0",
		`row.item == "a" ? 3 : 1`:          "1 7 watch a x3, 2 7 watch b, 3 8 watch c",
		`row.liked ? 2 : 1`:                "1 7 watch a x2, 2 7 watch b, 3 8 watch c",
		`10 - row.of`:                      "in:2: --weight: it gives -10",
		`row.of / (row.of - 20)`:           "in:2: --weight: ",
		`{"watch": 2}[row.event] * row.of`: "1 7 watch a x40, 2 7 watch b x18, 3 8 watch c x10",
	} {
		if got := readText(ratings, Reading{Where: `row.event == "watch"`, Weight: weight}); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", weight, got, want)
		}
	}
}

func FuzzReadFile(f *testing.F) {
	f.Add(ratings, `row.rating > 1 and row.event != "search"`, "row.of")
	f.Add(`{"user":"ann","items":["a",2],"time":1,"event":"shown","tags":["x"]}`, `"x" in row.tags`, "")
	f.Fuzz(func(t *testing.T, file, where, weight string) {
		r := Reading{Where: where, Weight: weight, Pages: true, Params: []*plan.Param{{Name: "tags", Type: value.ListType}}}
		r.Now = time.Now()
		log, _, err := ReadFile(importer.Stream("in", strings.NewReader(file)), r, importer.Options{})
		if err != nil {
			return
		}
		for e := range log.Events() {
			if e.Name == "" || e.User == "" || len(e.Items) == 0 || !(e.Weight >= 0) {
				t.Errorf("it took %#v", e)
			}
		}
	})
}
