package importer

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/sources/native"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

const testRules = `
params: {a: text, b: text}
sources:
  list: {type: list, key: "l_{params.a}"}
  hot: {type: list, key: hot}
  pair: {type: text, key: "p_{params.a}/{params.b}!"}
  flag: {type: flag, key: "f_{params.a}"}
  record:
    type: record
    key: "r_{item.id}"
    fields: {title: text, mean_score: {type: number, default: 9}, views: number, at: time, tags: list, vec: vector}
`

// transcript is a store that writes down what it is given.
type transcript struct {
	schema *value.Schema
	lines  []string
}

func (*transcript) Check(context.Context, iter.Seq2[store.Pair, error]) error { return nil }

func (s *transcript) Put(_ context.Context, _ iter.Seq2[string, error], pairs iter.Seq2[store.Pair, error]) error {
	for pair, err := range pairs {
		if err != nil {
			return err
		}
		cell, err := native.Decode(s.schema, pair.Value)
		if err != nil {
			return err
		}
		var parts []string
		for i, f := range s.schema.Fields {
			if v := cell.Field(i).Go(f.Type); fmt.Sprint(v) != fmt.Sprint(value.Zero(f.Type).Go(f.Type)) {
				parts = append(parts, fmt.Sprint(v))
			}
		}
		if s.schema.Type == value.ListType {
			for _, e := range cell.List().Entries() {
				parts = append(parts, fmt.Sprintf("%s:%.10g", e.ID, e.Score))
			}
		} else if s.schema.Type != value.RecordType {
			parts = append(parts, fmt.Sprint(cell.Value().Go(s.schema.Type)))
		}
		s.lines = append(s.lines, pair.Key+"="+strings.Join(parts, " "))
	}
	return nil
}

// loadText loads a file, and returns what was stored, or the error, and the notes.
func loadText(t *testing.T, source, file string, o Options) (stored, notes string) {
	t.Helper()
	return loadInput(t, source, Stream("in", strings.NewReader(file)), o)
}

func loadInput(t *testing.T, source string, in Input, o Options) (stored, notes string) {
	t.Helper()
	p, _, err := rules.Load([]rules.File{{Data: []byte(testRules)}}, catalog.New())
	if err != nil {
		t.Fatal(err)
	}
	s, _ := p.Source(source)
	store := &transcript{schema: s.Schema}
	summary, err := Load(t.Context(), s, store, in, o)
	if err != nil {
		return "error: " + err.Error(), ""
	}
	return strings.Join(store.lines, "; "), strings.Join(summary.Notes, "; ")
}

func encoded(e encoding.Encoding, text string) string {
	data, _ := e.NewEncoder().String(text)
	return data
}

func zipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return buffer.String()
}

