package journal

import (
	"encoding/json"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/recod/recod/models"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// These lines are in format 1, which must be read for good.
const (
	pageText = `{"v":1,"logged":"2024-01-01T00:00:09.000000Z","time":"2024-01-01T00:00:08.000012Z","scene":"home",` +
		`"params":{"uid":"7","seconds":60.0,"kids":true,"skip":["a","b"]},"items":["v1","电\"影"],"page_id":"p","limit":2,` +
		`"seed":"18446744073709551615","cursor":"AQ","experiments":{"a":"x","b":"y"},"degraded":["hot"],"rules":"3f9c1a70",` +
		`"features":{"ranker":{"signature":"ab","ranks":[7,0],"values":{"x":[0.1,1e+20],"genre":["news",""]}}}}` + "\n"
	rowsText = `{"v":1,"logged":"2024-01-01T00:00:09.000000Z","time":"2024-01-01T00:00:08.000012Z","scene":"home",` +
		`"params":{},"items":["a","b","c"],"page_id":"p","seed":"1",` +
		`"rows":[{"scene":"resume","key":"resume","count":1},{"scene":"hot_in","key":"电影","count":2}]}` + "\n"
	assignedText = `{"v":1,"logged":"2024-01-01T00:00:09.000000Z","time":"2024-01-01T00:00:08.000012Z","scene":"home",` +
		`"params":{},"items":[],"page_id":"p","assignments":{"a":{"user":"00000000000000ff"},` +
		`"features":{"user":"f93b4bab00000001","by":"ukey","arms":["x","y"],"shares":[0.9,0.1]}},"seed":"1"}` + "\n"
	eventText = `{"v":1,"logged":"2024-01-01T00:00:09.000000Z","time":"2024-01-01T00:00:08.000012Z","event":"watch",` +
		`"params":{},"items":[],"page_id":"p","event_id":"e"}` + "\n"
	identifiedText = `{"v":1,"logged":"2024-01-01T00:00:09.000000Z","time":"2024-01-01T00:00:08.000012Z","scene":"home",` +
		`"params":{},"items":[],"page_id":"p","request_id":"\",\"seed\":\"","seed":"1"}` + "\n"
)

func TestLinesAreWrittenAndReadInFormat1(t *testing.T) {
	logged := time.Date(2024, 1, 1, 0, 0, 9, 0, time.UTC)
	happened := time.Date(2024, 1, 1, 0, 0, 8, 12_000, time.UTC)
	for text, want := range map[string]*Line{
		pageText: {
			Logged: logged, Time: happened, Scene: "home", Params: params{"uid": "7", "seconds": 60.0, "kids": true, "skip": []string{"a", "b"}},
			Items: []string{"v1", `电"影`}, PageID: "p", Limit: 2, Seed: math.MaxUint64, Cursor: "AQ",
			Experiments: map[string]string{"b": "y", "a": "x"}, Degraded: []string{"hot"}, Rules: "3f9c1a70",
			Samples: []*models.Sample{{
				Model: "ranker", Signature: "ab", Ranks: []int{7, 0},
				Features: []models.Values{{Name: "x", Numbers: []float32{0.1, 1e20}}, {Name: "genre", Texts: []string{"news", ""}}},
			}},
		},
		rowsText: {
			Logged: logged, Time: happened, Scene: "home", Items: []string{"a", "b", "c"}, PageID: "p", Seed: 1,
			Rows: []Row{{Scene: "resume", Key: "resume", Count: 1}, {Scene: "hot_in", Key: "电影", Count: 2}},
		},
		assignedText: {
			Logged: logged, Time: happened, Scene: "home", PageID: "p", Seed: 1,
			Assignments: []Assignment{{"a", 255, nil}, {"features", 0xf93b4bab00000001, &plan.Split{By: "ukey", Arms: []string{"x", "y"}, Shares: []float64{0.9, 0.1}}}},
		},
		eventText:      {Logged: logged, Time: happened, Event: "watch", PageID: "p", EventID: "e"},
		identifiedText: {Logged: logged, Time: happened, Scene: "home", PageID: "p", RequestID: `","seed":"`, Seed: 1},
	} {
		if got := encoded(9, want); got != text {
			t.Errorf("got  %swant %s", got, text)
		}
		withMore := strings.Replace(text, `"items"`, `"later":{"a":[[1,null],{"v":2}]},"items"`, 1)
		for _, text := range []string{text, withMore} {
			if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s is read as %+v, %v", text, got, err)
			}
		}
	}
}

