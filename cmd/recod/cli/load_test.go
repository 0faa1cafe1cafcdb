package cli

import (
	"strings"
	"testing"
)

func TestTheFlagThatARefusalNamesSettlesIt(t *testing.T) {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", `
sources:
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {genres: list, made: time}}
scenes:
  home: {timeout: 1m, recall: [hot], merge: sum, fields: {genres: video.genres, made: video.made}}
`)
	for _, c := range []struct{ load, file, flag, want string }{
		{"hot", "item\n7.0\n", "--ids whole", `"id":"7"`},
		{"hot --columns item", "id\n8\n", "--header yes", `[{"id":"8"`},
		{"hot --score page_rank", "item,page_rank\nb,2\na,1\n", "--best lowest", `[{"id":"a"`},
		{"video", "key,genres\na,Adult;Drama\n", "--list-separator genres=;", `["Adult","Drama"]`},
		{"video", "key\tgenres\na\tWar, Peace\n", "--list-separator ,", `["War","Peace"]`},
		{"video", "key,made\na,800\n", "--times years", `"0800-01-01`},
		{"video", "key,genres\na,x\na,y\n", "--last-wins", `["y"]`},
		{"video", "key,genres,made\na,z\n", "--short-rows", `["z"]`},
	} {
		line := "load " + c.load + " - "
		flag := strings.Fields(c.flag)[0]
		if status, _, stderr := s.run(c.file, strings.Fields(line)...); status != 1 || !strings.Contains(stderr, flag) {
			t.Errorf("%q: status %d, %s; want a refusal that names %s", c.file, status, stderr, flag)
		}
		if status, _, stderr := s.run(c.file, strings.Fields(line+c.flag)...); status != 0 {
			t.Errorf("%q with %s: %s", c.file, c.flag, stderr)
		}
		if _, page, _ := s.run("", "query", "home", "--json"); !strings.Contains(strings.Join(strings.Fields(page), ""), c.want) {
			t.Errorf("%q with %s: got %s, want %s", c.file, c.flag, page, c.want)
		}
	}
	if _, _, stderr := s.run("", "load", "hot", "-", "--best", "first"); !strings.Contains(stderr, "give highest or lowest") {
		t.Errorf("a wrong word: %s", stderr)
	}
}
