package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/plugintest"
	"github.com/recod/recod/plugins/scaffold"
)

func TestANewProjectBuildsAndPassesItsTest(t *testing.T) {
	for _, lang := range scaffold.Languages() {
		t.Run(lang, func(t *testing.T) {
			plugintest.Need(t, lang)
			s := &site{t: t, rules: filepath.Join(t.TempDir(), "2nd try's 排序"), data: t.TempDir()}
			if status, _, stderr := s.run("", "plugin", "new", s.rules, "--lang", lang); status != 0 {
				t.Fatal(stderr)
			}
			s.load("hot", "item\na\n") // which needs no plugin
			if status, _, stderr := s.run("", "test"); status != 1 || !strings.Contains(stderr, "run make") {
				t.Errorf("before make: %s", stderr)
			}
			plugintest.Run(t, nil, "make", "-C", s.rules)
			s.expect("test", "1 passed, 0 failed")
			built, _ := filepath.Glob(filepath.Join(s.rules, "plugin_2nd_try_s.*"))
			if lang == "python" {
				built = []string{filepath.Join(s.rules, "plugin.py")}
			}
			if _, stdout, stderr := s.run("", "plugin", "inspect", built[0]); !strings.Contains(stdout, "it kept 400, gave new scores") {
				t.Error(stdout, stderr)
			}
		})
	}
}

func TestANewGoProjectPinsWhatRecodIsTestedWith(t *testing.T) {
	pins := regexp.MustCompile(`(\S+)@(v\S+)`).FindAllStringSubmatch(readDoc(t, "plugins/scaffold/templates/go/Makefile.tmpl"), -1)
	for _, pin := range pins {
		if !strings.Contains(readDoc(t, "go.mod"), pin[1]+" "+pin[2]) {
			t.Errorf("go.mod does not have %s", pin[0])
		}
	}
	if len(pins) == 0 {
		t.Error("it pins nothing")
	}
}

func TestPluginCommands(t *testing.T) {
	s := newSite(t)
	t.Chdir(s.rules)
	s.save("p.wasm", string(plugintest.Guest{Reply: plugintest.Keeps(2, 0), Description: `
about: "Does\e[2J things."
inputs: {tags: {type: list, once: true, doc: some words}}
options: {days: number, axis: {type: vector, default: [1, 2]}}
outputs: {label: text}`}.Bytes()))
	s.must(os.WriteFile("program.py", []byte("#!/bin/sh\necho run by its first line >&2"), 0o700))
	for line, c := range map[string]struct {
		status int
		want   string
	}{
		"inspect p.wasm --with days=3 --with axis=3,4": {0, `"Does\x1b[2J things."

input   tags   list, once  required       some words
option  days   number      required
option  axis   vector      default [1,2]
output  label  text        default ""

of 400 made-up items (7.4 kB) it kept 2 in a new order
`},
		"inspect p.wasm":                                                           {1, "add --with days=VALUE"},
		"inspect p.wasm --with days=soon":                                          {2, `"soon" is not a number`},
		"inspect p.wasm --with days=1 --with ax=1":                                 {2, `no option "ax"`},
		"inspect p.wasm --with days=1 --items 2":                                   {1, "keeps row 2, but the batch has rows 0 to 1"},
		"inspect p.wasm --items 0":                                                 {2, "--items must be from 1"},
		"inspect p.wasm --memory 64KiB":                                            {1, "needs 128 KiB of memory"},
		"inspect p.wasm --env A=b":                                                 {2, "no environment"},
		"inspect p.wasm --with days=1 --input tag=a":                               {2, `no input "tag"`},
		"inspect p.wasm --with days=1 --input tags=a," + strings.Repeat("b", 1000): {0, "(8.4 kB)"},
		"inspect p.py x":                                                           {2, "a Python plugin has no arguments"},
		"inspect program.py":                                                       {1, "it last printed: run by its first line"},
		"inspect .":                                                                {1, "is a directory"},
		"inspect q.wasm":                                                           {1, "no such file"},
		"inspect site.yaml":                                                        {1, "permission denied"},
		"new .":                                                                    {1, "is not empty, and nothing was written"},
		"new site.yaml":                                                            {1, "not a directory"},
		"new x --lang rs":                                                          {2, "unknown language"},
		"":                                                                         {2, "new or inspect"},
	} {
		if status, stdout, stderr := s.run("", strings.Fields("plugin "+line)...); status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("recod plugin %s: status %d\n%s%s", line, status, stdout, stderr)
		}
	}
}

