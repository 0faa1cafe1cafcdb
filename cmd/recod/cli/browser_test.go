package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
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

// text returns the text of the visible elements that a selector picks, with | between them.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector))
}

// awaitThat waits until what get returns passes a check. If it never does, the test's log has the last value.
func (b *tab) awaitThat(what string, get func() string, passes func(string) bool) {
	b.t.Helper()
	var got string
	var passed bool
	defer func() {
		if !passed {
			b.t.Logf("it is %q, at %s, with the error %q", got, b.eval("location.hash"), b.text("#error"))
		}
	}()
	testservers.Eventually(b.t, what, func() bool {
		got = get()
		passed = passes(got)
		return passed
	})
}

// await waits until a selector's text has want in it.
func (b *tab) await(selector, want string) {
	b.t.Helper()
	b.awaitThat(selector+" has "+want, func() string { return b.text(selector) }, func(got string) bool { return strings.Contains(got, want) })
}

// awaitExactly waits until a selector's text is want. For "", it waits until the elements are gone.
func (b *tab) awaitExactly(selector, want string) {
	b.t.Helper()
	b.awaitThat(selector+" is "+want, func() string { return b.text(selector) }, func(got string) bool { return got == want })
}

func (b *tab) awaitScript(script, want string) {
	b.t.Helper()
	b.awaitThat(script+" is "+want, func() string { return b.eval(script) }, func(got string) bool { return got == want })
}

// clicks clicks an element with the mouse, as one gesture of one or two clicks. It waits until the element can be used.
func (b *tab) clicks(selector string, count int) {
	b.t.Helper()
	var x, y float64
	centre := fmt.Sprintf(`(e => {
		if (!e?.checkVisibility() || e.closest("[inert]") || e.disabled) return "";
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return (box.left + box.width / 2) + " " + (box.top + box.height / 2);
	})(document.querySelector(%q))`, selector)
	b.awaitThat(selector+" can be clicked", func() string { return b.eval(centre) }, func(got string) bool {
		_, err := fmt.Sscan(got, &x, &y)
		return err == nil
	})
	for i := range count {
		b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(i+1)))
	}
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.clicks(selector, 1)
}

// typeIn replaces the text of a field by typing. "\r" presses Enter.
func (b *tab) typeIn(selector, text string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`document.querySelector(%q).value = ""`, selector))
	b.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

func (b *tab) choose(selector, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(e => { e.value = %q; e.dispatchEvent(new Event("change", {bubbles: true})) })(document.querySelector(%q))`, value, selector))
}

func (b *tab) goTo(fragment string) {
	b.t.Helper()
	b.eval(fmt.Sprintf("location.hash = %q", fragment))
}

// expectToFit checks that the page needs no sideways scrolling in a phone's window.
func (b *tab) expectToFit() {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(360, 700))
	b.awaitScript("document.documentElement.scrollWidth <= 360", "true")
	b.do(chromedp.EmulateViewport(1400, 900))
}

// relay stands between a browser and a daemon. It keeps its address when the daemon is replaced, and can hold requests back.
type relay struct {
	url string

	mu    sync.Mutex
	admin string
	held  map[string]chan struct{} // by path
}

func newRelay(d *daemon) *relay {
	r := &relay{admin: d.admin, held: map[string]chan struct{}{}}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			r.mu.Lock()
			target, _ := url.Parse(r.admin)
			released := r.held[request.In.URL.Path]
			delete(r.held, request.In.URL.Path)
			r.mu.Unlock()
			request.SetURL(target)
			if released != nil {
				select {
				case <-released:
				case <-d.t.Context().Done():
				}
			}
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }, // as a stopped daemon does
	}
	server := httptest.NewServer(proxy)
	d.t.Cleanup(server.Close)
	r.url = server.URL + "/console/"
	return r
}

func (r *relay) switchTo(d *daemon) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.admin = d.admin
}

// holdNext holds back the next request for a route of the console, until release is called.
func (r *relay) holdNext(route string) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	released := make(chan struct{})
	r.held["/console/api/"+route] = released
	return func() { close(released) }
}
