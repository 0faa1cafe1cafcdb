package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/recod/recod/engine/erase"
	"github.com/recod/recod/internal/testservers"
)

const erasureRules = `
params: {uid: text, region: text}
stores: {local: {size: 4MiB, save_every: 1h}}
defaults: {tiers: [{store: local, ttl: 1d}, embedded]}
sources:
  history: {type: list, key: "his_{params.uid}"}
  personal: {type: list, key: "cf_{params.uid}", build: personal_cosine}
  shown: {type: list, key: "shown_{params.uid}", half_life: 7d, expires: 30d}
  seen: {type: record, key: "seen_{params.uid}:{item.id}", fields: {times: {type: number, half_life: 7d}}, absent_ttl: 1d}
  hot: {type: list, key: hot}
events:
  watch: [prepend: history, add: shown, add: seen.times]
journal: {keep: 90d}
scenes:
  home: {timeout: 1m, recall: [history, personal, shown, hot], fields: {times: seen.times}}
`

// filesWith returns the names of the files in the data directory that have a text in their bytes.
func (s *site) filesWith(text string) (names []string) {
	s.t.Helper()
	s.must(filepath.WalkDir(s.data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if os.IsNotExist(err) { // A running daemon has renamed it.
			return nil
		}
		if bytes.Contains(content, []byte(text)) {
			names = append(names, entry.Name())
		}
		return err
	}))
	return names
}

func (s *site) expectNoTrace(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if names := s.filesWith(text); names != nil {
			s.t.Errorf("%s is still in %v", text, names)
		}
	}
}

// userID spreads the users over the whole index, so that its pages split.
func userID(i int) string { return fmt.Sprintf("user-%08x", uint32(i)*2654435761) }

// newCrowdedSite has 3,000 users whose histories have been replaced twice. Each history has an id of its own.
func newCrowdedSite(t *testing.T) *site {
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", erasureRules)
	s.load("hot", "item\na\nb\n")
	for round := range 3 {
		var file strings.Builder
		for i := range 1000 * (round + 1) {
			fmt.Fprintf(&file, "%s,secret-%d-%s\n", userID(i), i, strings.Repeat("x", 10+round*(i%200)))
		}
		s.load("history", "key,item\n"+file.String())
	}
	var log strings.Builder
	for i := range 300 {
		fmt.Fprintf(&log, "%s,v%d,%d\n", userID(i/3), i%7, 1700000000+i)
	}
	s.expectOn("user,item,time\n"+log.String(), "build - personal", 0, "personal")
	return s
}

func TestErasureLeavesNoTraceInTheDataDirectory(t *testing.T) {
	t.Parallel()
	var ids, secrets, args []string
	for i := 0; i < 3000; i += 60 {
		ids = append(ids, userID(i))
		secrets = append(secrets, fmt.Sprintf("secret-%d-", i))
		args = append(args, "uid="+userID(i))
	}
	byCommand := func(s *site, _ *daemon) {
		s.expect("erase "+strings.Join(args, " "), "removed 50 keys of history from embedded")
	}
	for name, erase := range map[string]func(*site, *daemon){
		"over HTTP": func(s *site, d *daemon) {
			status, _, text := d.fetch("POST", d.admin+"/v1/erase", `{"uid": ["`+strings.Join(ids, `", "`)+`"]}`)
			if status != http.StatusOK || !strings.Contains(text, `{"source":"history","store":"embedded","keys":50}`) {
				s.t.Errorf("%d %s", status, text)
			}
		},
		"beside daemons": byCommand,
		"after a crash":  byCommand,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newCrowdedSite(t)
			visit := func(d *daemon) {
				for _, id := range append(ids[:3:3], userID(1)) {
					d.page("home?uid=" + id)
					d.sendEvent("watch", fmt.Sprintf(`{"uid": %q, "item": "a"}`, id))
				}
			}
			earlier := s.serve()
			visit(earlier)
			earlier.page("home?uid=" + ids[0])
			earlier.stop()
			if names := fmt.Sprint(s.filesWith(ids[0])); !strings.Contains(names, "local.cache") || !strings.Contains(names, ".jsonl") {
				t.Fatalf("the user is only in %s", names)
			}

			nodes := []*daemon{s.serve("--served-log", filepath.Join(s.data, "served.log")), s.serve()}
			for _, d := range nodes {
				visit(d) // The erasure follows at once, so these counts are not yet written.
				if name == "after a crash" {
					s.must(d.process.Process.Kill())
					<-d.exited
				}
			}
			erase(s, nodes[0])
			s.expectNoTrace(ids...)
			if name != "after a crash" {
				for _, d := range nodes {
					d.sendEvent("watch", fmt.Sprintf(`{"uid": %q, "item": "b"}`, userID(2)))
					d.expectInPage("home?uid="+userID(1), "secret-1-")
					d.stop()
				}
			}
			s.expectNoTrace(append(secrets, ids...)...)
			if names := fmt.Sprint(s.filesWith(userID(1))); !strings.Contains(names, "local.cache") || !strings.Contains(names, ".jsonl") {
				t.Errorf("another user is now only in %s", names)
			}
			s.expect("get seen item=a uid="+userID(1), "embedded: a record")
			s.expect("get personal uid="+userID(1), "embedded (build 1): a list")
			s.expect("get history uid="+userID(2999), "secret-2999-")
		})
	}
}

