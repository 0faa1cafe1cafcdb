package cli

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/recod/recod/internal/testservers"
)

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := testservers.For(t, testservers.PostgreSQL)
	for name, test := range map[string]func(*testing.T, testservers.Database){
		"a fleet runs on it alone":        aFleetRunsOnPostgreSQL,
		"data migrates to it and from it": dataMigratesThroughPostgreSQL,
		"queries serve a site's tables":   queriesServeASitesTables,
		"nulls are served":                nullsAreServed,
		"check decodes a sample of rows":  checkDecodesRows,
		"a wrong password is said once":   aWrongPasswordIsSaidOnce,
	} {
		t.Run(name, func(t *testing.T) { test(t, server.NewDatabase(t)) })
	}
	t.Run("it is frozen, killed and restarted under load", func(t *testing.T) { drillPostgreSQL(t, server) })
}

// anotherNode serves a site's rules from a data directory of its own.
func (s *site) anotherNode() *daemon {
	return (&site{t: s.t, rules: s.rules, data: s.t.TempDir()}).serve()
}

const postgresFleetRules = `
params: {uid: text}
stores: {db: {type: postgres, url: %q, timeout: 1m}}
defaults: {tiers: [db]}
blooms: {known: {store: db, capacity: 1000, refresh: 200ms}}
sources:
  history: {type: list, key: "his_{params.uid}", expires: 30d}
  picks: {type: list, key: "picks_{params.uid}", bloom: known, tiers: [{store: db, ttl: 1h}, db]}
  plays: {type: list, key: plays, half_life: forever}
  video: {type: record, key: "v_{item.id}", fields: {title: text, vector: vector}}
  alike: {nearest: video.vector, to: '"a"', take: 2, refresh: 100ms}
events: {watch: [prepend: history, add: plays]}
scenes:
  picks: {timeout: 1m, recall: [picks], never: [history]}
  alike: {timeout: 1m, recall: [alike]}
`

func aFleetRunsOnPostgreSQL(t *testing.T, db testservers.Database) {
	s := siteWith(t, fmt.Sprintf(postgresFleetRules, db.URL))
	s.expect("check --connect", "ok:")
	if tables := db.SQL(t, "select tablename from pg_tables where schemaname = 'public'"); tables != "" {
		t.Errorf("the check created %s", tables)
	}
	s.load("video", "key,title,vector\na,A,1|0\nb,B,1|1\n")
	s.load("picks", "key,item\nann,a\nann,b\n")
	s.expect("bloom rebuild known", "")
	s.expect("bloom status known", "")
	nodes := []*daemon{s.serve(), s.anotherNode()}

	var all sync.WaitGroup
	for i := range 40 { // Each event is sent to both nodes at once.
		d := nodes[i%2]
		all.Go(func() {
			d.expectPost("/v1/events/watch", fmt.Sprintf(`{"uid": "bob", "item": "x%d"}`, i), http.StatusNoContent, "")
			d.expectPost("/v1/events/watch", `{"item": "hit"}`, http.StatusNoContent, "")
		})
	}
	all.Wait()
	if _, _, history := nodes[0].fetch("GET", nodes[0].admin+"/v1/sources/history/bob", ""); len(strings.Fields(idsIn(history))) != 40 {
		t.Errorf("the history is %s", history)
	}
	for _, d := range nodes {
		d.eventually("every play is counted", func() bool {
			_, _, plays := d.fetch("GET", d.admin+"/v1/sources/plays", "")
			return strings.Contains(plays, `{"id":"hit","score":40}`)
		})
		d.expectPage("picks?uid=ann", "a b")
		d.expectPage("alike", "a b")
	}
	nodes[0].sendEvent("watch", `{"uid": "ann", "item": "a", "event_id": "once"}`)
	nodes[1].expectPage("picks?uid=ann", "b")
	nodes[0].write("PUT video/c", `{"vector": [1, 0.1]}`)
	nodes[0].write("PUT picks/cat", `["c"]`)
	nodes[1].eventually("the other node follows the change log and the filter", func() bool {
		return nodes[1].page("alike") == "a c" && nodes[1].page("picks?uid=cat") == "c"
	})
	s.load("video", "key,title\na,Renamed\n")
	nodes[1].expectData("GET video/a", "", http.StatusOK, `{"title":"Renamed","vector":[1,0]}`)

	s.expect("erase uid=ann", "removed 1 key of picks from db")
	if left := db.SQL(t, "select encode(key, 'escape') from recod_store where key like '%ann'"); left != "" {
		t.Errorf("the erasure left %s", left)
	}
}