func TestTheItemsOfASceneAreThoseOfItsFirstRow(t *testing.T) {
	line := &Line{
		Scene: "home", Items: []string{"a", "b", "c", "d", "e"},
		Rows: []Row{{Scene: "resume", Count: 1}, {Scene: "hot_in", Count: 2}, {Scene: "hot_in", Count: 1}, {Scene: "damaged", Count: 9}},
	}
	for scene, want := range map[string]string{"home": "a b c d e", "resume": "a", "hot_in": "b c", "damaged": "e", "other": ""} {
		if got := strings.Join(line.ItemsOf(scene), " "); got != want {
			t.Errorf("the items of %s are %q, want %q", scene, got, want)
		}
	}
}

func TestParamsAreWrittenAsTheirDeclaredTypes(t *testing.T) {
	const want = `{"uid":"7","seconds":7.0,"kids":true,"skip":["7"]}`
	for _, given := range []params{
		{"uid": "7", "seconds": "7", "kids": "yes", "skip": "7", "site": "", "_token": "secret"},
		{"uid": json.Number("7"), "seconds": json.Number("7.0"), "kids": true, "skip": []any{json.Number("7")}},
		{"uid": 7, "seconds": 7, "kids": 1, "skip": []int{7}},
	} {
		if got := string(appendParams(nil, given, declared)); got != want {
			t.Errorf("%v is written as %s", given, got)
		}
	}
}

func TestALineThatIsNotTheJournalsIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(eventText, `"v":1`, `"v":2`, 1):           "newer format",
		strings.Replace(eventText, `"items":[]`, `"items":7`, 1):  "expected array",
		strings.Replace(eventText, `"event":`, `"other":`, 1):     `either "scene" or "event"`,
		strings.Replace(eventText, `2024-01-01T00:00:09`, "x", 1): "parsing time",
		`{"v": 1, "scene": "home", "params": {"uid": "7"}}`:       `"logged"`,
		eventText + "{}": "there is more",
		"user,item,time": "not a JSON object",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", text, err, want)
		}
	}
}

// FuzzEncode checks that any line is written as one line of valid JSON, which Parse and encoding/json read alike.
func FuzzEncode(f *testing.F) {
	for _, text := range []string{"a", "\"\\\n\x00\x7f", "电影\u2028😀", "\xff\xed\xa0\x80"} {
		f.Add(text, 1e21, int64(0))
		f.Add(text, -1e-9, int64(math.MaxInt64))
	}
	f.Fuzz(func(t *testing.T, text string, number float64, micros int64) {
		if !value.Finite(number) {
			t.Skip()
		}
		written := encoded(0, &Line{Time: time.UnixMicro(micros), Event: "e", Params: params{"seconds": number}, Items: []string{text}})
		var want struct {
			Time  time.Time
			Items []string
		}
		if err := json.Unmarshal([]byte(written), &want); err != nil || !utf8.ValidString(written) || strings.Count(written, "\n") != 1 {
			t.Fatalf("%q: %v", written, err)
		}
		got, err := Parse(written)
		if err != nil || !slices.Equal(got.Items, want.Items) || !got.Time.Equal(want.Time) || got.Params["seconds"] != number {
			t.Fatalf("%s is read as %+v, %v", written, got, err)
		}
		if utf8.ValidString(text) && got.Items[0] != text {
			t.Errorf("%q became %q", text, got.Items[0])
		}
	})
}

// FuzzParse checks that Parse survives any text, and never takes the first part of a line for a line.
func FuzzParse(f *testing.F) {
	f.Add(pageText)
	f.Add(eventText)
	f.Add(rowsText)
	f.Add(assignedText)
	f.Add(strings.Replace(rowsText, `"count":1`, `"count":-1`, 1))
	f.Add(strings.Replace(rowsText, `"count":2`, `"count":99`, 1))
	f.Add(strings.Replace(rowsText, `"rows":[`, `"rows":[{},`, 1))
	f.Fuzz(func(t *testing.T, text string) {
		line, err := Parse(text)
		if err != nil {
			return
		}
		for _, row := range line.Rows {
			if items := line.ItemsOf(row.Scene); len(items) > len(line.Items) {
				t.Errorf("the row %+v has the items %q", row, items)
			}
		}
		whole := strings.TrimSpace(encoded(0, line))
		if _, err := Parse(whole); err != nil {
			t.Errorf("%s: %v", whole, err)
		}
		for end := max(0, len(whole)-500); end < len(whole); end++ {
			if _, err := Parse(whole[:end]); err == nil {
				t.Errorf("%s is read as a line", whole[:end])
			}
		}
	})
}
