package plugins

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/host"
	"github.com/recod/recod/plugins/plugintest"
)

const (
	pythonPuppet = "python: plugin.py"
	sayPID       = "said = os.getpid()"
)

// pythonSite returns a site whose plugin.py is sdk/testdata/puppet.py, which runs the statements of before first.
func pythonSite(t *testing.T, before string) *site {
	s := newSite(t)
	plugintest.PythonSDK(t, s.dir)
	s.savePuppet(before)
	return s
}

func (s *site) savePuppet(before string) {
	script, err := os.ReadFile("sdk/testdata/puppet.py")
	must(s.t, err)
	s.save("plugin.py", append([]byte(before+"\n"), script...))
}

func (s *site) expectSaid(do, want string) {
	s.t.Helper()
	if got := s.said(do); got != want {
		s.t.Errorf("after %q it said %q, want %q", do, got, want)
	}
}

func (s *site) awaitFile(name string) {
	s.t.Helper()
	testservers.Eventually(s.t, name+" exists", func() bool {
		_, err := os.Stat(filepath.Join(s.dir, name))
		return err == nil
	})
}

func TestThePythonSDK(t *testing.T) {
	t.Setenv("SECRET", "1")
	const home = `steps: [plugin: {name: p, inputs: {do: params.do, v: 'item.id == "b" ? [] : [item.rank, 5]'}}], fields: {said: item.said}`
	s := pythonSite(t, "").open(pythonPuppet+", env: {KEY: 键}", home)
	pid := s.pid(sayPID)

	for do, want := range map[string]string{
		"batch.set_scores([1, 3, 2])":                               "b c a",
		"batch.set_scores(np.float32([[1], [2], [3]]))":             "c b a",
		"batch.set_scores(np.arange(6.0)[::-2].astype('>f8') * -1)": "c b a",
		"batch.keep(batch.ids != 'b')":                              "a c",
		"batch.keep(np.argsort(batch.scores)[:2])":                  "c b",
		"batch.keep([0]); batch.keep([])":                           "",
		"batch.set_scores([1, np.nan, 2]); batch.keep([0, 2])":      "a c",
	} {
		s.expect(do, want)
	}

	for expression, want := range map[string]string{
		"batch.now, batch.seed, len(batch)":                                             "2031-05-06T00:00:00.000 42 3",
		"batch.time('day'), batch.vector('axis')":                                       "2026-01-31T00:00:00.000 [3. 4.]",
		"batch.matrix('v', 2).tolist(),":                                                "[[1.0, 5.0], [0.0, 0.0], [3.0, 5.0]]",
		"np.shares_memory(batch.matrix('axis', 2), batch.vector('axis')),":              "True",
		"np.shares_memory(batch.scores, batch.scores), batch.scores.flags.aligned":      "True True",
		"0 < batch.time_left() <= 60,":                                                  "True",
		"os.environ['KEY'], 'SECRET' in os.environ, os.path.exists('rules.yaml')":       "键 False True",
		`recod.wire.read_texts(memoryview(recod.wire.write_texts(['a\udcff'])), 1)[0],`: "a\xff",
	} {
		s.expectSaid(fmt.Sprintf("said = ' '.join(map(str, (%s)))", expression), want)
	}

	must(t, syscall.Kill(pid, syscall.SIGINT))
	s.expectSaid("time.sleep(0.1); "+sayPID, fmt.Sprint(pid))
	must(t, s.Close())
	testservers.AwaitEnd(t, pid)
}

// startPythonPuppet returns a function that has the puppet run statements on three made-up items. That function returns
// the call's error as text.
func startPythonPuppet(t *testing.T) func(within host.Time, do string) string {
	p := start(t, filepath.Join(pythonSite(t, "").dir, "plugin.py"))
	guard := p.In("")
	return func(within host.Time, do string) string {
		call := host.Sample(p.Description, 3, p.MatchOptions(nil, nil))
		call.Values[0].Texts[0] = do
		return fmt.Sprint(guard.Call(t.Context(), within, call))
	}
}

