package importer

import "testing"

func TestTheBestEntryComesFirst(t *testing.T) {
	const rows, byRank, byScore = "\nb,2\na,1\nc,3\n", "hot=a:1 b:0.5 c:0.3333333333", "hot=c:3 b:2 a:1"
	expectLoads(t, []loadCase{
		{"hot", "item,rank" + rows, Options{}, byRank},
		{"hot", "item,rank" + rows, Options{Score: "rank"}, byRank},
		{"hot", "item,Sort Order" + rows, Options{Score: "sort_order"}, byRank},
		{"hot", "item,rank" + rows, Options{Best: HighestFirst}, byScore},
		{"hot", "item,cost" + rows, Options{Score: "cost", Best: LowestFirst}, byRank},
		{"hot", "item,rank_score" + rows, Options{Score: "rank_score"}, byScore},
		{"hot", "item,page_rank" + rows, Options{Score: "page_rank"}, "error: in:2: page_rank: 2 could be a rank, whose lowest is the best, or a score: say which with --best"},
		{"hot", "item,rank\na,0.9\n", Options{}, "error: --best"},
		{"hot", "item,rank,score\na,2,5\nb,1,4\n", Options{}, "hot=a:5 b:4"},
		{"hot", `{"item":["b","a"],"rank":[1,0]}`, Options{}, "hot=a:1 b:0.5"},
		{"hot", "item\na\n", Options{Best: LowestFirst}, `error: there is no column "score"`},
	})
}

func TestAnUnusedColumnThatContradictsTheResultIsRefused(t *testing.T) {
	const interleaved = "key,item,timestamp\n1,a,2024-01-01\n2,a,2023-01-01\n1,b,2024-02-01\n"
	expectLoads(t, []loadCase{
		{"list", interleaved, Options{}, `error: in:4: the rows are not in the order of the column "timestamp": give --score`},
		{"list", interleaved, Options{Score: "none"}, "l_1=a:1 b:0.5; l_2=a:1"},
		{"hot", "item,position\nb,2\na,1\n", Options{}, `error: the column "position"`},
		{"hot", "item,position\na,1\nb,2\n", Options{}, "hot=a:1 b:0.5"},
		{"hot", "item,views\na,9\nb,\nc,1\n", Options{}, "hot=a:1 b:0.5 c:0.3333333333"},
		{"hot", "item,score\na,1\nb,2\n", Options{Score: "none"}, "hot=a:1 b:0.5"},
		{"flag", "key,why,blocked\n1,x,yes\n2,y,no\n", Options{}, `error: in:3: blocked: "no" could be the flag's value: give --value`},
		{"flag", "key,strikes\n1,0\n", Options{Value: "none"}, "f_1=true"},
		{"flag", `{"key":1,"why":[{}]}`, Options{}, "f_1=true"},
	})
}
