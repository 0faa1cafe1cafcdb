package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

const feedRules = `
params: {uid: text, skip: list}
sources:
  history: {type: list, key: "his_{params.uid}"}
  personal: {type: list, key: "for_{params.uid}"}
  liked: {type: list, key: "for_{params.uid}"}
  hot: {type: list, key: hot}
  takedown: {type: list, key: takedown}
  video: {type: record, key: "v_{item.id}", fields: {title: text}}
experiments:
  bold: {by: params.uid, arms: {control: 1, new: 0}}
events:
  hide: {prepend: history}
  watch: {prepend: history}
defaults: {never: [takedown], tiers: [embedded]}
scenes:
  home:
    timeout: 1m
    recall: [personal, liked]
    fallback: [hot]
    never: [history, params.skip]
    steps:
      - filter: video.title != "a title that is long enough to be cut off where this step is drawn in the funnel"
      - shuffle: {}
      - {score: item.score * 2, when: experiments.bold == "new"}
    limit: 20
    paging: true
    fields: {title: video.title}
  top: {timeout: 1m, recall: [hot], never: [history], limit: 3, fields: {title: video.title}}
  mine: {timeout: 1m, recall: [personal], limit: 3}
  browse:
    timeout: 1m
    rows: [{scene: top, title: Top}, {scene: mine, title: Mine}]
`

// newFeedSite returns a site of 50 videos, v1 to v50, which are all in user 7's list. User 7 has also watched v51, v52 is
// taken down, and no list has v53.
func newFeedSite(t *testing.T) *site {
	s := siteWith(t, feedRules)
	hot, personal, videos := "item\n", "key,item\n", "key,title\n"
	for i := 1; i <= 53; i++ {
		videos += fmt.Sprintf("v%d,Film %d\n", i, i)
		if i <= 50 {
			hot += fmt.Sprintf("v%d\n", i)
			personal += fmt.Sprintf("7,v%d\n", i)
		}
	}
	s.load("hot", hot)
	s.load("personal", personal)
	s.load("video", videos)
	s.load("history", "key,item\n7,v51\n")
	s.load("takedown", "item\nv52\n")
	return s
}

func TestTheConsoleExplainsAPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.load("video", "key,title\nb,\"<img src=x onerror=\"\"document.title='owned'\"\">"+strings.Repeat(" long", 40)+"\"\n")
	b := openTab(t, s.serve().admin)

	b.await("#page b", `追剧|<img src=x onerror="document.title='owned'"> long`)
	b.awaitScript(`[...document.querySelectorAll("#page .what *")].every(e => e.scrollWidth <= e.clientWidth)`, "true")
	b.expectToFit()
	b.await("#users", "Try a user: uid=7")
	b.click("#users button")
	b.awaitExactly("#page b, #page .source, #users", "追剧|hot|<b>C</b>|hot")
	b.typeIn("#why-id", "b\r")
	b.await("#because", "b was removed by never at")
	b.await("#graph .scene", "home")
	b.await("#waterfall summary", "history")
	b.await("#funnel summary", "neverhistory2 −1")
	b.await("#tiers", "embedded")
	b.awaitScript(`[document.title, document.querySelectorAll("#page .swatch").length]`, "explain home · recod console,0")

	b.goTo("home?uid=7&uid=8&uidd=9&skip=a&skip=c&_arm=no:such&_page=x&_event=wtach")
	for _, sentence := range []string{"has uid 2 times", `no param "uidd"`, `no arm "no:such"`, `no event "wtach"`, `"x" is not the number of a page`} {
		b.await("#ignored", sentence)
	}
	b.await("#page", "The page is empty.")
	b.goTo("hmoe")
	b.await("#error", `unknown scene "hmoe"`)
}

func TestTheConsoleKeepsItsViewInTheAddress(t *testing.T) {
	t.Parallel()
	s := newFeedSite(t)
	b := openTab(t, s.serve().admin+"/console/#home?uid=7")
	b.await("#page-facts", "page 1 · 20 items")
	b.clicks("#pager .next", 2)
	b.await("#page-facts", "page 2 · 20 items")
	b.awaitScript("scrollY", "0")
	second := b.text("#page b")
	b.click("#page li:nth-child(3) .why")
	b.await("#because", "is 23rd in the feed")
	b.await("#page .chosen .rank", "23")
	b.click("#pager .next")
	b.await("#page-facts", "page 3 · 10 items")
	b.await("#pager", "The feed ends after 50 items, since no candidates are left.")
	third := b.text("#page b")

	b.do(chromedp.Reload())
	b.awaitExactly("#page b", third)
	openTab(t, b.eval("location.href")).awaitExactly("#page b", third)
	b.eval("history.back()")
	b.awaitExactly("#page b", second)
	b.eval("history.forward()")
	b.awaitExactly("#page b", third)
	b.click("#pager .previous")
	b.awaitExactly("#page b", second)

	seed := b.eval(`document.querySelector("[name=seed]").value`)
	b.choose(`[name="_arm.bold"]`, "bold:new")
	b.await("#page-facts", "page 2 · 20 items · bold: new")
	b.typeIn("[name=skip]", "half typed")
	b.typeIn("#why-id", "half asked")
	s.save("site.yaml", strings.NewReplacer("limit: 20", "limit: 19", "skip: list", "skip: list, added: text").Replace(feedRules))
	b.await("#page-facts", "page 2 · 19 items · bold: new")
	b.await("#request", "added")
	b.awaitScript(`["[name=seed]", "[name=skip]", "#why-id"].map(e => document.querySelector(e).value)`, seed+",half typed,half asked")

	b.typeIn("[name=skip]", "\r")
	b.click("#pager .previous")
	b.await("#page-facts", "page 1")
	b.typeIn("#pager .next", "\r")
	b.await("#page-facts", "page 2")
	b.awaitScript("document.activeElement.textContent", "Next page")

	b.goTo("home?uid=7&_page=9")
	b.await("#pager", "There is no page 9, so this is the last page.")
	b.await("#page-facts", "page 3")
}