func TestAPythonPluginsMistakesAreExplained(t *testing.T) {
	t.Parallel()
	tell := startPythonPuppet(t)
	for do, want := range map[string]string{
		"1 / 0":                                "ZeroDivisionError at plugin.py:25: division by zero",
		"sys.exit(3)":                          "SystemExit at plugin.py:25: 3",
		"raise recod.Error('no model')":        "the plugin reports: no model",
		"batch.numbers('x')":                   "no input or option 'x'; it has ['do', 'v', 'day', 'axis']",
		"batch.numbers('do')":                  "'do' is of type text, and not number",
		"batch.vector('v')":                    "'v' has a value for each item: call vectors('v')",
		"batch.matrix('v', 3)":                 "the vectors of 'v' must have 3 numbers, but row 0 has 8",
		"batch.scores[0] = 1":                  "read-only",
		"batch.scores = [1, 2, 3]":             "AttributeError",
		"batch.set_scores([1, 2])":             "the scores must have a value for each of the 3 items, but got 2",
		"batch.set_scores(np.ones((3, 2)))":    "the scores must be a 1-D array, but got the shape (3, 2)",
		"batch.set_scores(['1', '2', '3'])":    "the scores must be numbers, but got the dtype <U1",
		"batch.set_scores([1, None, 3])":       "the scores must be numbers, but got the dtype object",
		"batch.set_scores([1, np.nan, 3])":     `the column of scores has NaN at row 1, for the item "v10001"`,
		"batch.set_scores(np.ma.log([0,1,2]))": "the scores must have no masked values",
		"batch.keep([-1])":                     "the rows to keep must be from 0 to 2, but got -1",
		"batch.keep([2**32])":                  "but got 4294967296",
		"batch.keep([0.5])":                    "must be integers or booleans, but got the dtype float64",
		"batch.keep([True])":                   "the mask of rows to keep must have a value for each of the 3 items",
		"batch.keep([1, 1])":                   "it keeps row 1 twice",
		"batch.set_texts('said', 'abc')":       "the output 'said' must be a sequence of str, but got one str",
		"batch.set_texts('said', ['a', 1, 2])": "must be str, but got int at row 1",
		"batch.set_flags('f', [0.2, 0, 1])":    "the output 'f' must be booleans",
		"batch.set_times('t', [1, 2, 3])":      "the output 't' must be datetime64 values",
		"batch.set_vectors('w', [1, 2, 3])":    "each vector of the output 'w' must be a 1-D array",
		"batch.set_lists('l', [(['a'], [])])":  "row 0 of the output 'l' has 1 ids and 0 scores",
		"batch.set_numbers('f', [1, 2, 3])":    `the output "f" is not of type flag`,

		"batch.set_times('t', np.array(['2026', 'NaT', '2026'], 'M8[ns]'))": `the output "t" has NaN at row 1`,
	} {
		if got := tell(plenty, do); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", do, got, want)
		}
	}
}

func TestAnOverloadedPythonPluginRefusesCallsThatHaveWaitedLong(t *testing.T) {
	t.Parallel()
	tell := startPythonPuppet(t)
	defer meanwhile(func() { tell(plenty, "time.sleep(0.6)") })()
	testservers.Eventually(t, "a call is refused", func() bool {
		return strings.Contains(tell(host.Time{Allowed: time.Second}, ""), "it was busy for over half")
	})
}

func TestWhatAPythonPluginPrintsIsLogged(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, `print("1|24|M|a row of data"); print("loading 模型...", end="")`).open(pythonPuppet, asItsTold)
	s.expect("print('a batch came')", "a b c")
	for range 3 {
		s.expect("{}['genre']", "a b c | p")
	}
	s.expect("print('the last line', file=sys.stderr)", "a b c")
	for _, line := range []string{"1|24|M|a row of data", "loading 模型...", "a batch came", "line 25, in run", "the last line"} {
		s.awaitLog(line)
	}
	if s.logged("server.py") > 0 {
		t.Error("the traceback has the SDK's frames")
	}
	if n := s.logged("Traceback"); n != 1 {
		t.Errorf("the log has %d tracebacks of one exception", n)
	}
}

func TestAPythonPluginThatReturnsItsScoresIsTold(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, "import recod; recod.serve('', lambda batch: batch.scores)")
	s.open(pythonPuppet, justP).expect("", "a b c | p")
	s.expectLog("must return None, but returned ndarray: call batch.set_scores")
}

