package importer

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

func TestANumberInATimeField(t *testing.T) {
	expectLoads(t, []loadCase{
		{"record", `{"key":1,"at":1813}`, Options{}, "r_1=9 1813-01-01 00:00:00 +0000 UTC"},
		{"record", "key,at\n1,800\n", Options{}, "error: in:2: at: 800 could be a year, a day number or a Unix time, so its unit is ambiguous: say which with --times"},
		{"record", "key,at\n1,45322\n", Options{TimeUnit: spelling.ExcelDays}, "r_1=9 2024-01-31 00:00:00 +0000 UTC"},
	})
}

// holdings is a destination that writes down, for each record, the fields that it holds and those that it omits.
type holdings struct {
	schema       *value.Schema
	checked, put []string
}

func (h *holdings) Check(_ context.Context, pairs iter.Seq2[store.Pair, error]) (err error) {
	h.checked, err = h.describe(pairs)
	return err
}

func (h *holdings) Put(_ context.Context, _ iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) (err error) {
	h.put, err = h.describe(pairs)
	return err
}

func (h *holdings) describe(pairs iter.Seq2[store.Pair, error]) (records []string, err error) {
	for pair, err := range pairs {
		if err != nil {
			return nil, err
		}
		cell, err := native.Decode(h.schema.Bare(), pair.Value)
		if err != nil {
			return nil, err
		}
		text := pair.Key
		for i, f := range h.schema.Fields {
			if !cell.Field(i).Nil {
				text += fmt.Sprintf(" %s=%v", f.Name, cell.Field(i).Go(f.Type))
			}
		}
		records = append(records, fmt.Sprint(text, " omits ", pair.Omitted))
	}
	return records, nil
}

func TestARecordOmitsTheFieldsThatItsRowsDoNotHave(t *testing.T) {
	const recordRules = `
sources:
  video: {type: record, key: "{item.id}", fields: {title: text, adult: flag, tags: list, lang: {type: text, default: en}}}
`
	p, _, err := rules.Load([]rules.File{{Data: []byte(recordRules)}}, catalog.New())
	if err != nil {
		t.Fatal(err)
	}
	source, _ := p.Source("video")
	for want, files := range map[string][]string{
		"a title=Up omits [1 2 3]":                                          {"p0", "key,title\na,Up\n"},
		"a title= tags=[] omits []":                                         {"p0", "key,title,adult,tags,lang\na,,,,\n"},
		"a adult=true omits [0 2 3]; b title= omits [2 3]":                  {"p0", `{"key":"a","adult":true}` + "\n" + `{"key":"b","title":null,"adult":null}`},
		"a title=Up adult=true omits [2]; b omits [0 2]":                    {"p0", "key,title\na,Up\n", "p1", "key,adult,lang\na,yes,\nb,,\n"},
		"a title=Up adult=false tags=[x] omits [3]":                         {"p0", "key,title,tags\na,Up,x\n", "p1", `{"key":"a","adult":false,"tags":["x"]}`},
		"007 title=追剧 tags=[a b] omits [1 3]; 7 title= tags=[] omits [1 3]": {"p0", string(read(t, spark+"records/part-*"))},
	} {
		in, err := Path(folder(t, files...))
		if err != nil {
			t.Fatal(err)
		}
		to := &holdings{schema: source.Schema}
		_, err = Load(t.Context(), source, to, in, Options{})
		if got := strings.Join(to.put, "; "); got != want || !slices.Equal(to.checked, to.put) {
			t.Errorf("put %s, checked %s, %v; want %s", got, to.checked, err, want)
		}
	}
}

func TestRowsThatWouldLoseAValueAreRefused(t *testing.T) {
	const repeated = "key,title,tags\n1,Up,Adult\n2,Heat,\n1,Up,Drama\n"
	expectLoads(t, []loadCase{
		{"record", repeated, Options{}, `error: in:4: an earlier row has a different "tags" for the key "r_1": make them one row, or give --last-wins`},
		{"record", repeated, Options{LastWins: true}, "r_1=Up 9 [Drama]; r_2=Heat 9"},
		{"record", "key,views\n1,5\n1,\n", Options{}, "error: --last-wins"},
		{"record", "key,views\n1,5\n1,5.0\n", Options{}, "r_1=9 5"},
		{"flag", "key,value\n1,yes\n1,no\n", Options{}, `error: in:3: an earlier row has a different "value"`},
		{"record", "key,title,views\n1,Up\n", Options{}, `error: in:2: the row ends before its "views", after 2 cells, and the header has 3 cells: if the missing cells are blank, give --short-rows`},
		{"record", "key,title,note\n1,Up\n", Options{}, "r_1=Up 9"},
	})
}

func TestJSONLinesTakesTheMembersOfNestedObjects(t *testing.T) {
	nested := Options{Keys: []string{"video.id"}, Fields: map[string]string{"views": "stats.week.views", "tags": "video.tags"}}
	const first = `{"video":{"id":1,"Tags":["a"]},"stats":{"week":{"views":5}}}` + "\n"
	expectLoads(t, []loadCase{
		{"record", first + `{"video.id":2,"stats":{}}`, nested, "r_1=9 5 [a]; r_2=9"},
		{"record", first + `{"video":{"id":1},"stats":{}}`, nested, "r_1=9 5 [a]"},
		{"record", first + `{"video":{"id":1},"stats":null}`, nested, `error: a different "stats.week.views"`},
		{"record", first + `{"video":{"id":2},"video.id":3}`, nested, `error: in:2: there are two members named "video.id"`},
		{"record", `{"key":1,"title":{"en":"Up"}}`, Options{}, "error: title: it is an object"},
		{"list", `{"key":1,"top":{"items":[{"item":"a"},{"item":"b"}]}}`, Options{}, "l_1=a:1 b:0.5"},
	})
}

func TestAFolderOfAPartitionGivesItsField(t *testing.T) {
	dir := folder(t, "tags=Adult%2FR/views=5/p0", "key,title\n1,Up\n", "tags=__HIVE_DEFAULT_PARTITION__/p0", "key,title\n2,Heat\n")
	expectOutcome(t, dir, loadPath(t, "record", dir, Options{}), "r_1=Up 9 5 [Adult/R]; r_2=Heat 9")

	dir = folder(t, "key=1/p0", "item\na\n", "key=2/p0", "item\nb\n")
	expectOutcome(t, dir, loadPath(t, "hot", dir, Options{}), "error: the file has several keys")
}
