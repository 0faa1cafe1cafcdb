package cli

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/internal/testservers"
)

const releaseRules = `
params: {id: text}
stores: {local: {size: 4MiB}}
defaults: {tiers: [{store: local, ttl: 1h}, embedded]}
sources:
  history: {type: list, key: "his_{params.id}", build: history}
  hot: {type: list, key: hot, build: {method: hot, half_life: forever}}
  similar: {type: list, key: "sim_{params.id}", build: cosine}
  same: {type: list, key: "sim_{params.id}"}
events: {watch: {prepend: history}}
scenes:
  home: {recall: [hot], never: [history], timeout: 1m}
  similar: {recall: [similar], timeout: 1m}
  same: {recall: [same], timeout: 1m}
`

// releaseSite has releaseRules, with edits that are pairs of an old and a new text.
func releaseSite(t *testing.T, edits ...string) *site {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", strings.NewReplacer(edits...).Replace(releaseRules))
	return s
}

// night returns a log whose hot list is "Na Nb", and in which x is similar to both. Only that log has the item onlyN.
func night(n int) string {
	return logOf(strings.ReplaceAll("ann #a 01, ann #b 02, bob #a 01, bob #b 02, cy #a 03, cy x 03, di only# 04, di #a 04", "#", fmt.Sprint(n)))
}

func (s *site) expectServed(n int) {
	s.t.Helper()
	s.expectList("similar", "x", fmt.Sprintf("%da", n))
	s.expectList("same", fmt.Sprint("only", n), fmt.Sprintf("%da", n))
	s.expectList("similar", fmt.Sprint("only", n-1), "")
	s.expectList("similar", fmt.Sprint("only", n+1), "")
}

func (d *daemon) awaitHome(wantStart string) {
	d.t.Helper()
	d.eventually("a page that starts with "+wantStart, func() bool { return strings.HasPrefix(d.page("home?id=eve"), wantStart) })
}

func TestABuildIsStagedComparedPromotedAndRolledBack(t *testing.T) {
	s := releaseSite(t)
	s.expectOn(night(1), "build -", 0, "build 1 is in force")
	s.expectFailure("builds rollback", 1, "nothing to return to")
	s.expectFailure("builds promote", 1, "no build is staged")
	d := s.serve()
	d.awaitHome("1a 1b")

	s.expectOn(night(2), "build - --stage", 0, "build 2 is staged")
	s.expectServed(1)
	requests := filepath.Join(t.TempDir(), "requests.txt")
	s.must(os.WriteFile(requests, []byte("home?id=eve\n"), 0o600))
	s.expect("diff --build staged --requests "+requests, "old build 1, new build 2\n\nhome: 1 of 1 page change")
	s.expectFailure("diff --build 2 --min-overlap 50% --requests "+requests, 1, "overlap by")
	s.expect("diff --build 1 --requests "+requests, "none of 1 page changes")
	s.expectFailure("diff --build 7 --requests "+requests, 1, "there is no build 7")

	s.expect("builds promote", "build 2 is in force")
	s.expectServed(2)
	d.awaitHome("2a 2b") // long before the cache's ttl
	d.expectPost("/v1/events/watch?id=eve&item=1a", "", 204, "")

	s.expect("builds rollback", "build 2 is rolled back, and build 1 is in force")
	s.expectServed(1)
	d.awaitHome("1b") // Her watch is kept.
	if _, _, metrics := d.fetch("GET", d.admin+"/metrics", ""); !strings.Contains(metrics, "\nrecod_build 1\n") {
		t.Error("the metric does not name build 1")
	}
	s.expect("builds", "2      rolled back")
	s.expect("builds --json", `"has":["hot","similar"],"served":["hot","similar"]}]`)
	s.expectFailure("builds remove 1", 1, "is served from build 1")
	s.expect("builds remove 2", "removed build 2")
	s.expectFailure("builds promote 2", 1, "there is no build 2")
	s.expectFailure("builds promote last", 2, "is not a build")
	s.expectOn(night(2), "build - history --stage", 2, "this build makes none")
	s.expectOn(night(2), "build - --stage --overwrite", 2, "cannot be staged")
	s.expectOn(night(2), "build - --keep 1", 2, "from 2 to 100")
}