func TestTheConsoleSaysWhyAnItemIsMissing(t *testing.T) {
	t.Parallel()
	b := openTab(t, newFeedSite(t).serve().admin+"/console/#home?uid=7")
	b.await("#page-facts", "20 items")
	for _, c := range []struct{ asked, want string }{
		{"v51", "it is in history"}, {"v52", "it is in takedown"}, {"v99", `No item has the id or whole title "v99"`}, {"film 53", "v53"},
	} {
		b.typeIn("#why-id", c.asked+"\r")
		b.await("#because", c.want)
	}
	// Both entries bring the same 50 items, which is no loss.
	b.awaitScript(`document.querySelector("#funnel summary > small").textContent`, "50")
	const isCutOff = `(e => e.scrollWidth > e.clientWidth)(document.querySelector("[data-key*=filter] .name"))`
	b.awaitScript(isCutOff, "true")
	b.click("[data-key*=filter] summary")
	b.awaitScript(isCutOff, "false")

	b.typeIn("[name=uid]", "13\r")
	b.await("#page .fallback", "The whole page is fallback.")
	b.await("#waterfall summary", "video × 50 fallback")
	b.await("#graph .read text", "video")
}

func TestTheConsoleDrawsASourceThatFailsInTheFallback(t *testing.T) {
	t.Parallel()
	s := newFeedSite(t)
	s.save("stores.yaml", secretStores)
	s.save("site.yaml", strings.Replace(feedRules, "fields: {title: text}", "fields: {title: text}, tiers: [vault]", 1))
	b := openTab(t, s.serve().admin+"/console/#home?uid=13")
	b.await("#waterfall summary", "fallbackfailed")
	b.awaitExactly("#graph .broken text", "video")
}

func TestTheConsoleMarksAnOldPageAndDropsALateAnswer(t *testing.T) {
	t.Parallel()
	const canBeUsed = `!document.querySelector("#pager").closest("[inert]")`
	relay := newRelay(newFeedSite(t).serve())
	b := openTab(t, relay.url+"#home?uid=7&seed=1")
	b.await("#page .source", "personal")

	b.typeIn("[name=uid]", "8")
	b.await("#unasked", "Press Ask")
	b.awaitScript(canBeUsed, "false")
	b.typeIn("[name=limit]", "many\r")
	b.await("#error", "limit must be a whole number")
	b.await("#old", "This is the old answer, for home uid=7 seed=1.")
	b.awaitScript(canBeUsed, "false")
	b.typeIn("#why-id", "v51\r")
	b.awaitScript(`location.hash.includes("_why=v51")`, "true")
	b.await("#error", "limit must be a whole number")
	b.awaitExactly("#because", "")

	release := relay.holdNext("explain")
	b.goTo("home?uid=7&seed=1&limit=5")
	b.await("#old", "Waiting for home uid=7 seed=1 limit=5.")
	b.awaitScript(canBeUsed, "false")
	b.goTo("home?uid=8&seed=1&limit=6")
	b.await("#page-facts", "6 items")
	release()
	const polls = `performance.getEntriesByType("resource").filter(e => e.name.endsWith("/counters")).length`
	b.awaitScript(polls+" > 1 + "+b.eval(polls), "true") // by when the late answer would have come
	if got := b.text("#page-facts, #old, #error"); got != "page 1 · 6 items · bold: control" {
		t.Errorf("after the late answer, the console shows %q", got)
	}
}

func TestTheConsoleSendsEventsAndShowsRows(t *testing.T) {
	t.Parallel()
	d := newFeedSite(t).serve()
	b := openTab(t, d.admin+"/console/#browse?uid=7")
	b.awaitExactly("#page h3, #page b", "Toptop|Film 1|Film 2|Film 3|Minemine|v4|v5|v6")
	b.awaitScript(`new Set([...document.querySelectorAll("#page li")].map(e => e.offsetTop)).size`, "2")
	b.expectToFit()

	b.clicks("[data-id=v2] .send", 2)
	b.await("#sent", "Recorded watch of “Film 2” as uid=7.")
	b.await("#page b", "Film 1|Film 3|Film 4")
	b.choose("#event", "hide")
	b.await("#page .send", "hide")
	b.click("[data-id=v1] .send")
	b.await("#sent", "Recorded hide of “Film 1”")
	if got := d.page("top?uid=7"); got != "v3 v4 v5" {
		t.Errorf("after the events, the daemon serves %q", got)
	}
}

func TestTheConsoleShowsWhatEachFeatureContributes(t *testing.T) {
	s := rankerSite(t)
	s.expectOn(strangers(600, 4, 9, 14, 19), "build -", 0, "built ranker")
	b := openTab(t, s.serve().admin+"/console/#home?uid=new")
	b.click("#page .why")
	b.await("#scores td", "genre|新闻|+")
	b.await("#scores", "With its 2 features, this one comes to "+b.text("#page li:first-child .origin small")+".")
	b.typeIn("#why-id", "3\r")
	b.await("#scores td", "genre|drama|−")
	b.await("#scores td", "minutes|3|")
	b.expectToFit()
}
