package cli

import (
	"strings"
	"testing"
)

func TestQuery(t *testing.T) {
	s := newSite(t)
	s.expect("query home passport=ann seed=5", `#  id  score  source  title
1  a   3      hot     追剧
2  c   1      hot     <b>C</b>
seed 5, rules `)
	s.expect("query home --json skip=a skip=b limit=1 seed=5",
		`{"items":[{"id":"c","score":1,"source":"hot","fields":{"title":"\u003cb\u003eC\u003c/b\u003e"}}],"seed":5,"rules":"`)
	s.expect("query home skip=a,b,c --json", `{"items":[],`)
	s.save("site.yaml", strings.Replace(siteRules, "video.title}", "now().Year()}", 1))
	s.expect("query home --now 1999-12-31 --json", `"title":1999`)
}

func TestGetAndDelete(t *testing.T) {
	s := newSite(t)
	s.expect("get history passport=ann", "key his_7\n  local: in each daemon's own memory, for up to 50ms\n  embedded: a list of 1 id\n    b  1\n")
	s.expect("get history", "nothing is read")
	s.expect("get ukey passport=ann", "ukey = 7")
	s.expect("get video item=a", "title  追剧")
	s.expect("delete history 7 8", "deleted 1 of 2 keys from embedded")
	s.expect("get history key=7", "embedded: absent")
	s.expect("delete hot", "deleted 1 of 1 key")
	s.expect("query home", "the page is empty")
}

func TestLoadReplacesKeysWholeOrChangesNothing(t *testing.T) {
	s := newSite(t)
	s.load("history", "key,item\n8,a\n")
	s.expect("get history uid=7", "a list of 1 id\n    b")
	if status, _, stderr := s.run("key,item,score\n7,c,1\n8,c,high\n", "load", "history", "-"); status != 1 || !strings.Contains(stderr, "standard input:3:") {
		t.Errorf("status %d: %s", status, stderr)
	}
	s.expect("get history uid=7", "a list of 1 id\n    b")
	s.load("history", "key,item\n7,c\n")
	s.expect("get history uid=7", "a list of 1 id\n    c")
}

func TestCheckPrintsTheReadPlan(t *testing.T) {
	s := newSite(t)
	s.expect("check", `scene home, timeout 1m
  wave 1  account, hot
  wave 2  history (503 if it fails)
  wave 3  video (per item)

source   key                   tiers                  worst-case age
account  uk_{params.passport}  local 50ms > embedded  50ms
ukey                           computed               50ms
`)
}

func TestAFailingRuleTestSaysHow(t *testing.T) {
	s := newSite(t)
	s.save("tests.yaml", `
tests:
  passes: {scene: home, data: &d {hot: [x, y]}, failing: [video], expect: {ids: [x, y], degraded: [video]}}
  order: {scene: home, data: *d, expect: {ids: [y, x]}}
  members: {scene: home, data: *d, expect: {ids: [x, z]}}
  rest: {scene: home, data: *d, expect: {contains: [z], excludes: [y], degraded: [hot]}}
  refused: {scene: home, params: {uid: 7}, failing: [history], expect: {ids: []}}
  served: {scene: home, expect: {unavailable: true}}
`)
	status, stdout, _ := s.run("", "test")
	want := `ok    passes
FAIL  order (tests.yaml:4:3)
      want [y, x]
      got  [x, y]
      the order differs from position 1
FAIL  members (tests.yaml:5:3)
      want [x, z]
      got  [x, y]
      missing: [z]
      not expected: [y]
FAIL  rest (tests.yaml:6:3)
      "z" should be on the page, and is not
      "y" should not be on the page, and is at position 2, from hot
      degraded should be [hot], and is []
      the page is [x, y]
FAIL  refused (tests.yaml:7:3)
      the request was refused: history: reading "his_7" from the test's failing store: the test lists it as failing
FAIL  served (tests.yaml:8:3)
      the request should have been refused
      the page is []
1 passed, 5 failed
`
	if got := strings.ReplaceAll(stdout, s.rules+"/", ""); status != 1 || got != want {
		t.Errorf("status %d:\n%s", status, got)
	}
	s.expect("test pass", "1 passed, 0 failed")
}

func TestExitStatus(t *testing.T) {
	s := newSite(t)
	for line, c := range map[string]struct {
		status int
		says   string
	}{
		"qeury":                        {2, "query"},
		"query":                        {2, "query SCENE"},
		"query home uid":               {2, "name=value"},
		"query home --jsn":             {2, "unknown flag"},
		"query home limit=0":           {2, "limit must be"},
		"load hot - --dates iso":       {2, "dmy, mdy or ymd"},
		"delete history":               {2, "give a KEY"},
		"get video":                    {2, "item=ID"},
		"query hom":                    {1, `did you mean "home"`},
		"query home usid=7":            {1, `did you mean "uid"`},
		"load hott -":                  {1, `did you mean "hot"`},
		"load ukey -":                  {1, "computed"},
		"load hot missing.csv":         {1, "missing.csv"},
		"load video - --field titel=x": {1, `did you mean "title"`},
		"test":                         {1, `no "tests:"`},
		"check -r missing":             {1, "missing"},
		"serve --admin 0.0.0.0:0":      {1, "needs a token"},
	} {
		if status, stdout, stderr := s.run("", strings.Fields(line)...); status != c.status || stdout != "" || !strings.Contains(stderr, c.says) {
			t.Errorf("recod %s: status %d, want %d and %q\n%s%s", line, status, c.status, c.says, stdout, stderr)
		}
	}
}

func TestRulesWithMistakesDoNothing(t *testing.T) {
	s := newSite(t)
	s.save("more.yaml", "sources: {x: {type: lst, key: x}}")
	for _, line := range []string{"check", "serve", "query home", "load hot -", "test", "get hot", "delete hot"} {
		if status, _, stderr := s.run("", strings.Fields(line)...); status != 1 || !strings.Contains(stderr, `more.yaml:1:21: unknown type "lst"`) {
			t.Errorf("recod %s: status %d: %s", line, status, stderr)
		}
	}
}

func TestHelpVersionAndCompletion(t *testing.T) {
	s := newSite(t)
	for _, command := range new(app).root().Commands() {
		s.expect(command.Name()+" --help", "Examples:\n  recod "+command.Name())
	}
	s.expect("--version", "recod version")
	s.expect("completion bash", "__start_recod")
	var offered strings.Builder
	Run([]string{"__complete", "query", "-r", s.rules, ""}, nil, &offered, new(strings.Builder))
	Run([]string{"__complete", "query", "-r", s.rules, "home", ""}, nil, &offered, new(strings.Builder))
	if got := offered.String(); !strings.HasPrefix(got, "home\n") || !strings.Contains(got, "uid=\n") {
		t.Errorf("completion offers %q", got)
	}
}