func TestADaemonFollowsBuildsWhileItsRuleFilesAreBroken(t *testing.T) {
	s := releaseSite(t)
	s.build(night(1))
	d := s.serve()
	builder := &site{t: t, rules: t.TempDir(), data: s.data}
	builder.save("site.yaml", releaseRules)
	s.save("site.yaml", "scenes: [")
	d.awaitOutput("reload failed")
	builder.build(night(2))
	d.awaitHome("2a 2b")
}

func TestDataFromBeforeNumberedBuildsIsServedAndCanBeReturnedTo(t *testing.T) {
	s := releaseSite(t, ", build: cosine", "", ", build: {method: hot, half_life: forever}", "")
	s.load("similar", "key,item\nx,old\n") // A load writes the keys that builds used to write.
	s.save("site.yaml", releaseRules)
	s.expectList("similar", "x", "old")
	s.expect("builds", "there are no builds yet")
	s.build(night(1))
	s.expectServed(1)
	s.expect("builds rollback", "the data from before it is served")
	s.expectList("similar", "x", "old")
}

func TestWritesToABuiltSourceShowAtOnce(t *testing.T) {
	s := releaseSite(t)
	s.build(night(1))
	s.load("similar", "key,item\nx,chosen\n")
	s.expectList("similar", "x", "chosen")
	s.expect("delete similar x only1 none", "deleted 2 of 3 keys from embedded")
	s.expectList("similar", "x", "")
	s.expectList("similar", "only1", "")

	s.save("site.yaml", strings.Replace(releaseRules, ", build: cosine", "", 1))
	s.expectOn("", "check --connect", 0, "builds have made similar, but it has no build option")
}

func TestErasureReachesEveryBuild(t *testing.T) {
	s := releaseSite(t, "build: cosine", "build: personal_cosine")
	log := strings.ReplaceAll(night(1), "cy", "secret-user")
	s.build(log)
	s.build(log)
	s.build(log, "--stage")
	s.expect("get similar id=secret-user", "embedded (build 2): a list")
	s.expect("erase id=secret-user", "similar")
	s.expectNoTrace("secret-user")
	s.expect("builds rollback", "build 1 is in force")
	s.expect("get similar id=ann", "embedded (build 1): a list")
}

func TestErasureReachesTheBuildsOfASourceThatIsNoLongerBuilt(t *testing.T) {
	s := releaseSite(t, "build: cosine", "build: personal_cosine")
	s.build(strings.ReplaceAll(night(1), "cy", "secret-user"))
	s.save("site.yaml", strings.Replace(releaseRules, ", build: cosine", "", 1))
	s.expect("erase id=secret-user", "similar")
	s.expectNoTrace("secret-user")
}

func TestTheBuildsOfADroppedSourceCanBeRemoved(t *testing.T) {
	s := releaseSite(t)
	s.build(night(1))
	s.save("site.yaml", strings.ReplaceAll(releaseRules, "sim_", "alike_"))
	s.expectFailure("builds remove 1 --force", 1, "hot is served from build 1")
	s.build(night(2))
	s.expectFailure("builds remove 1", 1, "similar is served from build 1")
	s.expect("builds remove 1 --force", "removed build 1")
	s.expectServed(2)
}

func TestARollbackSaysThatACopyHasReplacedTheDataFromBefore(t *testing.T) {
	s := releaseSite(t, "{prepend: history}", "{prepend: history}, pin: {prepend: similar}")
	s.load("similar", "key,item\nx,old\n")
	s.build(night(1))
	s.expectOn("", "builds rollback", 0, "similar is not rolled back")
}