func TestAPythonPluginThatCannotStartSaysWhy(t *testing.T) {
	s := pythonSite(t, "")
	expectError := func(declaration string, wants ...string) {
		t.Helper()
		err := s.tryOpen(declaration, asItsTold)
		for _, want := range wants {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	for before, want := range map[string]string{
		"import torchh":      "ModuleNotFoundError: No module named 'torchh'",
		"def run(:":          "SyntaxError",
		"open('model.onnx')": "No such file or directory: 'model.onnx'",
		"raise SystemExit":   "it must call recod.serve",
	} {
		s.savePuppet(before)
		expectError(pythonPuppet+", processes: 2", want, "python3 must have the packages")
	}
	s.savePuppet("import time; time.sleep(600)")
	expectError(pythonPuppet+", start_timeout: 100ms", "within 100ms", "raise start_timeout")
	s.savePuppet("import os, recod; recod.serve(f'about: {os.getpid()}', print)")
	expectError(pythonPuppet+", processes: 2", "its processes gave different descriptions")
	expectError("python: other.py", "other.py: no such file")
	expectError(pythonPuppet+", interpreter: env/bin/python", "there is no Python at")
	expectError(pythonPuppet+", interpreter: python2.1", "there is no program (hidden) on the PATH")
	t.Setenv("PATH", s.dir)
	expectError(pythonPuppet, "no .venv beside the script, and no python3 on the PATH")
	must(t, os.Mkdir(filepath.Join(s.dir, ".venv"), 0o700))
	expectError(pythonPuppet, ".venv has no Python")
}

func TestAPythonPluginRunsInTheEnvironmentBesideIt(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, "import sys; sys.exit('in ' + sys.prefix)")
	for name, option := range map[string]string{".venv": "", "other": ", interpreter: other/bin/python"} {
		environment := filepath.Join(s.dir, name)
		plugintest.Run(t, nil, "python3", "-m", "venv", "--without-pip", environment)
		if err := s.tryOpen(pythonPuppet+option, asItsTold); err == nil || !strings.Contains(err.Error(), "in "+environment) {
			t.Errorf("with %s: %v", name, err)
		}
	}
}

func TestEditingAPythonPluginsFilesRestartsIt(t *testing.T) {
	t.Parallel()
	const before = "import features; features.model = open('model').read()"
	s := pythonSite(t, before)
	s.save("features.py", []byte("x = 1"))
	s.save("model", []byte("old"))
	s.open(pythonPuppet+", watch: [model]", asItsTold)
	errorsModule, err := os.ReadFile(filepath.Join(s.dir, "recod/errors.py"))
	must(t, err)
	defer meanwhile(func() { s.expect("time.sleep(0.01); batch.keep([1])", "b") })()

	for _, c := range []struct {
		edit func()
		want string
	}{
		{func() { s.save("features.py", []byte("x = 2")) }, "2 old False"},
		{func() { s.save("model", []byte("new")) }, "2 new False"},
		{func() { s.save("recod/errors.py", append(errorsModule, "edited = 1"...)) }, "2 new True"},
		{func() { s.savePuppet(before + "; features.x = 3") }, "3 new True"},
	} {
		c.edit()
		must(t, s.reload())
		s.expectSaid(`import features; said = f"{features.x} {features.model} {hasattr(recod.errors, 'edited')}"`, c.want)
	}

	pid := s.pid(sayPID)
	must(t, s.Reload(t.Context()))
	s.save("features.py", []byte("x ="))
	if s.reload() == nil || s.pid(sayPID) != pid {
		t.Error("the process that works was replaced")
	}
}

func TestAPinCoversAPythonScriptAndItsModulesWhereverTheyAre(t *testing.T) {
	t.Parallel()
	project := func() *site {
		s := pythonSite(t, "import features")
		s.save("features.py", []byte("x = 1"))
		return s
	}
	refusal := project().tryOpen(pythonPuppet+", sha256: "+strings.Repeat("ab", 32), asItsTold)
	_, rest, _ := strings.Cut(fmt.Sprint(refusal), "plugin.py and its modules is ")
	pin, _, _ := strings.Cut(rest, ",")
	s := project().open(pythonPuppet+", sha256: "+pin, asItsTold)
	pid := s.pid(sayPID)

	for _, c := range []struct{ edit, undo func() }{
		{func() { s.savePuppet("") }, func() { s.savePuppet("import features") }},
		{func() { s.save("features.py", []byte("x = 2")) }, func() { s.save("features.py", []byte("x = 1")) }},
		{func() { s.save("recod/new.py", nil) }, func() { must(t, os.Remove(filepath.Join(s.dir, "recod/new.py"))) }},
	} {
		c.edit()
		if err := s.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), "not the one that the rules pin") {
			t.Errorf("got %v", err)
		}
		c.undo()
		must(t, s.Reload(t.Context()))
	}

	s.save("features.py", []byte("x = 2"))
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	s.awaitLog("its code no longer has the SHA-256")
	s.save("features.py", []byte("x = 1"))
	s.await("batch.keep([1])", "b")
}

// A daemon that is told to stop must not wait for start_timeout, because it could be killed before it has saved its counters.
func TestAReloadThatIsCanceledEndsTheProcessThatIsStarting(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, "").open(pythonPuppet+", start_timeout: 5m", asItsTold)
	s.savePuppet("import time; open('starting', 'w'); time.sleep(600)")
	ctx, cancel := context.WithCancel(t.Context())
	reloaded := make(chan error, 1)
	go func() { reloaded <- s.Reload(ctx) }()
	s.awaitFile("starting")
	cancel()
	testservers.Eventually(t, "the reload has ended", func() bool { return len(reloaded) > 0 })
	if err := <-reloaded; err == nil || !strings.Contains(err.Error(), "it did not start: context canceled") {
		t.Errorf("got %v", err)
	}
	s.expect("batch.keep([1])", "b")
}

