package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recod/recod/internal/testservers"
)

// tab is a page in a real Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) *tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		testservers.SkipMissing(t, "chromium")
	}
	browser, closeBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))...)
	ctx, closeTab := chromedp.NewContext(browser)
	t.Cleanup(func() { closeTab(); closeBrowser() })
	b := &tab{t, ctx}
	b.do(chromedp.EmulateViewport(1400, 900), chromedp.Navigate(url))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) eval(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		b.t.Fatal(err)
	}
	return text
}

// await waits until the text of the visible elements that a selector picks, with | between them, has want in it.
func (b *tab) await(selector, want string) {
	b.t.Helper()
	script := fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector)
	testservers.Eventually(b.t, selector+" has "+want, func() bool { return strings.Contains(b.eval(script), want) })
}

func (b *tab) click(selector string) { b.t.Helper(); b.do(chromedp.Click(chromedp.CSS(selector))) }

func (b *tab) typeIn(selector, text string) {
	b.t.Helper()
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b *tab) editDraft(before, after string) {
	b.eval(fmt.Sprintf(`(e => { e.value = e.value.replace(%q, () => %q); e.dispatchEvent(new Event("input")) })(document.getElementById("text"))`, before, after))
}

const secretStores = "stores:\n  vault: {type: redis, servers: 127.0.0.1:1, password: hunter2}\n"

func TestTheConsole(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("stores.yaml", secretStores)
	s.load("video", "key,title\nb,\"<img src=x onerror=\"\"document.title='owned'\"\">\"\n")
	d := s.serve()
	b := openTab(t, d.admin+"/#home")

	b.await("#page b", `追剧|<img src=x onerror="document.title='owned'">|<b>C</b>`)
	b.typeIn("[name=uid]", "7\r")
	b.await("#page li", "1追剧ahot3|2<b>C</b>chot1")
	b.typeIn("#why-id", "b\r")
	b.await("#because", "b was removed by never at")
	b.await("#graph .scene", "home")
	b.await("#waterfall summary", "history")
	b.await("#funnel summary", "neverhistory2 −1")
	b.await("#tiers", "embedded")

	b.click("[data-view=draft]")
	b.await("#draft-facts", "the same page")
	b.editDraft("merge: sum", "steps: [filter: item.id != 'a']")
	b.await("#live-page .gone", "gone")
	b.await("#draft-page b", "<b>C</b>")
	b.editDraft("[history,", "[histroy,")
	b.await("#lines [data-line='16'].invalid", `unknown name "histroy"`)
	b.await("#problems", `site.yaml:16:13 unknown name "histroy" did you mean "history"?`)
	if got := d.page("home?uid=7"); got != "a c" {
		t.Errorf("beside a draft the page is %q", got)
	}
	b.editDraft("[histroy,", "[history,")
	b.editDraft("scenes:", "experiments: {e: {by: ukey, arms: {a: 1, b: 0}}}\nscenes:\n  added: {recall: [{from: hot, when: experiments.e == 'b'}]}")
	b.await("#request", "e arm")
	b.eval(`(form => { form.scene.value = "added"; form._e.value = "b"; form.requestSubmit() })(document.getElementById("request"))`)
	b.await("#draft-page b", "a|b|c")
	b.await("#live-page", "Only the draft has this scene")
	s.save("site.yaml", siteRules+"    limit: 5\n")
	b.await("#outdated", "The live rules have changed")
	b.await("#error", `no scene "added"`) // which moves the button
	b.click("#reset")
	b.await("#draft-facts", "the same page")

	b.click("[data-view=live]")
	b.await("#reload", "were loaded at")
	testservers.Eventually(t, "traffic is charted", func() bool {
		d.page("home")
		rate, _ := strconv.ParseFloat(b.eval(`document.querySelector("#traffic .legend b")?.textContent`), 64)
		return rate > 0 && b.eval(`document.querySelector("#latency path").getAttribute("d")`) != ""
	})
	b.await("#hits .legend", "local")
	b.await("#cache", "video")
	b.await("#cache-facts", "of 4 MiB")
	b.await("#alarms", "None is firing")
	s.save("stores.yaml", strings.Replace(secretStores, "password", "password: x, db", 1))
	b.await("#reload", "stores.yaml:2:")
	b.await("#status", "reload failed")
	for _, path := range []string{"rules", "counters"} {
		if status, _, text := d.fetch("GET", d.admin+"/console/api/"+path, ""); status != 200 || strings.Contains(text, "hunter2") {
			t.Errorf("%s gives %d %s", path, status, text)
		}
	}

	b.do(chromedp.EmulateViewport(360, 700))
	for _, view := range []string{"explain", "draft", "live"} {
		b.click("[data-view=" + view + "]")
		if got := b.eval("[document.documentElement.scrollWidth <= innerWidth, document.title]"); got != "true,recod console" {
			t.Errorf("in a narrow window, whether %s fits, and the title: %s", view, got)
		}
	}
	if got := b.eval(`performance.getEntriesByType("resource").map(e => e.name).filter(url => !url.startsWith(location.origin))`); got != "" {
		t.Errorf("it fetched %s", got)
	}
}

func TestTheConsoleAsksForItsToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("token", "s3cret")
	b := openTab(t, s.serve("--admin-token-file", filepath.Join(s.rules, "token")).admin)
	b.await("#login", "needs the admin token")
	b.typeIn("#token", "s3cre\r")
	b.await("#login", "That is not the token.")
	b.typeIn("#token", "t\r")
	b.await("#page b", "追剧")
}

func TestAnotherSiteCannotDriveTheAdminListener(t *testing.T) {
	t.Parallel()
	d := newSite(t).serve()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><body><script>
Promise.allSettled([
  fetch("%[1]s/v1/explain/home", {mode: "no-cors"}),
  fetch("%[1]s/console/api/explain", {mode: "no-cors", method: "POST", body: '{"scene": "home"}'}),
]).then(all => document.body.append(all.map(one => one.status).join()))</script>`, d.admin)
	}))
	defer other.Close()
	b := openTab(t, other.URL)
	b.await("body", "fulfilled,fulfilled")
	b.do(chromedp.Navigate(strings.Replace(d.admin, "127.0.0.1", "rebound.test", 1) + "/v1/explain/home"))
	b.await("body", "answers only to localhost")
	if _, _, text := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(text, `recod_source_reads_total{result="miss",source="hot",tier="local"} 0`) {
		t.Errorf("something was read:\n%s", text)
	}
}
