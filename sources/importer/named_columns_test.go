package importer

import "testing"

func TestAHeaderUnderColumnsIsNotData(t *testing.T) {
	one, two := Options{Columns: []string{"item"}}, Options{Columns: []string{"key", "item"}}
	const doubt = "error: could be a header: give --header yes"
	expectLoads(t, []loadCase{
		{"hot", "item_id:token\n11\n12\n", one, `error: in:1: the row "item_id:token" could be a header`},
		{"hot", "movieTitle\nUp\nHeat\n", one, doubt},
		{"hot", "Artikel\nv1\nv2\n", one, doubt},
		{"list", "0,1\nann,a\n", two, doubt},
		{"list", "V1,V2\nann,a\n", two, doubt},
		{"hot", "\nid\n11\nid\n12\n", Options{Columns: one.Columns, Header: HasHeader}, "hot=11:1 12:0.5"},
		{"hot", "id\n11\n", Options{Columns: one.Columns, Header: NoHeader}, "hot=id:1 11:0.5"},
		{"list", "Key,ITEM\n7,a\n", two, "l_7=a:1"},
		{"hot", "Up\nHeat\n", one, "hot=Up:1 Heat:0.5"},
		{"hot", "item_a\nitem_b\n", one, "hot=item_a:1 item_b:0.5"},
		{"list", "7,Up\n8,Se7en\n", two, "l_7=Up:1; l_8=Se7en:1"},
	})
}

func TestTooFewColumnsAreNamedAsTheCause(t *testing.T) {
	const file = "1|Up|1995\n2|Matrix, The|1999\n3|Heat|1995\n4|Jaws|1975\n"
	expectLoads(t, []loadCase{
		{"record", file, Options{Columns: []string{"key", "title"}}, `error: in:1: the row has 3 cells separated by "|", and --columns names 2`},
		{"hot", file, Options{Columns: []string{"item"}}, "error: --columns names 1"},
		{"hot", "a|1\nb|2\n", Options{Columns: []string{"item"}, Separator: ","}, "hot=a|1:1 b|2:0.5"},
	})
}