func dataMigratesThroughPostgreSQL(t *testing.T, db testservers.Database) {
	zooKeeper := testservers.For(t, testservers.ZooKeeper)
	s := siteWith(t, "")
	use := func(store string) {
		s.save("site.yaml", fmt.Sprintf(`
params: {uid: text}
stores:
  db: {type: postgres, url: %q, timeout: 1m}
  last: {type: embedded}
  inward: {type: migration, old: embedded, new: db, zookeeper: %q, path: /inward}
  outward: {type: migration, old: db, new: last, zookeeper: %[2]q, path: /outward}
sources: {history: {type: list, key: "his_{params.uid}", expires: 30d, tiers: [%s]}}
events: {watch: {prepend: history}}
scenes: {home: {timeout: 1m, recall: [history]}}`, db.URL, zooKeeper.Address, store))
	}
	use("embedded")
	s.load("history", "key,item\nann,first\n")
	for _, migration := range []string{"inward", "outward"} {
		use(migration)
		s.load("history", "key,item\nbob,second\n")
		s.expect("migrate "+migration+" advance", "2 of 4")
		s.expect("migrate "+migration+" copy", "2  copied")
		s.expect("migrate "+migration+" verify", "clean")
		s.expect("migrate "+migration+" advance", "3 of 4")
		s.expect("migrate "+migration+" advance", "4 of 4")
	}
	if expiring := db.SQL(t, "select count(*) from recod_store where key like 'his%' and expires > now() + '29 days'"); expiring != "2" {
		t.Errorf("%s histories kept their expiry", expiring)
	}
	use("last")
	s.expect("query home uid=ann", "first")
}

const siteTables = `
create table videos (id int primary key, title text, genres text[], published bool default true, embedding real[]);
insert into videos (id, title, genres, embedding) values
  (1, 'Toy Story', '{comedy}', '{1,0}'), (2, 'Toy Story 2', '{comedy}', '{1,1}'), (3, 'Unforgiven', '{western}', '{0,1}'), (4, 'Stagecoach', '{western}', '{-1,0}');
create table takedowns (video int);
create table blocks (uid text, video int);
insert into blocks values ('ann', 2);`

const queryRules = `
params: {uid: text, id: text}
stores:
  cms: {type: postgres, url: %q, timeout: %s}
blooms: {blockers: {store: embedded, capacity: 100, max_age: 1d}}
defaults: {tiers: [embedded]}
sources:
  video:
    type: record
    key: "v_{item.id}"
    fields: {title: text, genres: list, embedding: vector}
    tiers:
      - store: cms
        query: select id, title, genres, embedding from videos where id = any($1) and published
        keys: select id from videos where published
  newest: {type: list, key: newest, tiers: [{store: cms, query: "select id as item from videos order by id desc"}]}
  takedown: {type: list, key: takedown, tiers: [{store: cms, query: "select video as item from takedowns"}]}
  blocked:
    type: list
    key: "b_{params.uid}"
    bloom: blockers
    tiers: [{store: local, ttl: %s}, {store: cms, query: "select uid, video as item from blocks where uid = any($1)", keys: "select uid from blocks"}]
  content: {type: record, key: "c_{item.id}", fields: {vector: vector}, build: {method: content_vectors, from: [video.title, video.genres]}}
  alike: {nearest: content.vector, to: params.id, take: 1, where: item.id != params.id}
  near: {nearest: video.embedding, to: params.id, take: 2, max_age: 1s}
scenes:
  home: {timeout: %[2]s, recall: [newest], never: [takedown, blocked], fields: {title: video.title}}
  alike: {timeout: 1m, recall: [alike]}
  near: {timeout: 1m, recall: [near]}
`