func TestAFileAsPeopleSaveItLoadsLikeACleanOne(t *testing.T) {
	const clean, want = "key,item,score\n7,a,1.5\n007,c,1\n7,视频,2.5\n", "l_007=c:1; l_7=视频:2.5 a:1.5"
	tabs := strings.ReplaceAll(clean, ",", "\t")
	for name, c := range map[string]struct {
		file string
		o    Options
	}{
		"clean":            {file: clean},
		"BOM and CRLF":     {file: "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":               {file: strings.ReplaceAll(clean, "\n", "\r")},
		"no last newline":  {file: strings.TrimSpace(clean)},
		"UTF-16 with tabs": {file: encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), tabs)},
		"GB18030":          {encoded(simplifiedchinese.GB18030, clean), Options{Encoding: "gb18030"}},
		"gzip":             {file: zipped(clean)},
		"decimal commas":   {file: "sep=;\nKey;ITEM;Score\n7;a;1,5\n007;c;1\n7;视频;2,5\n"},
		"title and blanks": {file: "Export of \"keys, items\n,,\n\nkey,item,score\n\n7,a,1.5\n,,\n007,c,1\n \n7,视频,2.5\n\n"},
		"other columns":    {file: ",score,note,item,key,\n0,1.5,\"x,\ny\",a,7,\n1,1,,c,007,\n2,2.5,,视频,7,,\n"},
		"spaces, quotes":   {file: "key , item, \"score\"\n7, \"a\", 1.5\n 007 ,c,1\n\"7\",视频 ,2.5\n"},
		"joined files":     {file: "key,item,score\n7,a,1.5\n\ufeffkey,item,score\n007,c,1\n7,视频,2.5\n"},
		"other names":      {"User ID|movie|t\n7|a|1.5\n007|c|1\n7|视频|2.5", Options{Keys: []string{"user_id"}, Item: "Movie", Score: "t"}},
		"no header":        {"7::a::1.5\n007::c::1\n7::视频::2.5\n", Options{Columns: []string{"key", "item", "score"}}},
		"a given space":    {strings.ReplaceAll(clean, ",", " "), Options{Separator: " "}},
		"JSON Lines": {file: `{"key":7,"item":"a","score":1.5,"x":{}}` + "\r\n\n" +
			`{"Key":"007","item":"c","score":1}` + "\n" + `{"score":"2.5","item":"视频","key":7}`},
	} {
		if got, _ := loadText(t, "list", c.file, c.o); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestWhatIsStored(t *testing.T) {
	for _, c := range []struct {
		source, file string
		o            Options
		want, note   string
	}{
		{source: "hot", file: "item,score\na,1\nb,2\nc,2\na,2\nb,0\n", want: "hot=b:2 c:2 a:2"},
		{source: "hot", file: "item,year\nb,1\na,2\nb,3\nc,4\n", want: "hot=b:1 a:0.5 c:0.3333333333", note: "lists keep the order of the file"},
		{source: "hot", file: "item\n", want: "hot="},
		{source: "hot", file: "item,why\ra,x\rb,y\r\n", want: "hot=a:1 b:0.5"},
		{source: "hot", file: "key,item\nhot,a\nhot,b\n", want: "hot=a:1 b:0.5"},
		{source: "hot", file: "item\n" + strings.Repeat("a\n", 100_001), want: "hot=a:1"},
		{source: "list", file: `{"key":1,"item":["b","a"]}` + "\n" + `{"key":2,"item":[]}`, want: "l_1=b:1 a:0.5; l_2="},
		{source: "list", file: `{"key":1,"top":[{"id":"b","p":1},{"id":"a","p":1},{"id":"c","p":2}]}`, o: Options{Item: "id", Score: "p"},
			want: "l_1=c:2 b:1 a:1"},
		{source: "hot", file: `{"item":7.0}`, want: "hot=7:1"},
		{source: "hot", file: "item\n\"a\n", o: Options{NoQuotes: true}, want: `hot="a:1`},
		{source: "record", file: "key\ttitle\tviews\n1\t\"Weird Al\" Live\t5\n", want: `r_1="Weird Al" Live 9 5`},
		{source: "record", file: "key\ttitle\tviews\n1\t\"a \"\"b\"\"\tc\"\t5\n", want: "r_1=a \"b\"\tc 9 5"},
		{source: "record", file: "key;tags\n1;\"[\"\"a|b\"\", 007]\"\n2;['x', 'y']\n3;[]\n4;NULL\n5;NA\n6;[a]|[b]\n",
			want: "r_1=9 [a|b 007]; r_2=9 [x y]; r_3=9; r_4=9; r_5=9 [NA]; r_6=9 [[a] [b]]"},
		{source: "record", file: "key,at\n1,24/01/31\n", o: Options{DateOrder: spelling.YearFirst}, want: "r_1=9 2024-01-31 00:00:00 +0000 UTC"},
		{source: "hot", file: "item,score\na,01/02/1970\nb,13/01/1970\n", want: "hot=a:2678400 b:1036800"},
		{source: "list", file: `{"key":12345678901234567890,"item":1.10}`, want: "l_12345678901234567890=1.10:1"},
		{source: "flag", file: "key\n7\nkey\n", want: "f_7=true", note: "1 repeats of the header"},
		{source: "flag", file: "key,value\n7,YES\n8,0\n", want: "f_7=true; f_8=false"},
		{source: "pair", file: "key,value\nx/y,one\nx/y,two\n", o: Options{LastWins: true}, want: "p_x/y!=two"},
		{source: "pair", file: "b,a,value\ny,x,one\n", o: Options{Keys: []string{"a", "b"}}, want: "p_x/y!=one"},
		{source: "record", file: "key\ttitle\n1\t12\" single\n", want: `r_1=12" single 9`, note: `no column "views"`},
		{source: "record", file: "key,Mean Score,tags,vec\n1,,a| b|a,1|2\n2,n/a,,\"[0.5, 1]\"\n3,1\n",
			want: "r_1=9 [a b] [1 2]; r_2=9 [0.5 1]; r_3=1", o: Options{ShortRows: true}},
		{source: "record", file: "key;mean_score;views\n1;0,5;12.345\n", want: "r_1=0.5 12345"},
		{source: "record", file: "key,when\n1,01/02/2024\n", o: Options{Fields: map[string]string{"at": "when"}, DateOrder: spelling.MonthFirst},
			want: "r_1=9 2024-01-02 00:00:00 +0000 UTC"},
		{source: "record", file: `{"key":1,"tags":["a|b",2],"vec":[1.125],"title":null}`, want: "r_1=9 [a|b 2] [1.125]"},
	} {
		if got, notes := loadText(t, c.source, c.file, c.o); got != c.want || !strings.Contains(notes, c.note) {
			t.Errorf("%q: got %s (%s), want %s (%s)", c.file, got, notes, c.want, c.note)
		}
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	const header = "A title\n\nkey,item,score\n7,\"two\nlines\",1\n"
	var long strings.Builder
	for i := range 100_001 {
		fmt.Fprintf(&long, "%d\n", i)
	}
	for _, c := range []struct{ source, file, want string }{
		{"list", header + "7,a,high\n", `in:6: score: "high" is not a number`},
		{"list", header + "7,a,\n", "in:6: score: the value is missing"},
		{"list", header + ",a,1\n", "in:6: key: the value is missing"},
		{"list", header + "7,a,1,5\n", "in:6: the row has 4 cells, and the header 3"},
		{"list", header + "7;a;1\n", `in:6: the row "7;a;1" has no ","`},
		{"list", header + "7,\"a,1\n8,b,1\n", "in:6: a cell starts with a quote"},
		{"list", header + "7,caf\xe9,1\n", `in:6: "caf\xe9" is not UTF-8: name the file's encoding`},
		{"list", header + "7,a,\"1,234\"\n", "in:6: score: the decimal mark is ambiguous"},
		{"list", header + "7," + strings.Repeat("x", 1025) + ",1\n", "in:6: item: it has 1025 bytes"},
		{"list", header + "7,\"" + strings.Repeat("x", 5<<20), "in:6: the row is longer than the limit"},
		{"hot", "item,score\na,1\nb,2\nTotal,3\n", `in:4: "Total" in the last row could be a spreadsheet's total`},
		{"hot", "id,label\n1,a\n3,item\n4,b\n", `in:1: there is no column "item"`},
		{"hot", "key,item\n7,a\n8,b\n", "in:3: the file has several keys"},
		{"pair", "key,value\nx,a\n", `in:2: no request can have the key "p_x!"`},
		{"record", "key,title,year\n1,Up,1\n2,Hea", "in:3: the file ends in the middle of this row"},
		{"list", "A title\nuser,item\n7,a\n", `in:2: there is no column "key" among ["user" "item"]: name the right one with --key`},
		{"list", "key,item,Item\n", `in:1: there are two columns named "item"`},
		{"list", "k\x00e\x00y\x00", "in:1: this is not UTF-8 text"},
		{"list", " \n", "in: the file is empty"},
		{"list", zipped(header)[:40], "unexpected EOF"},
		{"list", `[{"key":7}]`, "in:1: this is a JSON array"},
		{"list", `{"key":7,"item":"a"}` + "\n\n" + `{"key":7,"item":`, "in:3: the line is not one JSON object"},
		{"list", `{"key":[7],"item":"a"}`, "in:1: key: it is an array"},
		{"list", `{"key":7,"item":["a","b"],"score":[1]}`, "in:1: score: it needs to be an array with a score for each of the 2 ids"},
		{"list", "PAR1\x15\x00", "in: this is Parquet, which cannot be read from a pipe"},
		{"list", `{"key":7,"item":"a"}` + "\n" + `{"key":7,"item":"b","score":1}`, "in:1: score: the value is missing"},
		{"hot", "item\n" + long.String(), `in:100002: the list "hot" has more than the limit of 100000`},
		{"record", "key,name\n1,a\n", "in:1: none of the fields"},
		{"record", "key,at\n1,01/02/2024\n", "in:2: at: \"01/02/2024\" could have its day, month and year in more than one order: say which with --dates"},
	} {
		if got, _ := loadText(t, c.source, c.file, Options{}); !strings.HasPrefix(got, "error: ") || !strings.Contains(got, c.want) {
			t.Errorf("%.80q: got %.200s, want %s", c.file, got, c.want)
		}
	}
}

func TestBytesThatAreNotInTheNamedEncodingAreRefused(t *testing.T) {
	if got, _ := loadText(t, "hot", "item\n\x81 x\n", Options{Encoding: "gb18030"}); !strings.Contains(got, "in:2:") {
		t.Errorf("got %s", got)
	}
}

func TestTheSorterIsStableAcrossRuns(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	s := &sorter{dir: t.TempDir(), runBytes: 1000}
	var want []string
	for i := range 5000 {
		key, payload := fmt.Sprintf("%03d", rng.IntN(200)), fmt.Sprintf("%05d%s", i, strings.Repeat("x", rng.IntN(30)))
		if err := s.add(key, []byte(payload)); err != nil {
			t.Fatal(err)
		}
		want = append(want, key+payload)
	}
	slices.Sort(want)
	for range 2 { // once for each storage tier
		var got []string
		for r, err := range s.all {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, string(r.key)+string(r.payload))
		}
		if !slices.Equal(got, want) || len(s.runs) < 100 {
			t.Errorf("%d runs gave %d rows, not the %d wanted in order", len(s.runs), len(got), len(want))
		}
	}
	s.close()
	if left, _ := os.ReadDir(s.dir); len(left) > 0 {
		t.Errorf("%v is left behind", left)
	}
}
