package importer

import (
	"strings"
	"testing"
)

// loadCase is a file, and what it must store. A want that starts with "error: " is part of a refusal.
type loadCase struct {
	source, file string
	o            Options
	want         string
}

func expectLoads(t *testing.T, cases []loadCase) {
	t.Helper()
	for _, c := range cases {
		got, _ := loadText(t, c.source, c.file, c.o)
		expectOutcome(t, c.file, got, c.want)
	}
}

func expectOutcome(t *testing.T, input, got, want string) {
	t.Helper()
	cause, refused := strings.CutPrefix(want, "error: ")
	if got != want && (!refused || !strings.HasPrefix(got, "error: ") || !strings.Contains(got, cause)) {
		t.Errorf("%q:\n got %s\nwant %s", input, got, want)
	}
}

func TestIDsThatWentThroughAFloat(t *testing.T) {
	whole, text := Options{IDs: WholeIDs}, Options{IDs: TextIDs}
	expectLoads(t, []loadCase{
		{"hot", "item\na\n7.0\n", Options{}, `error: in:3: item: "7.0" could be the id 7 written as a float: say which with --ids`},
		{"hot", "item\n7.0\n1e+05\n", whole, "hot=7:1 100000:0.5"},
		{"hot", "item\n7.0\n7.1e+18\n", text, "hot=7.0:1 7.1e+18:0.5"},
		{"hot", "item\n1e5\n12e34567\n", Options{}, "hot=1e5:1 12e34567:0.5"},
		{"flag", "key\n7.1E+18\n", whole, `error: in:2: key: "7.1E+18" is a float that may have lost digits`},
		{"pair", "key,value\na/b,7.0\n", Options{}, "error: --ids"},
		{"pair", "key,value\na/b,7.0\n", whole, "p_a/b!=7"},
		{"pair", "key,value\na/b,\\N\n", Options{}, "error: value: the value is missing"},
		{"hot", `{"item":[7.0,1.0E7,12345678901234567890]}`, Options{}, "hot=7:1 10000000:0.5 12345678901234567890:0.3333333333"},
		{"hot", `{"item":["a",7.1e+18]}`, text, "error: 7.1e+18 is a float that may have lost digits"},
		{"hot", `{"item":10000000000000000.0}`, Options{}, "error: may have lost digits"},
		{"record", `{"key":1,"views":7.1e+18}`, Options{}, "r_1=9 7.1e+18"},
		{"record", "key,title\n1,2.0\n2,Up\n", Options{}, "r_1=2.0 9; r_2=Up 9"},
		{"record", "key,title\n1,2.0\n2,\n3,12.0\n", Options{}, "error: --ids"},
		{"pair", "key,value\na/b,NULL\n", Options{}, `error: "NULL" could mean a missing id: leave such rows out, or give --ids text`},
		{"flag", "key\n7\nNA\n", Options{}, "error: --ids text"},
		{"flag", "key\nEU\nNA\n", Options{}, "f_EU=true; f_NA=true"},
		{"flag", "key\nnan\n", text, "f_nan=true"},
		{"record", "key,views\n1,NaN\n", Options{}, "r_1=9"},
		{"flag", "key,value\n1,1.0\n2,0.0\n", Options{}, "f_1=true; f_2=false"},
	})
	got := readLog(Stream("in", strings.NewReader("user,item,time\n7.0,a,1\n")), LogOptions{})
	if !strings.Contains(got, `in:2: user: "7.0" could be the id 7`) {
		t.Errorf("a log: %s", got)
	}
}