func TestRuleTestsAndWarningsAboutPlugins(t *testing.T) {
	s := newSite(t)
	s.save("p.wasm", string(plugintest.Guest{Description: "inputs: {x: number}\noptions: {a: text, b: list, c: text, d: text}", Reply: plugintest.Keeps(1)}.Bytes()))
	s.save("plugins.yaml", `
plugins: {p: {wasm: p.wasm}}
scenes:
  s:
    recall: [params.skip]
    steps: [plugin: {name: p, inputs: {x: 1 / (item.rank - 3)}, with: {a: params.uid, b: history, c: "history", d: hot stuff}}]
    fields: {n: 1 / 3, l: item.sources, f: true, t: now(), none: params.uid}
tests:
  right: {scene: s, now: 2026-01-31, params: {skip: [x, y]}, expect: {fields: {y: {n: 0.333333, l: [skip], f: yes, t: 2026-01-31, none: }}}}
  dropped: {scene: s, params: {skip: [x, y, z]}, expect: {ids: [y]}}
  listed: {scene: s, params: {skip: [x, y]}, failing: [p], expect: {ids: [x, y]}}
  expected: {scene: s, params: {skip: [x]}, expect: {degraded: [p]}}
  unexpected: {scene: s, params: {skip: [x]}, expect: {ids: [x]}}
  wrong: {scene: s, params: {skip: [x, y]}, expect: {fields: {y: {n: 0.33}, x: {n: 1}}}}
`)
	_, stdout, _ := s.run("", "test")
	for _, want := range []string{
		"4 passed, 2 failed", "the step p failed; if it should", "it keeps row 1, but",
		`the n of "y" should be "0.33", and is 0.3333`, `"x" should be on the page with its n`,
	} {
		if !strings.Contains(stdout, want) {
			t.Errorf("%q is not in:\n%s", want, stdout)
		}
	}
	if _, _, stderr := s.run("", "check"); strings.Count(stderr, "looks like an expression") != 2 {
		t.Error(stderr)
	}
}

func TestTheDaemonFollowsAPluginAndLeavesNoProcess(t *testing.T) {
	s := newSite(t)
	s.save("p.wasm", string(plugintest.Guest{Reply: plugintest.Keeps(2, 1)}.Bytes()))
	s.save("plugins.yaml", fmt.Sprintf(`
plugins: {p: {wasm: p.wasm}, puppet: {command: [%q]}}
scenes:
  plugged: {timeout: 1m, recall: [hot], steps: [plugin: p]}
  pid: {timeout: 1m, recall: [hot], steps: [plugin: {name: puppet, inputs: {do: '"pid"'}}], fields: {pid: item.said}}
`, plugintest.Program(t, "plugins/plugintest/puppet")))
	d := s.serve()
	if got := d.page("plugged"); got != "c b" {
		t.Errorf("the page is %q", got)
	}
	s.save("p.wasm", string(plugintest.Guest{Reply: plugintest.Keeps(0)}.Bytes()))
	d.eventually("the new plugin", func() bool { return d.page("plugged") == "a" })

	_, _, page := d.fetch("GET", d.public+"/v1/recommend/pid", "")
	pid, err := strconv.Atoi(regexp.MustCompile(`"pid":"([^"]*)"`).FindStringSubmatch(page)[1])
	s.must(err)
	s.must(d.process.Process.Kill())
	testservers.AwaitEnd(t, pid)
}

func TestTheONNXExample(t *testing.T) {
	s := &site{t: t, rules: plugintest.ONNXExample(t, root), data: t.TempDir()}
	s.expect("test", "1 passed, 0 failed")
}

func TestTheONNXExampleTakesItsSDKFromTheInstalledRecod(t *testing.T) {
	plugintest.Need(t, "python")
	r := newReader(t)
	r.write("Makefile", readDoc(t, "examples/plugins/onnx/Makefile"))
	r.run("mkdir broken; ln -s /usr/bin/false broken/recod; PATH=$PWD/broken:$PATH make recod/__init__.py", true)
	r.run(`test ! -e recod; make recod/__init__.py; diff -r -x __pycache__ recod "$RECOD/plugins/sdk/python/recod"`, false)
}

func TestTheExamplePlugins(t *testing.T) {
	plugintest.Need(t, "rust", "c", "assemblyscript")
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("rules.yaml", readDoc(t, "examples/plugins/rules.yaml"))
	plugintest.Run(t, nil, "make", "-C", filepath.Join(root, "examples/plugins"), "BUILD="+filepath.Join(s.rules, "build"))

	// This model likes short ids, and has no answer for one user.
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var question struct{ Instances []struct{ User, Item string } }
		_ = json.NewDecoder(r.Body).Decode(&question)
		var predictions []int
		for _, x := range question.Instances {
			if x.User == "ann" {
				predictions = append(predictions, 10-len(x.Item))
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"predictions": predictions})
	}))
	defer model.Close()
	t.Setenv("MODEL_URL", model.URL)
	s.save("more.yaml", `
tests:
  the model orders the page:
    scene: home
    params: {uid: 7, model: true}
    data: {user: {7: ann}, personal: {ann: [ccc, a, bb]}, video: &videos {a: {quality: 1}, bb: {quality: 1}, ccc: {quality: 1}}}
    expect: {ids: [a, bb, ccc], degraded: []}
  a wrong answer leaves the order:
    scene: home
    params: {uid: 7, model: true}
    data: {user: {7: bob}, personal: {bob: [ccc, a, bb]}, video: *videos}
    expect: {ids: [ccc, a, bb], degraded: [model]}
`)
	s.expect("test", "7 passed, 0 failed")
	if _, err := os.Stat(filepath.Join(s.data, "wasm-cache")); err != nil {
		t.Error(err)
	}
}
