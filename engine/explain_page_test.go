package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/engine/explain"
)

// inquire explains a scene's page, given name=value params.
func (s *site) inquire(scene string, q engine.Inquiry, params ...string) *engine.Explanation {
	s.t.Helper()
	q.Scene = scene
	q.Params = map[string]any{}
	for _, param := range params {
		name, given, _ := strings.Cut(param, "=")
		q.Params[name] = given
	}
	x, err := s.Explain(s.t.Context(), q)
	if err != nil {
		s.t.Fatal(err)
	}
	return x
}

const fallbackRules = `params: {uid: text, skip: list}
sources:
  mine: {type: list, key: "m_{params.uid}"}
  also: {type: list, key: "a_{params.uid}"}
  hot: {type: list, key: hot}
  video: {type: record, key: "v_{item.id}", fields: {quality: {type: number, default: 1}}}
  plays: {type: record, key: "p_{item.id}", fields: {n: {type: number, half_life: 1h}}}
scenes:
  home:
    recall: [mine, also]
    fallback: [hot]
    never: [params.skip]
    steps: [filter: video.quality > 0.5]
    fields: {plays: plays.n}
    timeout: 1m
    limit: 3
  page: {rows: [{scene: home, limit: 2}, {scene: home, limit: 2}], timeout: 1m}
`

func fallbackSite(t *testing.T) *site {
	return open(t, fallbackRules, map[string][]byte{
		"m_full": list("a b c"), "a_full": list("c b d"), "m_few": list("a"), "m_poor": list("a b poor"), "hot": list("h1 h2 h3 h4"),
		"v_poor": record("quality", 0.1),
	})
}

func TestAnExplanationSaysWhyTheFallbackWasNeeded(t *testing.T) {
	s := fallbackSite(t)
	s.main.failing = []string{"m_broken", "a_few"}
	for _, c := range []struct{ scene, params, ids, reason string }{
		{"home", "uid=full", "", ""},
		{"home", "uid=new", "h1 h2 h3", "Recall brought nothing: no items in mine and also."},
		{"home", "uid=broken", "h1 h2 h3", "Recall brought nothing: a failure in mine; no items in also."},
		{"home", "uid=few", "h1 h2", "Recall brought 1 item, too few to fill the page; also failed."},
		{"home", "uid=poor skip=a", "h1 h2", "Recall brought 3 items, and 1 reached the page: never (params.skip) dropped 1; filter (video.quality > 0.5) dropped 1."},
		{"page", "uid=poor", "h1 h2", "Row home#2: Recall brought 3 items, and 0 reached the row: the rows above took 2; filter (video.quality > 0.5) dropped 1."},
		{"page", "uid=new", "h1 h2 h3 h4", "Row home: Recall brought nothing: no items in mine and also.\nRow home#2: Recall brought nothing: no items in mine and also."},
	} {
		account := s.inquire(c.scene, engine.Inquiry{}, strings.Fields(c.params)...).Account
		if strings.Join(account.Fallback, " ") != c.ids || account.FallbackReason != c.reason || account.End != "" {
			t.Errorf("%s with %s: fallback %v, since %q; end %q", c.scene, c.params, account.Fallback, account.FallbackReason, account.End)
		}
	}
}

func TestEntriesThatAreEmptyForOneCauseShareAClause(t *testing.T) {
	s := open(t, `params: {uid: text, mode: {type: text, default: open}}
sources:
  a: {type: list, key: "a_{params.uid}", when: params.mode == "open"}
  b: {type: list, key: "b_{params.uid}", when: params.mode == "open"}
  c: {type: list, key: "c_{params.uid}", when: params.mode == "open"}
  d: {type: list, key: d, optional: true}
scenes: {home: {recall: [a, b, c, {from: d, when: params.mode == "open"}], fallback: ['["x"]'], timeout: 1m}}
`, map[string][]byte{})
	for params, want := range map[string]string{
		"":                  "no params.uid for a and 2 other entries; no items in d.",
		"uid=7":             "no items in all 4 entries.",
		"uid=7 mode=closed": `when (params.mode == "open") is false for all 4 entries.`,
	} {
		if got := s.inquire("home", engine.Inquiry{}, strings.Fields(params)...).Account.FallbackReason; got != "Recall brought nothing: "+want {
			t.Errorf("with %q: %s", params, got)
		}
	}
	const want = "; each of a, b and c is not read, as a placeholder in its key has no value; d is absent."
	if got := s.inquire("home", engine.Inquiry{Why: "y"}).Account.Why; !strings.HasSuffix(got, want) {
		t.Error(got)
	}
}

func TestTheReadsOfAFallbackAreExplainedAndInTheGraph(t *testing.T) {
	s := fallbackSite(t)
	s.main.failing = []string{"p_h2"}
	for scene, want := range map[string]string{
		"home": "video fallback false, plays fallback true",
		"page": "video home/fallback false, plays home/fallback true, video home#2/fallback false, plays home#2/fallback false",
	} {
		x := s.inquire(scene, engine.Inquiry{}, "uid=new")
		var perItem []string
		for _, read := range x.Account.Reads {
			if !slices.Contains(x.Graph.Nodes, explain.Node{Name: read.Source, Kind: "stored"}) {
				t.Errorf("the graph of %s lacks %s", scene, read.Source)
			}
			if read.Pass != "" {
				perItem = append(perItem, fmt.Sprint(read.Source, " ", read.Pass, " ", read.Failed))
			}
		}
		if got := strings.Join(perItem, ", "); got != want {
			t.Errorf("%s read %s", scene, got)
		}
	}
}

func TestAMergeCountsItsDuplicates(t *testing.T) {
	merge := fallbackSite(t).inquire("home", engine.Inquiry{}, "uid=full").Account.Steps[0]
	if merge.In != 6 || merge.Out != 4 || merge.Duplicates != 2 {
		t.Errorf("%+v", merge)
	}
}

func TestAnExplanationSaysWhyTheFeedHasEnded(t *testing.T) {
	s := open(t, `params: {uid: text}
sources: {mine: {type: list, key: "m_{params.uid}"}}
scenes: {home: {recall: [mine], limit: 2, paging: {depth: 4}, timeout: 1m}}
`, map[string][]byte{"m_many": list("a b c d e"), "m_few": list("a b c")})
	s.main.failing = []string{"m_broken"}
	for uid, want := range map[string]string{
		"many":   "The feed has reached its maximum depth of 4 items.",
		"few":    "The feed ends after 3 items, since no candidates are left.",
		"broken": "The feed ends after 0 items, since this page is empty; mine failed.",
	} {
		x := s.inquire("home", engine.Inquiry{}, "uid="+uid)
		for x.Next != "" && x.Account.End == "" {
			x = s.inquire("home", engine.Inquiry{Request: engine.Request{Cursor: x.Next}}, "uid="+uid)
		}
		if x.Account.End != want || x.Next != "" {
			t.Errorf("for %s the end is %q, and next is %q", uid, x.Account.End, x.Next)
		}
	}
}

func TestAPassWithNoItemsHasNoReads(t *testing.T) {
	s := open(t, strings.Replace(fallbackRules, "never: [params.skip]", "only: [video.quality > 0]", 1), map[string][]byte{"hot": list("a")})
	var got []string
	for _, read := range s.inquire("home", engine.Inquiry{}).Account.Reads {
		if read.Source == "video" {
			got = append(got, read.Pass+": "+read.Outcome)
		}
	}
	if want := []string{"fallback: found for 0 of 1 item"}; !slices.Equal(got, want) {
		t.Errorf("the reads of video are %q", got)
	}
}
