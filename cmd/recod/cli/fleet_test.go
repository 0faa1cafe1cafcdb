package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

func TestADaemonRestartsWithItsCache(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	rules := func(saveEvery string) {
		s.save("site.yaml", strings.NewReplacer("size: 4MiB", "size: 4MiB, save_every: "+saveEvery, "ttl: 50ms", "ttl: 1h").Replace(siteRules))
	}
	end := func(d *daemon, signal syscall.Signal) {
		s.must(d.process.Process.Signal(signal))
		<-d.exited
	}
	rules("1h")
	d := s.serve()
	d.awaitPage("a b c")
	s.load("hot", "item\nz\n") // so a page shows whether it is from the cache
	end(d, syscall.SIGTERM)
	s.expect("query home", "z")

	rules("1s")
	d = s.serve()
	if got := d.page("home?uid=7"); got != "a c" {
		t.Errorf("after a stop the page is %q", got)
	}
	file := filepath.Join(s.data, "local.cache")
	d.eventually("the history is saved", func() bool {
		saved, _ := os.ReadFile(file)
		return strings.Contains(string(saved), "\x01l\x01\x01b")
	})
	s.load("history", "key,item\n7,a\n")
	end(d, syscall.SIGKILL)
	d = s.serve()
	if got := d.page("home?uid=7"); got != "a c" {
		t.Errorf("after kill -9 the page is %q", got)
	}
	if _, _, text := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(text, `recod_local_cache_entries{source="video",store="local"} 3`) {
		t.Errorf("the metrics are:\n%s", text)
	}
	end(d, syscall.SIGTERM)

	s.must(os.Truncate(file, 40))
	d = s.serve()
	if d.page("home") != "z" || !strings.Contains(d.printed(), `level=WARN msg="a saved cache is ignored"`) {
		t.Errorf("with a damaged file, the daemon printed:\n%s", d.printed())
	}
}

const movingRules = `
params: {uid: text}
stores:
  cloud: {type: memcached, servers: %q, timeout: 1m}
  realtime: {type: redis, servers: %q, timeout: 1m}
  moving: {type: migration, old: cloud, new: realtime, zookeeper: %q, path: /recod/moving}
defaults: {tiers: [%s]}
sources:
  history: {type: list, key: "his_{params.uid}", build: history, on_error: degrade}
  hot: {type: list, key: hot}
events: {watch: {prepend: history}}
scenes:
  home: {timeout: 1m, recall: [hot], never: [history]}
`

func TestEveryWriterObeysAMigration(t *testing.T) {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	cloud, realtime, zooKeeper := testservers.For(t, testservers.Memcached), testservers.For(t, testservers.Redis), testservers.For(t, testservers.ZooKeeper)
	use := func(store string) {
		s.save("site.yaml", fmt.Sprintf(movingRules, cloud.Address, realtime.Address, zooKeeper.Address, store))
	}
	fails := func(line string, status int, want string) {
		t.Helper()
		if got, stdout, stderr := s.run("", strings.Fields(line)...); got != status || !strings.Contains(stdout+stderr, want) {
			t.Errorf("recod %s: status %d\n%s%s\nwant: %s", line, got, stdout, stderr, want)
		}
	}
	use("cloud")
	s.load("history", "key,item\n1,a\n2,a\n")
	fails("migrate moving advance copy", 2, "the usage is")
	fails("migrate moving forward", 2, "unknown action")
	fails("migrate cloud", 1, "moving")

	use("moving")
	d := s.serve("--node", "one")
	s.expect("migrate moving", "one, pid")
	s.expect("migrate moving advance", "phase 2 of 4 (write both, read old)")
	s.load("hot", "item\na\nb\nc\nd\n")
	s.expect("delete history 2", "deleted 1")
	if status, _, stderr := s.run("user,item,time\n3,c,2024-01-01\n", "build", "-"); status != 0 {
		t.Fatal(stderr)
	}
	if status, _, text := d.fetch("POST", d.public+"/v1/events/watch?uid=4&item=d", ""); status != http.StatusNoContent {
		t.Fatal(text)
	}
	fails("migrate moving advance", 1, "recod migrate moving copy")
	fails("migrate moving verify", 1, `1  missing from realtime  "his_1"`)
	s.expect("migrate moving copy", `1  copied  "his_1"`)
	s.expect("migrate moving verify", "clean")
	s.expect("migrate moving advance", "1 of 1 have acknowledged")
	s.expect("migrate moving advance", "name realtime in the tiers")

	cloud.Kill()
	use("realtime")
	d.awaitOutput("rules reloaded")
	for uid, want := range []string{"a b c d", "b c d", "a b c d", "a b d", "a b c"} {
		if got := d.page(fmt.Sprint("home?uid=", uid)); got != want {
			t.Errorf("user %d gets %q, want %q", uid, got, want)
		}
	}
}