func queriesServeASitesTables(t *testing.T, db testservers.Database) {
	db.SQL(t, siteTables)
	rules := fmt.Sprintf(queryRules, db.URL, "1m", "1h")
	s := siteWith(t, rules)
	s.build("user,item\nann,1\n")
	s.expect("check --connect", "cms (query)")
	s.expect("check", "index of content.vector by cosine")
	s.expectList("alike", "1", "2")
	s.expect("bloom rebuild blockers", "")
	s.expect("get video item=3", "Unforgiven")
	s.expect("query home uid=ann --why Unforgiven", "3")
	log := "user,item,time\n" + strings.Repeat("ann,1,1700000000\nbob,1,1700000001\n", 5) + "ann,2,1700009000\nbob,2,1700009001\n"
	for _, scene := range []string{"home", "alike", "near"} { // Each has the second video among its first three.
		s.expectOn(log, "eval - id=1 uid=x{user} --scene "+scene, 0, " 1.0000")
	}

	const refusal = "is read by a query in cms, and recod never writes"
	s.expectOn("key,title\n9,Nine\n", "load video -", 1, refusal)
	s.expectFailure("delete video 1", 1, refusal)
	d := s.serve()
	d.expectData("GET video/1", "", http.StatusOK, `"title":"Toy Story"`)
	for line, body := range map[string]string{"PUT video/1": "{}", "PATCH video/1": "{}", "DELETE video/1": "", "POST video": "key,title\n9,Nine\n"} {
		d.expectData(line, body, http.StatusBadRequest, refusal)
	}

	d.expectInPage("home", `"Stagecoach"`) // An empty takedown list blocks nothing, and refuses no page.
	db.SQL(t, "insert into takedowns values (4)")
	d.expectPage("home?uid=ann", "3 1")
	db.SQL(t, "delete from blocks")
	d.expectPage("home?uid=ann", "3 1")
	s.expect("erase uid=ann", "blocked: a query reads it from the site's own tables in cms")
	d.expectPage("home?uid=ann", "3 2 1")

	d.expectPage("near?id=1", "1 2")
	db.SQL(t, "update videos set published = false where id = 2; insert into videos (id, embedding) values (5, '{1,2}')")
	d.eventually("the index follows the table", func() bool { return d.page("near?id=1") == "1 5" })

	if c := comparePages(d, newDraft(d, "never: [takedown, blocked]", "never: [blocked]"), nil); c.Live.ids() != "5 3 2 1" || c.Draft.ids() != "5 4 3 2 1" {
		t.Errorf("a draft with the same queries gives %+v", c)
	}
	for _, edit := range [][]string{{"from takedowns", "from blocks"}, {"select uid from blocks", "select title from videos"}} {
		body := fmt.Sprintf(`{"scene": "home", "draft": [{"path": %q, "text": %q}]}`, filepath.Join(s.rules, "site.yaml"), newDraft(d, edit...).Files[0].Text)
		if _, _, text := d.fetch("POST", d.admin+"/console/api/compare", body); !strings.Contains(text, "a draft cannot add or change a query") {
			t.Errorf("a draft with another query gives %s", text)
		}
	}

	db.SQL(t, "alter table takedowns rename video to gone")
	s.expectFailure("check --connect", 1, `store cms cannot read takedown: ERROR: column "video" does not exist`)
	status, _, refused := d.fetch("GET", d.public+"/v1/recommend/home", "")
	_, _, metrics := d.fetch("GET", d.admin+"/metrics", "")
	stored, err := os.ReadFile(filepath.Join(s.data, "embedded.db"))
	s.must(err)
	if status != http.StatusServiceUnavailable || strings.Contains(refused+metrics+d.printed()+string(stored), testservers.PostgresPassword) {
		t.Errorf("with a broken takedown list, the page is %d %s, and the log is\n%s", status, refused, d.printed())
	}
	if tables := db.SQL(t, "select tablename from pg_tables where tablename like 'recod%'"); tables != "" {
		t.Errorf("queries created %s", tables)
	}
}