func TestASlowPythonCallPassesHealthChecksAndLeavesOtherProcessesFree(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, "").open(pythonPuppet+", processes: 2", asItsTold)
	slow := make(chan string)
	go func() {
		// A health check that waited behind this call would fail after 4 seconds.
		slow <- s.ask("open('started', 'w'); time.sleep(5)\nwhile not os.path.exists('finish'): time.sleep(0.01)")
	}()
	s.awaitFile("started")
	for range 5 {
		s.expect("batch.keep([1])", "b")
	}
	s.save("finish", nil)
	if got := <-slow; got != "a b c" {
		t.Errorf("the slow call gave %q", got)
	}

	first, second := s.pid(sayPID), s.pid(sayPID)
	if first == second {
		t.Error("idle processes do not take turns")
	}
	s.save("plugin.py", nil) // so that the process cannot be restarted
	must(t, syscall.Kill(first, syscall.SIGKILL))
	s.awaitLog("signal: killed")
	for range 4 {
		s.expectSaid(sayPID, fmt.Sprint(second))
	}
}

func TestAPythonPluginWithThreadsRunsCallsAtOnce(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, "import recod, threading; both = threading.Barrier(2); recod.serve('', lambda _: print(both.wait()), threads=2)")
	s.open(pythonPuppet, justP)
	var calls sync.WaitGroup
	for range 2 {
		calls.Go(func() { s.expect("", "a b c") })
	}
	calls.Wait()
}

func TestAFrozenPythonCallIsLoggedAndItsProcessReplaced(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, "").open(pythonPuppet+", timeout: 1s", asItsTold)
	pid := s.pid(sayPID)
	s.expect("def stuck():\n  while True: time.sleep(1)\nstuck()", "a b c | p")
	s.awaitLog("it last printed: a call has frozen")
	s.expectLog("in stuck")
	if s.pid(sayPID) == pid {
		t.Error("the process was not replaced")
	}
}

func TestAFailedHealthCheckQuotesTheLastLineOfTheProcess(t *testing.T) {
	t.Parallel()
	s := pythonSite(t, "").open(pythonPuppet, asItsTold)
	pid := s.pid("print('the GPU is gone', file=sys.stderr); " + sayPID)
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	s.awaitLog("it failed a health check")
	s.expectLog("it last printed: the GPU is gone")
}

// Linux kills the plugin of a recod that dies. On other systems, the end of its input is all that the plugin sees.
func TestAPythonPluginExitsWhenItsInputEndsAndExplainsItselfIfRunByHand(t *testing.T) {
	t.Parallel()
	script := filepath.Join(pythonSite(t, "").dir, "plugin.py")
	output, _ := exec.CommandContext(t.Context(), "python3", script).CombinedOutput()
	if !strings.Contains(string(output), "try: recod plugin inspect") {
		t.Errorf("by hand it printed %s", output)
	}

	plugin := exec.CommandContext(t.Context(), "python3", script)
	plugin.Env = append(os.Environ(), "RECOD_PLUGIN=1", "PLUGIN_UNIX_SOCKET_DIR="+shared)
	input, err := plugin.StdinPipe()
	must(t, err)
	printed, err := plugin.StdoutPipe()
	must(t, err)
	must(t, plugin.Start())
	_, err = printed.Read(make([]byte, 1)) // of the handshake
	must(t, err)
	must(t, input.Close())
	testservers.AwaitEnd(t, plugin.Process.Pid)
	_ = plugin.Wait()
}

func TestTheONNXExampleGivesTheScoresOfONNXRuntime(t *testing.T) {
	t.Parallel()
	dir := plugintest.ONNXExample(t, "..")
	p := start(t, filepath.Join(dir, "plugin.py"))
	call := host.Sample(p.Description, 400, nil)
	must(t, p.In("").Call(t.Context(), plenty, call))

	features := make([][]float64, len(call.Rows))
	for row := range features {
		for _, input := range call.Values {
			features[row] = append(features[row], input.Nums[row])
		}
	}
	question, err := json.Marshal(features)
	must(t, err)
	reference := exec.CommandContext(t.Context(), "python3", "-c", `
import json, sys, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
print([session.run(None, {"features": [row]})[0].item() for row in json.load(sys.stdin)])`, filepath.Join(dir, "model.onnx"))
	reference.Stdin = bytes.NewReader(question)
	answer, err := reference.Output()
	must(t, err)
	var want []float64
	must(t, json.Unmarshal(answer, &want))
	for row, got := range call.Reply.Scores {
		if math.Abs(got-want[row]) > 1e-6 {
			t.Errorf("row %d has the score %v, want %v", row, got, want[row])
		}
	}
	if len(call.Reply.Scores) != len(want) || want[0] == want[1] {
		t.Errorf("%d scores were compared with %v", len(call.Reply.Scores), want)
	}
}
