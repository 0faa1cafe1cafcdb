package importer

import (
	"path/filepath"
	"testing"
)

// tools holds what pandas, DuckDB, PostgreSQL and others wrote, by the write.py that is there too.
const tools = "testdata/tools/"

func TestListsAsToolsWriteThem(t *testing.T) {
	const awkward = `Sci Fi Children's a "b" c, d x|y back\slash 追剧 NULL [z]`
	paths, _ := filepath.Glob(tools + "lists/*")
	if len(paths) < 10 {
		t.Fatalf("there are only %q", paths)
	}
	for _, path := range paths {
		expectOutcome(t, path, loadPath(t, "record", path, Options{}),
			"r_1=9 [Adult Drama] [0.5 -2]; r_2=9 ["+awkward+"] [1e-09 3]; r_3=9 [Adult] [1]; r_4=9")
	}
}

func TestWhatToolsLoseIsRefused(t *testing.T) {
	for _, c := range []struct{ file, item, want string }{
		{"numpy-truncated.csv", "item", "error: cut short"},
		{"polars.parquet", "int128", "hot=7:1 1267650600228229401496703205376:0.5"},
		{"polars.parquet", "negative", "error: 128-bit integer"},
		{"polars.parquet", "small_double", "hot=7:1 9007199254740991:0.5"},
		{"polars.parquet", "large_double", "error: polars.parquet:2: large_double: 9007199254740992 is a float that may have lost digits"},
		{"polars.parquet", "large_float", "error: 16777216 is a float that may have lost digits"},
		{"polars.parquet", "float_list", "error: 16777216 is a float that may have lost digits"},
		{"polars.parquet", "nan", "error: the value is missing"},
		{"polars.parquet", "text_bytes", "hot=a:1 b:0.5"},
		{"polars.parquet", "packed_bytes", "error: is bytes, and not text"},
	} {
		expectOutcome(t, c.item, loadPath(t, "hot", tools+c.file, Options{Item: c.item}), c.want)
	}
}

func separator(field, text string) Options {
	return Options{ListSeparators: map[string]string{field: text}}
}

func TestAListFieldWithASeparator(t *testing.T) {
	const commas = "key,tags\n1,\"Adult, Drama\"\n"
	expectLoads(t, []loadCase{
		{"record", commas, Options{}, `error: in:2: tags: "Adult, Drama" could be one value, or several separated by ",": give --list-separator 'tags=,'`},
		{"record", commas + "2,a|b\n", Options{}, "error: --list-separator"},
		{"record", commas + "2,a|b\n", separator("", ","), `error: in:3: tags: "a|b" could be one value`},
		{"record", commas + "2,a|b\n", separator("tags", ","), "r_1=9 [Adult Drama]; r_2=9 [a|b]"},
		{"record", commas + "2,\"[a, b]\"\n", separator("", ","), "r_1=9 [Adult Drama]; r_2=9 [a b]"},
		{"record", commas, separator("", "|"), "r_1=9 [Adult, Drama]"},
		{"record", commas + "2,\"a|Adult, Drama\"\n", Options{}, "r_1=9 [Adult, Drama]; r_2=9 [a Adult, Drama]"},
		{"record", commas, separator("tag", ","), `error: has no field "tag"`},
		{"record", "key,tags\n1,[REC]\n", separator("", "none"), "r_1=9 [[REC]]"},
		{"record", "key,tags\n1,\"c(1, 5)\"\n2,1:3\n", Options{}, "error: R's range"},
		{"record", "key,tags\n1,[ 7. 12.]\n", Options{}, "error: --ids"},
		{"record", "key,tags\n1,7.0|12.0\n", Options{IDs: WholeIDs}, "r_1=9 [7 12]"},
		{"record", "key,tags\n1,web|2.0\n", Options{}, "r_1=9 [web 2.0]"},
		{"record", "key,vec\n1,\"0.5,2\"\n2,0.5  2\n3,0.5;2\n", Options{}, "r_1=9 [0.5 2]; r_2=9 [0.5 2]; r_3=9 [0.5 2]"},
		{"record", "key,vec\n1,\"1,5\"\n", Options{}, "error: --list-separator 'vec=,'"},
		{"record", "key;vec\n1;0,5|2\n", Options{}, "r_1=9 [0.5 2]"},
	})
}

func TestAWholeListInTheItemColumn(t *testing.T) {
	expectLoads(t, []loadCase{
		{"list", "key,item\n1,['a' 'b']\n2,[]\n", Options{}, "l_1=a:1 b:0.5; l_2="},
		{"list", "key,item,score\n1,\"{a,b}\",\"{1,2.5}\"\n2,{c},{3}\n", Options{}, "l_1=b:2.5 a:1; l_2=c:3"},
		{"list", "key,item,score\n1,\"[a, b]\",1\n", Options{}, "error: a score for each of the 2 ids"},
		{"list", "key,item\n1,\"[('a', 0.9)]\"\n", Options{}, "error: not a flat list"},
		{"list", "key,item\n1,a|b\n2,c\n", Options{}, `error: in:2: item: "a|b" could be one value, or several separated by "|": give --list-separator '|' for several, or 'none'`},
		{"list", "key,item,score\n1,a|b,1|2\n2,c,3\n", separator("", "|"), "l_1=b:2 a:1; l_2=c:3"},
		{"list", "key,item\n1,a|b\n", separator("", "none"), "l_1=a|b:1"},
		{"list", "key,item\n1,{a}\n", Options{}, "error: --list-separator"},
		{"list", "key,item\n1,\"Matrix, The\"\n1,{3F25-04E0}\n", Options{}, "l_1=Matrix, The:1 {3F25-04E0}:0.5"},
	})
}