const untidyTables = `
create table videos (id int, title text, genres text[], meta jsonb, embedding real[]);
insert into videos values (1, 'One', '{drama}', '{"minutes": 90, "tags": ["a"]}', '{1,0}'), (2, null, null, '{"tags": null}', null), (3, 'Three', null, null, '{1,1}');
create table favourites (uid text, video int, added_at timestamptz);
insert into favourites values ('ann', 1, null), ('ann', 3, now());`

const untidyRules = `
params: {uid: text}
stores: {cms: {type: postgres, url: %q, timeout: 1m}}
defaults: {tiers: [cms]}
sources:
  video:
    type: record
    key: "v_{item.id}"
    fields: {title: text, genres: list, tags: list, minutes: number, embedding: vector}
    tiers:
      - store: cms
        query: select id, title, genres, meta->'tags' as tags, meta->'minutes' as minutes, embedding from videos where id = any($1)
        keys: select id from videos
  longest: {type: list, key: longest, tiers: [{store: cms, query: "select id as item, meta->'minutes' as score from videos order by id"}]}
  favourites: {type: list, key: "f_{params.uid}", tiers: [{store: cms, query: "select uid, video as item, added_at as score from favourites where uid = any($1)"}]}
  content: {type: record, key: "c_{item.id}", fields: {vector: vector}, build: {method: content_vectors, from: [video.title, video.genres, video.tags]}}
  near: {nearest: video.embedding, to: '"1"', where: '"drama" not in video.genres'}
scenes:
  home: {timeout: 1m, recall: [longest], never: [favourites], fields: {title: video.title}}
  near: {timeout: 1m, recall: [near]}
`

func nullsAreServed(t *testing.T, db testservers.Database) {
	db.SQL(t, untidyTables)
	s := siteWith(t, fmt.Sprintf(untidyRules, db.URL))
	s.build("user,item\nann,1\n")
	s.expect("check --connect", "ok:")
	s.expect("query home uid=bob --why Three", "3")
	s.expect("erase uid=ann", "favourites: a query reads it")
	d := s.serve()
	d.expectData("GET video/2", "", http.StatusOK, "{")
	d.expectData("GET video/3", "", http.StatusOK, `"title":"Three"`)
	d.expectPage("home?uid=bob", "1 2 3")
	d.expectPage("home?uid=ann", "2")
	d.eventually("the index is built", func() bool { return d.page("near") == "3" })
}

func checkDecodesRows(t *testing.T, db testservers.Database) {
	db.SQL(t, untidyTables+`update videos set meta = '{"minutes": "90 min"}' where id = 3`)
	s := siteWith(t, fmt.Sprintf(untidyRules, db.URL))
	s.expectFailure("check --connect", 1, "cannot read video: the rows of 1 of the 3 keys sampled cannot be read, such as:\n  \"3\": ")
	s.expectFailure("check --connect", 1, "cannot read longest: ")
	db.SQL(t, "insert into videos (id) select generate_series(4, 2000)")
	s.expectFailure("check --connect", 1, "1 of the 1000 keys")
}