func TestABloomFilterCoversEveryBuild(t *testing.T) {
	s := releaseSite(t, "build: cosine", "build: cosine, bloom: known", "events:", "blooms: {known: {store: embedded, capacity: 1000, refresh: 1h}}\nevents:")
	s.build(night(1))
	s.build(night(2))
	s.expect("bloom rebuild known", "in use")
	s.expect("get similar id=only3", "bloom known: no")
	d := s.serve()
	s.build(night(3))
	d.eventually("a key that only the new build has", func() bool { return d.page("similar?id=only3") == "3a" })
	s.expect("builds promote 1", "in force")
	s.expectServed(1)
}

func TestOtherProgramsReadTheBuildInForce(t *testing.T) {
	redis := testservers.For(t, testservers.Redis)
	s := releaseSite(t, "{size: 4MiB}", fmt.Sprintf("{size: 4MiB}, shared: {type: redis, servers: %q, timeout: 1m}", redis.Address),
		"build: cosine", "build: cosine, tiers: [{store: shared, format: zset}]", `"sim_{params.id}"}`, `"sim_{params.id}", tiers: [{store: shared, format: zset}]}`)
	expect := func(want string, command ...any) {
		t.Helper()
		if got, err := redis.Ask(t.Context(), command...); err != nil || got != want {
			t.Errorf("%v gave %q and %v, want %q", command, got, err, want)
		}
	}
	s.build(night(1))
	s.build(night(2), "--stage")
	expect("[1a]", "ZRANGE", "sim_x", 0, -1)
	s.expect("builds promote", "in force")
	expect("[2a]", "ZRANGE", "sim_x", 0, -1)
	expect("[sim_only2]", "KEYS", "sim_only*")
	s.expect("builds rollback", "in force")
	expect("[1a]", "ZRANGE", "sim_x", 0, -1)
	expect("[sim_only1]", "KEYS", "sim_only*")
	expect("1", "EVAL", "return redis.call('DEL', redis.call('KEYS', 'recod:1:build.record:????????????????')[1])", 0) // as if the copy had been interrupted
	s.expectOn("", "builds", 0, "similar has not been copied to its own keys")
	s.expectServed(1)
}

func TestOldBuildsLeaveNoKeys(t *testing.T) {
	for name, start := range map[string]func(string) (*testservers.Process, error){"redis": testservers.Redis, "memcached": testservers.Memcached} {
		t.Run(name, func(t *testing.T) {
			server := testservers.For(t, start)
			s := releaseSite(t, "{size: 4MiB}", fmt.Sprintf("{size: 4MiB}, shared: {type: %s, servers: %q, timeout: 1m}", name, server.Address), "embedded", "shared")
			if name == "redis" { // Removing a build must not need the right to list keys.
				_, err := server.Ask(t.Context(), "ACL", "SETUSER", "default", "-scan")
				s.must(err)
			}
			var counts []int
			for range 6 {
				s.build(night(1))
				counts = append(counts, countKeys(t, name, server))
			}
			if counts[1] <= counts[0] || counts[2] <= counts[1] || counts[5] != counts[2] {
				t.Errorf("the store held %v keys", counts)
			}
			s.expect("builds rollback", "build 5 is in force")
			s.expect("builds rollback", "build 4 is in force")
			s.expectFailure("builds rollback", 1, "the oldest build")
			s.expectServed(1)
		})
	}
}

func TestANodeThatStartsWhileStorageIsDownDoesNotTakeBuiltListsForEmpty(t *testing.T) {
	redis := testservers.For(t, testservers.Redis)
	cache := testservers.For(t, testservers.Memcached)
	stores := fmt.Sprintf("{size: 4MiB}, shared: {type: redis, servers: %q}, cache: {type: memcached, servers: %q, timeout: 1m}", redis.Address, cache.Address)
	s := releaseSite(t, "{size: 4MiB}", stores, "embedded", "{store: cache, ttl: 1h}, shared", ", never: [history]", "")
	s.build(night(1))
	first := s.serve()
	first.awaitHome("1a")
	first.eventually("the fill", func() bool { return countKeys(t, "memcached", cache) > 4 }) // besides the histories' tombstones
	first.stop()
	redis.Stop()

	s.serve().awaitHome("1a") // from the shared cache, by the build that the node remembers
	s.data = t.TempDir()
	fresh := s.serve()
	fresh.expectInPage("home?id=eve", `"degraded":["hot"]`)
	s.must(redis.Restart())
	fresh.awaitHome("1a")
}

