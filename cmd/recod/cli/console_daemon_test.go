package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recod/recod/internal/testservers"
)

const secretStores = "stores:\n  vault: {type: redis, servers: 127.0.0.1:1, password: hunter2}\n"

func (d *daemon) signal(signal syscall.Signal) {
	d.t.Helper()
	if err := d.process.Process.Signal(signal); err != nil {
		d.t.Fatal(err)
	}
}

// awaitTraffic sends requests until the Live view charts them.
func (b *tab) awaitTraffic(d *daemon) {
	b.t.Helper()
	testservers.Eventually(b.t, "traffic is charted", func() bool {
		d.page("home")
		rate, _ := strconv.ParseFloat(b.eval(`document.querySelector("#traffic .legend b")?.textContent`), 64)
		return rate > 0 && b.eval(`document.querySelector("#latency .curve").getAttribute("d")`) != ""
	})
}

func TestTheConsoleShowsTheDaemonLive(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.save("stores.yaml", secretStores)
	d := s.serve()
	b := openTab(t, d.admin+"/#live")
	b.await("#reload", "were loaded at")
	b.awaitTraffic(d)
	b.await("#hits .legend", "local")
	b.await("#cache", "video")
	b.await("#cache-facts", "of 4 MiB")
	b.await("#alarms", "None is firing")
	b.expectToFit()

	s.save("stores.yaml", strings.Replace(secretStores, "password", "password: x, db", 1))
	b.await("#reload", "stores.yaml:2:")
	b.await("#status.bad", "reload failed")
	for _, path := range []string{"rules", "counters"} {
		if status, _, text := d.fetch("GET", d.admin+"/console/api/"+path, ""); status != 200 || strings.Contains(text, "hunter2") {
			t.Errorf("%s gives %d %s", path, status, text)
		}
	}
	s.save("stores.yaml", secretStores)
	s.save("site.yaml", strings.Replace(siteRules, "recall: [hot]", "recall: [hot", 1))
	b.await("#reload", "site.yaml:14:13 not valid YAML: this bracket is not closed")
	if got := b.eval(`performance.getEntriesByType("resource").map(e => e.name).filter(url => !url.startsWith(location.origin))`); got != "" {
		t.Errorf("it fetched %s", got)
	}
}

func TestTheConsoleShowsThatTheDaemonIsGone(t *testing.T) {
	t.Parallel()
	const curve = `document.querySelector("#traffic .curve")`
	d := newSite(t).serve()
	b := openTab(t, d.admin+"/#live")
	b.awaitTraffic(d)

	d.signal(syscall.SIGSTOP)
	b.await("#status.bad", "no answer since")
	b.await("#error", "The daemon has not answered since")
	b.await("#traffic .legend", "ok –")
	b.awaitScript(curve+".getBoundingClientRect().right < "+curve+".parentNode.getBoundingClientRect().right - 20", "true")
	runs := b.eval(curve + `.getAttribute("d").split("M").length`)
	d.signal(syscall.SIGCONT)
	b.await("#status.good", "rules")
	b.awaitTraffic(d)
	b.awaitScript(curve+`.getAttribute("d").split("M").length > `+runs, "true")

	b.click("[data-view=draft]")
	b.await("#draft-facts", "the same page")
	d.signal(syscall.SIGKILL)
	b.await("#status.bad", "no answer since")
	b.editDraft("merge: sum", "limit: 1")
	b.await("#error", "The daemon does not answer.")
	b.await("#old", "This is the old answer")
	b.awaitExactly("#problems li", "")
}

func TestTheConsoleAsksForTheTokenOfARestartedDaemon(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	open := s.serve()
	relay := newRelay(open)
	b := openTab(t, relay.url)
	b.await("#page b", "追剧")
	open.signal(syscall.SIGTERM)
	<-open.exited
	s.save("token", "s3cret")
	locked := s.serve("--admin-token-file", filepath.Join(s.rules, "token"))
	relay.switchTo(locked)

	b.await("#login", "needs the admin token")
	b.awaitExactly("#login-error, #page b", "")
	b.typeIn("#token", "“s3cret”\r")
	b.await("#login", "That is not the token.")
	b.await("#status", "locked")
	b.typeIn("#token", "s3cret")
	b.eval(`(() => {
		const send = fetch;
		globalThis.polls = [];
		globalThis.fetch = (url, options) => (url === "api/counters" && polls.push(performance.now()), send(url, options));
	})()`)
	b.clicks("#login button", 2)
	b.await("#page b", "追剧")
	b.awaitExactly("#login", "")
	// A poll begins a second after the last has ended, so polls that are closer belong to two loops.
	b.awaitScript("polls.length >= 4", "true")
	b.awaitScript("polls.slice(1).every((time, i) => time - polls[i] > 900)", "true")

	for _, route := range []string{"GET users", "POST events/watch"} {
		method, path, _ := strings.Cut(route, " ")
		if status, _, _ := locked.fetch(method, locked.admin+"/console/api/"+path, ""); status != http.StatusUnauthorized {
			t.Errorf("with no token, %s gives %d", route, status)
		}
	}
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
	b.do(chromedp.Navigate(strings.Replace(d.admin, "127.0.0.1", "rebound.test", 1) + "/console/"))
	b.await("#error", "answers only to localhost")
	if _, _, text := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(text, `recod_source_reads_total{result="miss",source="hot",tier="local"} 0`) {
		t.Errorf("something was read:\n%s", text)
	}
}