func aWrongPasswordIsSaidOnce(t *testing.T, db testservers.Database) {
	url, _, _ := strings.Cut(strings.Replace(db.URL, testservers.PostgresPassword, "mistaken", 1), "?")
	for _, rules := range []string{postgresFleetRules, strings.ReplaceAll(untidyRules, "near: {timeout", "alike: {timeout")} {
		s := siteWith(t, fmt.Sprintf(rules, url))
		for _, command := range []string{"check --connect", "get video item=1", "query alike"} {
			_, _, printed := s.run("", strings.Fields(command)...)
			if strings.Count(printed, "password authentication failed") != 1 || strings.Contains(printed, "TLS") || strings.Contains(printed, "mistaken") {
				t.Errorf("%s prints\n%s", command, printed)
			}
		}
	}
}

// drillPostgreSQL checks that no blocked video is served, that no acknowledged watch is lost, and that both nodes recover.
func drillPostgreSQL(t *testing.T, server *testservers.Postgres) {
	server.SQL(t, siteTables+"insert into takedowns values (4)")
	s := siteWith(t, fmt.Sprintf(`
params: {uid: text}
stores: {db: {type: postgres, url: %q, timeout: 1s}}
sources:
  newest: {type: list, key: newest, tiers: [{store: local, ttl: 1h}, {store: db, query: "select id as item from videos"}]}
  takedown: {type: list, key: takedown, tiers: [{store: db, query: "select video as item from takedowns"}]}
  history: {type: list, key: "his_{params.uid}", tiers: [db]}
events: {watch: {prepend: history}}
scenes: {home: {timeout: 500ms, recall: [newest], never: [takedown, history]}}`, server.URL))
	nodes := []*daemon{s.serve(), s.anotherNode()}

	var served, refused, watched [2]atomic.Int64
	var acknowledged sync.Map
	var isOver atomic.Bool
	var load sync.WaitGroup
	stop := sync.OnceFunc(func() {
		isOver.Store(true)
		load.Wait()
	})
	defer stop()
	for client := range 8 {
		node := client % 2
		d := nodes[node]
		load.Go(func() {
			for i := 0; !isOver.Load(); i++ {
				time.Sleep(20 * time.Millisecond)
				if client < 4 {
					item := fmt.Sprintf("w%d-%d", client, i)
					if status, _, _ := d.fetch("POST", d.public+"/v1/events/watch?uid=ann&item="+item, ""); status == http.StatusNoContent {
						acknowledged.Store(item, true)
						watched[node].Add(1)
					}
					continue
				}
				switch status, _, text := d.fetch("GET", d.public+"/v1/recommend/home?uid=ann", ""); {
				case status == http.StatusServiceUnavailable:
					refused[node].Add(1)
				case status != http.StatusOK || strings.Contains(idsIn(text), "4"):
					t.Errorf("the page is %d %s", status, text)
					return
				case idsIn(text) == "1 2 3":
					served[node].Add(1)
				}
			}
		})
	}
	awaitMore := func(what string, counts *[2]atomic.Int64, more int64) {
		wanted := []int64{counts[0].Load() + more, counts[1].Load() + more}
		nodes[0].eventually(what, func() bool { return counts[0].Load() >= wanted[0] && counts[1].Load() >= wanted[1] })
	}
	awaitRecovery := func() {
		awaitMore("pages", &served, 10)
		awaitMore("watches", &watched, 10)
	}
	awaitRecovery()
	server.Freeze()
	awaitMore("refusals", &refused, 8)
	server.Thaw()
	awaitRecovery()
	server.Process.Kill()
	awaitMore("refusals", &refused, 8)
	s.must(server.Restart())
	awaitRecovery()
	stop()

	_, _, history := nodes[0].fetch("GET", nodes[0].admin+"/v1/sources/history/ann", "")
	for item := range acknowledged.Range {
		if !strings.Contains(history, fmt.Sprintf("%q", item)) {
			t.Errorf("the watch %s was acknowledged, and is lost", item)
		}
	}
	if strings.Contains(nodes[0].printed(), testservers.PostgresPassword) {
		t.Errorf("the log has the password:\n%s", nodes[0].printed())
	}
}
