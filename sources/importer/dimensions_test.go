package importer

import (
	"strconv"
	"strings"
	"testing"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules"
)

func TestWideTablesAsLibrariesWriteThem(t *testing.T) {
	expectBothVectors(t, "wide", 7)
	keyThenVector := []string{"key", "vec*"}
	for name, o := range map[string]Options{
		"unnamed-index.csv":     {},
		"unnamed-index.parquet": {},
		"savetxt.txt":           {Columns: keyThenVector, IDs: WholeIDs},
		"savetxt.csv":           {Columns: keyThenVector},
		"savetxt-header.csv":    {Keys: []string{"# key"}, IDs: WholeIDs},
	} {
		expectOutcome(t, name, loadPath(t, "record", vectors+name, o), bothVectors)
	}
}

func TestWhichNumberedColumnsAreTheVector(t *testing.T) {
	const twoRuns = "key,a0,a1,b_0,b_1\n7,1,2,3,4\n"
	expectLoads(t, []loadCase{
		{"record", twoRuns, Options{}, `error: could be the vector: say which with --field 'vec=a*' or --field 'vec=b_*'`},
		{"record", twoRuns, vectorFrom("b_*"), "r_7=9 [3 4]"},
		{"record", twoRuns, vectorFrom("c*"), `error: there is no column "c*"`},
		{"record", "key,title,0,1\n7,Up,1,2\n", vectorFrom("*"), "r_7=Up 9 [1 2]"},
		{"record", "key,vec,0,1\n7,3|4,1,2\n", Options{}, "r_7=9 [3 4]"},
		{"record", "Page 1,Page 1\nkey,title\n7,Up\n", Options{}, "r_7=Up 9"},
		{"record", "a,0.1,0.3\n", Options{}, `error: there is no column "key"`},
		{"record", "key,2023,2024\n7,1,2\n", Options{}, "error: none of the fields"},
		{"record", "_c0,_c1,_c2\n7,1,2\n", Options{Keys: []string{"_c0"}}, "r_7=9 [1 2]"},
		{"record", "key,v0,v1,v3\n7,1,2,3\n", Options{}, `error: in:1: the numbered columns skip from "v1" to "v3"`},
		{"record", "key,v0,v1,v01\n7,1,2,3\n", Options{}, "error: have the same number"},
		{"record", "key,v2,v3\n7,1,2\n", vectorFrom("v*"), `error: start at "v2"`},
		{"record", ",0,1,\n7,1,2,\n", Options{}, "r_7=9 [1 2]"},
		{"record", ",id,0,1\n0,7,1,2\n", Options{}, `error: there is no column "key"`},
		{"record", ",id,0,1\n0,7,1,2\n", Options{Keys: []string{"id"}}, "r_7=9 [1 2]"},
		{"record", `{"0":1,"1":2,"__index_level_0__":7}`, Options{}, "r_7=9 [1 2]"},
	})
}

func TestNotesSayWhatBecameOfNumberedColumns(t *testing.T) {
	for _, c := range []struct{ file, stored, note string }{
		{"key,title,dim_0,dim_1\n7,Up,1,2\n", "r_7=Up 9", `use --field 'vec=dim_*' to read it from the columns "dim_0" to "dim_1"`},
		{",0,1\n7,1,2\n", "r_7=9 [1 2]", `the columns "0" to "1" were read as vec; the column with no name was read as the keys`},
	} {
		if stored, notes := loadText(t, "record", c.file, Options{}); stored != c.stored || !strings.Contains(notes, c.note) {
			t.Errorf("%q stores %s, with the notes: %s", c.file, stored, notes)
		}
	}
}

func TestNumberedColumnsForOneOfTwoVectorFields(t *testing.T) {
	const twoVectors = `sources: {video: {type: record, key: "v_{item.id}", fields: {plot: vector, poster: vector}}}`
	p, _, err := rules.Load([]rules.File{{Data: []byte(twoVectors)}}, catalog.New())
	if err != nil {
		t.Fatal(err)
	}
	s, _ := p.Source("video")
	_, err = Load(t.Context(), s, &transcript{schema: s.Schema}, Stream("in", strings.NewReader("key,0,1\n7,1,2\n")), Options{})
	if err == nil || !strings.Contains(err.Error(), "--field 'plot=*' or --field 'poster=*'") {
		t.Errorf("the error is %v", err)
	}
}

func TestAWideRowMustHaveEveryDimensionOrNone(t *testing.T) {
	const header = "key,v0,v1,v2\n"
	const firstRow = `{"key":7,"v0":1,"v1":2}` + "\n"
	expectLoads(t, []loadCase{
		{"record", header + "7,1,,3\n", Options{}, `error: in:2: vec: the column "v1" is blank, null or NaN`},
		{"record", header + "7,1,2,\n", Options{}, `error: the column "v2" is blank`},
		{"record", header + "7,1,2\n", Options{ShortRows: true}, `error: in:2: the row ends before its vector's column "v2"`},
		{"record", header + "7,1,x,3\n", Options{}, `error: the column "v1": "x" is not a number`},
		{"record", header + "7,,,\n", Options{}, "r_7=9"},
		{"record", "key;v0;v1\n7;1.125;0.5\n", Options{}, "r_7=9 [1.125 0.5]"},
		{"record", firstRow + `{"key":8,"v0":1}`, Options{}, `error: in:2: vec: the column "v1" is blank`},
		{"record", firstRow + `{"key":8,"v0":1,"v1":[2]}`, Options{}, "error: in:2: vec: it has arrays inside an array"},
	})
	for name, want := range map[string]string{"nan": "blank, null or NaN", "null": "blank, null or NaN", "inf": "infinite"} {
		got := loadPath(t, "record", vectors+"refused/wide-"+name+".parquet", Options{})
		expectOutcome(t, name, got, `error: .parquet:2: vec: the column "1" is `+want)
	}
	got, _ := loadText(t, "record", strings.Repeat(firstRow, headBytes/len(firstRow)+1)+`{"key":8,"v0":1,"v1":2,"v2":3}`, Options{})
	expectOutcome(t, "a late dimension", got, `error: this row has a "v2", but the first rows do not`)
}

func TestAVectorsColumnsNamedByTheUser(t *testing.T) {
	named := func(columns ...string) Options { return Options{Columns: columns} }
	tooWide := "7" + strings.Repeat(",1", limit.VectorLength+1)
	expectLoads(t, []loadCase{
		{"record", "1\t2\t7\tUp and away\n", named("vec*", "key", "title"), "r_7=Up and away 9 [1 2]"},
		{"record", "7, 1, 2\n", named("key", "vec*"), "r_7=9 [1 2]"},
		{"record", "7,1,2\n8,1,2,3\n", named("key", "vec*"), "error: in:2: the row has 4 cells"},
		{"record", "7\n", named("key", "vec*"), `error: leaves none for "vec*"`},
		{"record", "id,0,1\n7,1,2\n", named("key", "vec*"), "error: could be a header"},
		{"record", "id,0,1\n7,1,2\n", Options{Columns: []string{"key", "vec*"}, Header: HasHeader}, "r_7=9 [1 2]"},
		{"record", savetxtZero + " 1 2\n", Options{Columns: []string{"key", "vec*"}, IDs: WholeIDs}, "r_0=9 [1 2]"},
		{"record", tooWide, named("key", "vec*"), "error: limit of " + strconv.Itoa(limit.VectorLength)},
	})
}
