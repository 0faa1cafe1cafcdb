package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/value"
)

// jsonScenes has a scene of each shape. Each %s is for a scene's fields.
const jsonScenes = `
params: {uid: text}
sources:
  mine: {type: list, key: "mine_{params.uid}"}
  hot: {type: list, key: hot}
  broken: {type: list, key: broken}
  video: {type: record, key: "v_{item.id}", fields: {title: text, n: number, kid: flag, tags: list, taste: vector, made: time}}
  lost: {type: record, key: "broken_{item.id}", fields: {title: text}}
experiments:
  z: {by: params.uid, arms: {one: 1, two: 1}}
  a: {by: params.uid, arms: {one: 1, two: 1}}
scenes:
  feed:
    timeout: 1m
    recall: [mine, {from: broken, when: experiments.z == experiments.a}]
    fallback: [hot]
    paging: true
    fields: {%s}
  grouped: {timeout: 1m, recall: [mine], rows: {by: video.tags, min: 1}, fields: {%s}}
  bare: {timeout: 1m, recall: [hot], limit: 2}
  home: {timeout: 1m, rows: [{scene: own, title: "<{params.uid}>"}, bare, popular]}
  own: {recall: [mine], limit: 3, fields: {%s}}
  popular: {recall: [hot, {from: broken, when: experiments.z == "one"}], fields: {%s}}
`

// fieldExpressions has values of every type, nils, errors, and values that JSON cannot hold.
var fieldExpressions = []string{
	"video.title", "video.n", "video.kid", "video.tags", "video.taste", "video.made", "item.because", "item.sources", "lost.title",
	"1 / video.n", "video.n * video.n", "now()", "now() - video.made", `now() + duration("2000000h")`, "video.tags[1]",
	"video.kid ? video.title : nil", "video.kid ? video.title : video.n", `[video.title, 1, 1 / video.n, {"<": video.kid}]`,
}

func randomFields(rng *rand.Rand) string {
	var fields []string
	for _, i := range rng.Perm(len(fieldExpressions))[:rng.IntN(len(fieldExpressions))] {
		fields = append(fields, fmt.Sprintf("%c_%d: '%s'", "aZ"[rng.IntN(2)], i, fieldExpressions[i]))
	}
	return strings.Join(fields, ", ")
}

func randomCatalogue(rng *rand.Rand) map[string][]byte {
	text := func() string {
		pieces := []string{"", "a", `"`, `\`, "<&>", "电", "\u2028", "\n", "\x01", "[", "{"}
		return pieces[rng.IntN(len(pieces))] + pieces[rng.IntN(len(pieces))]
	}
	number := func() float64 { return []float64{0, 1, -1e-9, 1e30, 1e300}[rng.IntN(5)] * rng.Float64() }
	data := map[string][]byte{}
	var ids []string
	for i := range 30 {
		id := fmt.Sprint(text(), i)
		ids = append(ids, id)
		if i%10 > 0 {
			tags := []string{text(), text()}
			data["v_"+id] = record("title", text(), "n", number(), "kid", rng.IntN(2) == 0, "tags", tags, "taste", []float64{number(), 1})
		}
	}
	for _, key := range []string{"hot", "mine_0", "mine_1", "mine_2", "mine_3"} {
		rng.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		data[key] = encode(value.ListType, value.Value{Ref: value.Heap.Unscored(ids[:rng.IntN(len(ids))])})
	}
	return data
}

func TestAppendPageWritesWhatEncodingJSONDoes(t *testing.T) {
	var all strings.Builder
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 22))
		rules := fmt.Sprintf(jsonScenes, randomFields(rng), randomFields(rng), randomFields(rng), randomFields(rng))
		s := open(t, rules, randomCatalogue(rng))
		s.main.change(func() { s.main.failing = []string{"broken"} })
		for _, scene := range []string{"feed", "grouped", "bare", "home"} {
			for user := range 5 {
				request := engine.Request{
					Scene: scene, Params: map[string]any{"uid": fmt.Sprint(user)}, Limit: rng.IntN(12), Seed: new(rng.Uint64()), Now: time.Unix(1e9, 0),
				}
				all.WriteString(checkAppendPage(t, s, request))
			}
		}
	}
	// A member that no page has could be left out unnoticed.
	for _, members := range []reflect.Type{reflect.TypeFor[engine.Page](), reflect.TypeFor[engine.Item](), reflect.TypeFor[engine.Row]()} {
		for member := range members.Fields() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			if !strings.Contains(all.String(), `"`+name+`":`) {
				t.Errorf("no page has %s.%s", members.Name(), member.Name)
			}
		}
	}
}

// checkAppendPage compares AppendPage's JSON and summary with Recommend's page, and returns the JSON.
func checkAppendPage(t *testing.T, s *site, request engine.Request) string {
	t.Helper()
	var summary engine.Page
	page, err := s.Recommend(t.Context(), request)
	alone, errAlone := s.AppendPage(t.Context(), nil, request, nil)
	appended, errAppended := s.AppendPage(t.Context(), []byte("before"), request, &summary)
	if err := errors.Join(err, errAlone, errAppended); err != nil {
		t.Fatal(err)
	}
	page.ID = summary.ID
	want, err := json.Marshal(page)
	if err != nil || string(appended) != "before"+string(want) {
		t.Fatalf("got  %s\nwant before%s, %v", appended, want, err)
	}
	untilID := len(want) - len(page.ID+`"}`)
	if len(alone) != len(want) || string(alone[:untilID]) != string(want[:untilID]) {
		t.Fatalf("with no summary, got %s\nwant %s", alone, want)
	}
	for i := range page.Items {
		page.Items[i].Fields = nil
	}
	if !reflect.DeepEqual(&summary, page) {
		t.Fatalf("the summary is %+v, want %+v", summary, page)
	}
	return string(want)
}

func TestAppendPageLeavesTheBufferOnAnError(t *testing.T) {
	s := openRows(t, "rows: [hot_in, resume]")
	s.main.change(func() { s.main.failing = []string{"takedown"} })
	for scene, want := range map[string]error{"home": engine.ErrUnavailable, "nowhere": engine.ErrUnknownScene} {
		got, err := s.AppendPage(t.Context(), []byte("before"), engine.Request{Scene: scene}, nil)
		if string(got) != "before" || !errors.Is(err, want) {
			t.Errorf("%s gives %q, %v", scene, got, err)
		}
	}
}
