package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/recod/recod/internal/testservers"
)

func (b *tab) editDraft(before, after string) {
	b.t.Helper()
	b.awaitScript(fmt.Sprintf(`document.getElementById("text").value.includes(%q)`, before), "true")
	b.eval(fmt.Sprintf(`(e => { e.value = e.value.replace(%q, () => %q); e.dispatchEvent(new Event("input")) })(document.getElementById("text"))`, before, after))
}

func TestTheConsoleComparesADraft(t *testing.T) {
	t.Parallel()
	d := newSite(t).serve()
	b := openTab(t, d.admin+"/console/#draft/home?uid=7")
	b.awaitExactly("#draft-facts", "the same page")
	b.editDraft("merge: sum", "merge: sum\n    steps: [score: item.score * 2]")
	b.awaitExactly("#draft-facts", "the score of 2 items changed")
	b.await("#draft-page .change", "was 3")
	b.editDraft("steps: [score: item.score * 2]", "limit: 1")
	b.awaitExactly("#draft-facts", "shorter: 1 item, not 2 · 1 gone")
	b.await("#live-page [data-id=c]", "gone")
	b.expectToFit()
	if got := d.page("home?uid=7"); got != "a c" {
		t.Errorf("beside a draft the page is %q", got)
	}

	b.editDraft("[history,", "[histroy,")
	b.await("#lines [data-line='17'].invalid", `unknown name "histroy"`)
	b.await("#problems", `site.yaml:17:13 unknown name "histroy" (did you mean "history"?)`)
	b.awaitScript(`document.getElementById("get-patch").disabled`, "true")
	b.editDraft("[histroy,", "[history,")
	b.editDraft("recall: [hot]", "recall: [hot")
	b.await("#lines [data-line='14'].invalid", "not valid YAML: this bracket is not closed")
	b.editDraft("recall: [hot", "recall: [hot]")
	b.editDraft(`"his_{ukey}"`, `"his_{ukey}`)
	b.await("#lines [data-line='8'].invalid", "this quote is not closed")
	b.editDraft(`"his_{ukey}`, `"his_{ukey}"`)

	b.editDraft("scenes:", "experiments: {e: {by: ukey, arms: {a: 1, b: 0}}}\nscenes:\n  added: {recall: [{from: hot, when: experiments.e == 'b'}]}")
	b.await("#request", "e arm")
	b.choose("#scene", "added")
	b.choose(`[name="_arm.e"]`, "e:b")
	b.await("#draft-page b", "a|b|c")
	b.await("#live-page", "The live rules do not have this scene")
}

func TestAWatchIsNotShownAsTheDraftsEffect(t *testing.T) {
	t.Parallel()
	d := newFeedSite(t).serve()
	b := openTab(t, d.admin+"/console/#draft/top?uid=7")
	b.awaitExactly("#pair b", "Film 1|Film 2|Film 3|Film 1|Film 2|Film 3")
	d.fetch("POST", d.public+"/v1/events/watch?uid=7&item=v2", "")
	b.editDraft("scenes:", "scenes: # no change")
	b.awaitExactly("#pair b", "Film 1|Film 3|Film 4|Film 1|Film 3|Film 4")
	b.awaitExactly("#draft-facts", "the same page")
}

func TestADraftLosesNoEditAndFollowsTheDisk(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("patch"); err != nil {
		testservers.SkipMissing(t, "patch")
	}
	const other = secretStores + "steps:\n  few: [limit: 2]\n"
	s := newSite(t)
	s.save("stores.yaml", other)
	b := openTab(t, s.serve().admin+"/console/#draft/home")
	b.editDraft("merge: sum", "steps: [use: few]")
	b.click("#files button:nth-child(2)")
	b.editDraft("limit: 2", "limit: 1")
	b.await("#draft-facts", "shorter: 1 item")

	b.clicks("#reset", 2)
	b.await("#draft-facts", "shorter: 2 items")
	b.awaitExactly("#files button, #reset", "site.yaml •|stores.yaml|Undo reset")
	b.click("#reset")
	b.await("#draft-facts", "shorter: 1 item")

	const copyAll = `(e => { e.select(); return e.dispatchEvent(new ClipboardEvent("copy", {cancelable: true})) })(document.getElementById("text"))`
	b.awaitScript(copyAll, "false")
	b.await("#not-copied", "Use Get patch")

	b.click("#files button")
	const beforeCaret = `(e => e.value.slice(e.selectionStart - 4, e.selectionStart))(document.getElementById("text"))`
	b.eval(`(e => e.selectionStart = e.selectionEnd = e.value.indexOf("few]") + 4)(document.getElementById("text"))`)
	s.save("site.yaml", strings.Replace(siteRules, "skip: list}", "skip: list,\n  added: text}", 1))
	b.awaitScript(`document.getElementById("text").value.includes("added")`, "true")
	b.awaitScript(beforeCaret, "few]")
	b.click("#files button:nth-child(2)")
	b.eval(`Event.prototype.preventDefault = () => {}`) // as if the user agreed to leave
	b.do(chromedp.Reload())
	b.await("#draft-facts", "shorter: 1 item")
	b.click("#get-patch")
	b.await("#patch-command", "draft.patch")
	apply := exec.CommandContext(t.Context(), "sh", "-c", b.text("#patch-command"))
	apply.Dir = t.TempDir()
	s.must(os.WriteFile(filepath.Join(apply.Dir, "draft.patch"), []byte(b.eval(`document.getElementById("patch-text").value`)), 0o600))
	if output, err := apply.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	b.click("#close-patch")
	if saved, _ := os.ReadFile(filepath.Join(s.rules, "stores.yaml")); string(saved) != strings.Replace(other, "limit: 2", "limit: 1", 1) {
		t.Errorf("the patched file is:\n%s", saved)
	}
	b.awaitExactly("#files button, #conflict, #draft-facts", "site.yaml|stores.yaml|the same page")

	b.editDraft("limit: 1", "limit: 3")
	s.save("stores.yaml", other)
	b.await("#conflict", "The lines that you edited in stores.yaml have also changed on disk")
	b.click("#reset")
	b.awaitExactly("#conflict, #draft-facts", "the same page")
}