func TestErasureKeepsWhatOthersShare(t *testing.T) {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", `
params:
  uid: {type: text, required: true}
  region: {type: text, default: us}
  passport: {type: text, personal: true}
  member_id: {type: number, default: 0}
stores: {local: {size: 4MiB}}
sources:
  account: {type: text, key: "uk_{params.passport}"}
  ukey: {value: account ?? params.uid}
  history: {type: list, key: "his_{ukey}"}
  lowered: {type: list, key: "low_{lower(params.uid)}"}
  regional: {type: list, key: "reg_{params.region}_{params.uid}"}
  resume: {type: list, key: "pos_{params.uid}_{item.id}"}
  profile: {type: record, key: "p_{params.uid}", fields: {city: text}}
  nearby: {type: list, key: "near_{profile.city}"}
  similar: {type: list, each: history, key: "sim_{each.id}"}
  bucket: {type: list, key: "bucket_{int(params.member_id) % 10}"}
  initial: {type: list, key: "initial_{params.uid[0:1]}"}
  hot: {type: list, key: "hot_{params.region}"}
  takedown: {type: list, key: takedown}
  fans: {type: list, key: "fans_{item.id}"}
  inbox: {type: list, key: "inbox_{item.id}"}
events:
  like: [{prepend: fans, id: params.uid}, {prepend: inbox, key: params.uid}]
scenes: {home: {recall: [hot]}}`)
	stored := map[string]string{
		"history": "7 8 7_x 9", "lowered": "7 ann", "regional": "us_7 eu_7 us_8 us_x_7 us_17", "resume": "7_a 7_b 7_x_a 8_a 77_a", "nearby": "7 oslo",
		"similar": "7 a", "bucket": "7", "initial": "7", "hot": "us 7", "fans": "7", "inbox": "7 8",
	}
	for source, keys := range stored {
		for key := range strings.FieldsSeq(keys) {
			s.load(source, "key,item\n"+key+",7\n")
		}
	}
	s.load("takedown", "item\na\n")
	s.load("account", "key,value\nann,9\n")
	s.load("profile", "key,city\n7,oslo\n")

	s.expectFailure("erase region=us", 1, "nothing was erased: region is not known to identify one user, so its keys may be shared: give uid or passport or member_id")
	s.expectFailure("erase uid=", 1, "it is empty")
	s.expectFailure("erase uid=7 regoin=us", 1, `did you mean "region"`)
	s.expectFailure("erase member_id=0", 1, "is the default of member_id")
	s.expectFailure("erase 7", 2, "name=value")
	s.expect("erase member_id=7", `bucket: the KEY "7" was kept`)
	s.save("bare.yaml", `sources: {bare: {type: list, key: "{params.uid}"}}`)
	s.expect("erase uid=takedown", `the key "takedown" was kept, since it may belong to takedown`)
	s.expect("erase uid=sim_a uid=his_8 uid=7,8", "removed no stored key")
	s.must(os.Remove(filepath.Join(s.rules, "bare.yaml")))
	s.expect("erase passport=ann", `history: the KEY "9" was kept`)
	s.expect("erase uid=ANN", "removed 1 key of lowered")
	_, report, _ := s.run("", "erase", "uid=7", "region=eu")
	for _, want := range []string{
		"removed 1 key of regional", "removed 2 keys of resume", `nearby: the KEY "oslo" was kept`, `resume: the KEY "7_x_a" was kept`,
		"that have another region were kept", "fans: the event like puts uid inside its lists",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
	s.expect("get regional key=us_7", "a list")
	s.expect("erase uid=7", `regional: the KEY "us_x_7" was kept`)

	erased := map[string]string{"history": " 7 ", "lowered": " 7 ann ", "regional": " us_7 eu_7 ", "resume": " 7_a 7_b ", "inbox": " 7 "}
	for source, keys := range stored {
		for key := range strings.FieldsSeq(keys) {
			s.expect("get "+source+" key="+key, map[bool]string{true: "embedded: absent", false: "embedded: a list"}[strings.Contains(erased[source], " "+key+" ")])
		}
	}
	s.expect("get takedown key=takedown", "a list")
	s.expect("get account key=ann", "absent")
	s.expect("get profile key=7", "absent")
}

func TestErasureReportsTheKeysThatItCannotBeSureOf(t *testing.T) {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", `
params:
  uid: text
  genre: text
  slot: {type: text, default: b}
  site: {type: text, default: main}
  sid: {type: text, personal: true}
  tab: text
sources:
  history: {type: list, key: "his_{params.uid}"}
  by_genre: {type: list, key: "his_{params.uid}_{params.genre}"}
  resume: {type: list, key: "pos_{params.uid}_{params.slot}"}
  resume_too: {type: list, key: "pos_{params.uid}_{item.id}"}
  colons: {type: list, key: "col_{params.uid}::{item.id}"}
  joined: {type: list, key: "j_{params.site + ':' + params.uid}"}
  who: {value: "params.site + ':' + params.uid"}
  computed: {type: list, key: "c_{who}"}
  session: {type: list, key: "ses_{params.sid}"}
  opened: {type: list, key: "tab_{params.tab}"}
events: {open: {prepend: opened}}
journal: {keep: 1d}`)
	s.load("history", "key,item\nann,a\nann_lee,a\n")
	s.load("resume", "key,item\n7_a_b,a\nann_c,a\n")
	s.load("colons", "key,item\nann:::b,a\n")
	s.load("joined", "key,item\nmain:ann,a\nkids:ann,a\n")

	_, report, _ := s.run("", "erase", "uid=ann")
	for _, want := range []string{
		"removed 1 key of history", "removed 1 key of resume", "removed 1 key of joined",
		`by_genre: the KEY "ann_lee" was kept, since it may belong to history`, `colons: the KEY "ann:::b" was kept`,
		"joined: one placeholder has both uid and site", "computed: one placeholder has both uid and site",
		"session: its keys depend on sid", "opened: its keys depend on tab", "other users' lines in the journal",
	} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q:\n%s", want, report)
		}
	}
	s.expect("get history key=ann_lee", "a list")
	s.expect("erase uid=ann site=kids", "removed 1 key of joined")
	s.expect("erase uid=7_a", `resume: the KEY "7_a_b" was kept`)
	s.expect("get resume key=7_a_b", "a list")
	s.expect("erase uid=7_a slot=b", "removed 1 key of resume")
}

func TestErasureKeepsALookupUntilTheCachesHaveForgotten(t *testing.T) {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", `
params: {uid: text}
sources:
  account: {type: text, key: "account_{params.uid}", personal: true}
  history: {type: list, key: "his_{account}"}`)
	s.load("account", "key,value\n7,account-seven\n")
	s.load("history", "key,item\naccount-seven,a\n")
	inbox := erase.Inbox{DataDir: s.data}
	s.must(inbox.Open())
	go inbox.Serve(t.Context(), func(erase.Notice) error { return errors.New("the cache is stuck") })
	s.expectFailure("erase uid=7", 1, "the cache is stuck")
	inbox.Close()
	s.expect("get account key=7", "account-seven")
	s.expect("erase uid=7", "removed 1 key of account")
	s.expectNoTrace("account-seven")
}

func TestErasureCountsTheServedLogApart(t *testing.T) {
	t.Parallel()
	s := newCachedSite(t)
	s.serve("--served-log", filepath.Join(s.data, "served.log")).page("home?uid=7")
	s.expect("erase uid=7", "removed 0 lines from the journal\nremoved 1 line from the served log")
}

func TestErasureScansRedisOnceForManyUsers(t *testing.T) {
	t.Parallel()
	warehouse := testservers.For(t, testservers.Redis)
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", fmt.Sprintf(`
params: {uid: text}
stores: {warehouse: {type: redis, servers: %q, timeout: 1m}}
sources: {resume: {type: list, key: "pos_{params.uid}:{item.id}", tiers: [warehouse]}}`, warehouse.Address))
	s.load("resume", "key,item\nu1:a,a\nu2:a,a\nu3:a,a\nu4:a,a\n")
	_, err := warehouse.Ask(t.Context(), "config", "resetstat")
	s.must(err)
	s.expect("erase uid=u1 uid=u2 uid=u3", "removed 3 keys of resume")
	if stats, err := warehouse.Ask(t.Context(), "info", "commandstats"); err != nil || !strings.Contains(stats, "cmdstat_scan:calls=1,") {
		t.Errorf("%v: %s", err, stats)
	}
}

func TestErasureFollowsAPersonalSource(t *testing.T) {
	t.Parallel()
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	const rules = `
params: {uid: text, session: text}
stores: {local: {size: 4MiB}}
defaults: {tiers: [embedded]}
sources:
  by_uid: {type: text, key: "uid_{params.uid}"}
  by_session: {type: text, key: "session_{params.session}"}
  account: {value: by_uid ?? by_session ?? "guest", personal: true}
  history: {type: list, key: "his_{account}"}
`
	s.save("site.yaml", rules)
	s.load("by_uid", "key,value\n7,account-seven\n8,account-eight\n")
	s.load("history", "key,item\naccount-seven,a\naccount-eight,a\nguest,a\n")
	s.expect("erase uid=9", `history: the KEY "guest" was kept`)

	// After a failure, the lookup is kept for the next attempt.
	down := testservers.For(t, testservers.Redis)
	down.Kill()
	s.save("more.yaml", fmt.Sprintf(`{stores: {down: {type: redis, servers: %q}}, sources: {likes: {type: list, key: "l_{account}", tiers: [down]}}}`, down.Address))
	s.expectFailure("erase uid=7", 1, "likes: store down")
	s.expect("get by_uid key=7", "account-seven")

	s.save("more.yaml", `{params: {tenant: text}, sources: {seat: {type: text, key: "seat_{params.tenant}_{params.uid}", personal: true}}}`)
	s.load("seat", "key,value\na_7,x\n")
	s.expect("erase uid=7", "the user may also be known by session")
	s.expect("erase uid=7", "seat: give every param")
	s.expect("erase uid=7 tenant=a", "removed 1 key of seat")
	s.expectNoTrace("account-seven")
	s.expect("get history key=guest", "a list")
	s.expect("get history key=account-eight", "a list")
}

func TestWhichParamsIdentifyAUser(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ params, key, refused string }{
		{"who: text, region: text", "{params.who}", "region"},
		{"who: text, region: text", "{params.region}_{params.who}", "region who"},
		{"who: {type: text, personal: true}, region: text", "{params.region}_{params.who}", "region"},
		{"who: {type: text, personal: true}, region: text", "{params.region}", "region"},
		{"who: {type: text, personal: false}, region: text", "{params.who}", "region who"},
	} {
		s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
		s.save("site.yaml", fmt.Sprintf("params: {%s}\nsources: {recent: {type: list, key: %q}}\nevents: {watch: {prepend: recent}}", c.params, "r_"+c.key))
		s.load("recent", "key,item\na_b,a\n")
		for _, name := range []string{"who", "region"} {
			if status, _, stderr := s.run("", "erase", name+"=x"); (status != 0) != strings.Contains(c.refused, name) {
				t.Errorf("%+v: erasing by %s gives %d %s", c, name, status, stderr)
			}
		}
	}
}

// memcachedKeys returns the names of all the keys in some memcached servers.
func memcachedKeys(t *testing.T, servers ...*testservers.Process) (all string) {
	for _, server := range servers {
		testservers.Eventually(t, "a dump of memcached", func() bool {
			conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Address)
			if err != nil {
				return false
			}
			defer conn.Close()
			_, _ = io.WriteString(conn, "lru_crawler metadump hash\r\n")
			for lines := bufio.NewScanner(conn); lines.Scan() && !strings.HasPrefix(lines.Text(), "BUSY"); {
				if lines.Text() == "END" {
					return true
				}
				all += lines.Text() + "\n"
			}
			return false
		})
	}
	return all
}

func TestErasureLeavesNoTraceInRedisOrMemcached(t *testing.T) {
	t.Parallel()
	first, second := testservers.For(t, testservers.Memcached), testservers.For(t, testservers.Memcached)
	warehouse := testservers.For(t, testservers.Redis)
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	s.save("site.yaml", fmt.Sprintf(`
params: {uid: text, region: text, friends: list}
stores:
  cloud: {type: memcached, servers: [%q, %q], replicas: 2, timeout: 1m}
  warehouse: {type: redis, servers: %q, timeout: 1m}
sources:
  history: {type: list, key: "his_{params.uid}", tiers: [{store: cloud, ttl: 1d}, {store: warehouse, format: zset}]}
  friends: {type: list, each: params.friends, key: "his_{each.id}", tiers: [{store: warehouse, ttl: 1d}, {store: warehouse, format: zset}]}
  shown: {type: list, key: "shown_{params.uid}", half_life: 1d, tiers: [cloud]}
  regional: {type: list, key: "reg_{params.region}_{params.uid}", absent_ttl: 1d, tiers: [{store: warehouse, ttl: 1d}, cloud]}
events: {watch: [prepend: history, add: shown, prepend: regional]}
scenes: {home: {timeout: 1m, recall: [history, friends, shown, regional]}}`, first.Address, second.Address, warehouse.Address))
	d := s.serve()
	dump := func() string {
		keys, err := warehouse.Ask(t.Context(), "eval", "return table.concat(redis.call('keys', '*'), ' ')", 0)
		s.must(err)
		return keys + " " + memcachedKeys(t, first, second)
	}
	for _, user := range []string{"forgetme", "other"} {
		d.sendEvent("watch", `{"uid": "`+user+`", "region": "us", "item": "a"}`)
		d.page("home?region=eu&uid=" + user + "&friends=" + user)
	}
	// A user has three stored keys, two of them with replicas, and four cache entries, one of them with a replica.
	const keysOfUser = 10
	d.eventually("every key", func() bool { return strings.Count(dump(), "forgetme")+strings.Count(dump(), "other") == 2*keysOfUser })

	s.expect("erase uid=forgetme", "removed 1 key of regional from cloud")
	d.stop()
	if left := dump(); strings.Contains(left, "forgetme") || strings.Count(left, "other") != keysOfUser {
		t.Errorf("these keys are left:\n%s", left)
	}

	second.Kill()
	s.expectFailure("erase uid=other", 1, "the erasure is not complete")
	s.expect("get friends key=other", "warehouse: absent")
}

func TestErasureReachesBothStoresOfAMigration(t *testing.T) {
	t.Parallel()
	keeper, warehouse := testservers.For(t, testservers.ZooKeeper), testservers.For(t, testservers.Redis)
	s := &site{t: t, rules: t.TempDir(), data: t.TempDir()}
	rules := func(tier string) {
		s.save("site.yaml", fmt.Sprintf(`
params: {uid: text, region: text}
stores:
  warehouse: {type: redis, servers: %q, timeout: 1m}
  moving: {type: migration, old: embedded, new: warehouse, zookeeper: %q, path: /erase}
defaults: {tiers: [%s]}
sources:
  personal: {type: list, key: "cf_{params.uid}", build: personal_cosine}
  regional: {type: list, key: "reg_{params.region}_{params.uid}"}`, warehouse.Address, keeper.Address, tier))
	}
	for _, tier := range []string{"embedded", "warehouse"} {
		rules(tier)
		s.load("regional", "key,item\n"+tier+"_forgetme,a\n")
		s.expectOn("user,item,time\nforgetme,a,1700000000\nforgetme,b,1700000001\nother,a,1700000002\nother,c,1700000003\n", "build -", 0, "personal")
	}
	rules("moving") // In its first phase, a migration neither reads nor writes its new store.
	s.expect("erase uid=forgetme", "removed 1 key of regional from warehouse")
	s.expectNoTrace("forgetme")
	const everything = "local all = {} for _, key in ipairs(redis.call('keys', '*')) do all[#all + 1] = key .. redis.call('get', key) end return table.concat(all)"
	if left, err := warehouse.Ask(t.Context(), "eval", everything, 0); err != nil || strings.Contains(left, "forgetme") || !strings.Contains(left, `["other"]`) {
		t.Errorf("Redis has %q: %v", left, err)
	}
}