// countKeys returns how many keys a server of Redis or memcached has.
func countKeys(t *testing.T, kind string, server *testservers.Process) (count int) {
	t.Helper()
	var answer string
	var err error
	if kind == "redis" {
		answer, err = server.Ask(t.Context(), "DBSIZE")
	} else {
		answer, err = memcachedStat(t.Context(), server.Address, "curr_items")
	}
	if err == nil {
		_, err = fmt.Sscan(answer, &count)
	}
	if err != nil {
		t.Fatal(err)
	}
	return count
}

func memcachedStat(ctx context.Context, address, name string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "stats\r\nquit\r\n"); err != nil {
		return "", err
	}
	stats, err := io.ReadAll(conn)
	_, rest, _ := strings.Cut(string(stats), "STAT "+name+" ")
	return rest, err
}

func TestARollbackUndoesThePromotionOfAnEarlierBuild(t *testing.T) {
	s := releaseSite(t)
	s.build(night(1))
	s.build(night(2), "hot")
	s.expect("builds promote 1", "build 1 is in force")
	s.expect("get hot", "(build 1)")
	s.expect("builds rollback", "build 2 is in force")
	s.expect("get hot", "(build 2)")
	s.expectServed(1)
	s.expect("builds rollback", "build 1 is in force")
}

func TestAValueThatABuildHasReplacedDoesNotComeBack(t *testing.T) {
	s := releaseSite(t)
	s.build(night(1))
	s.load("similar", "key,item\nonly1,edited\nonly2,early\nchosen,kept\n")
	s.build(night(2))
	s.expectServed(2)
	s.build(night(3))
	s.expectServed(3)
	s.expectList("similar", "chosen", "kept")
}

func TestARollbackLeavesTheBuildOfOtherRulesAlone(t *testing.T) {
	s := releaseSite(t)
	s.build(night(1))
	other := &site{t: t, rules: t.TempDir(), data: s.data}
	other.save("site.yaml", strings.NewReplacer("key: hot", "key: top", "sim_", "alike_").Replace(releaseRules))
	other.build(night(2))
	s.expectFailure("builds rollback", 1, "roll it back with its own rules")
	other.expectOn("", "builds rollback", 0, "build 2 was the first of hot")
}

func TestANodeRestoresALostListOfBuilds(t *testing.T) {
	redis := testservers.For(t, testservers.Redis)
	s := releaseSite(t, "{size: 4MiB}", fmt.Sprintf("{size: 4MiB}, shared: {type: redis, servers: %q, timeout: 1m}", redis.Address), "embedded", "shared")
	remove := func(key string) {
		t.Helper()
		if count, err := redis.Ask(t.Context(), "DEL", strings.Trim(key, "[]")); count != "1" {
			t.Fatalf("deleting %s gave %q and %v", key, count, err)
		}
	}
	s.build(night(1))
	s.build(night(2))
	d := s.serve()
	remove("recod:1:build.manifest:all")
	d.awaitOutput("this node has restored it")
	d.stop()
	if strings.Contains(d.printed(), "serving another build") {
		t.Error("the node left its build")
	}
	remove("recod:1:build.manifest:all")
	if page := s.serve().page("home?id=eve"); !strings.HasPrefix(page, "2a 2b") {
		t.Errorf("after a restart, the page is %q", page)
	}
	s.expectServed(2)

	records, err := redis.Ask(t.Context(), "KEYS", "recod:1:build.record:*.1")
	s.must(err)
	remove(strings.Fields(records)[0])
	s.expectFailure("builds rollback", 1, "shared does not have what build 1 made")
}
