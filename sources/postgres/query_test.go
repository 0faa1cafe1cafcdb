package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/format"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/sources/store/storetest"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

func loadRules(url, text string) (*plan.Plan, error) {
	text = fmt.Sprintf("params: {id: text}\nstores: {cms: {type: postgres, url: %q, timeout: 1m}, other: {type: postgres, url: %[1]q, table: other}, "+
		"moving: {type: migration, old: cms, new: other, zookeeper: 127.0.0.1, path: /m}}\n%s", url, text)
	p, _, err := rules.Load([]rules.File{{Path: "rules.yaml", Data: []byte(text)}}, catalog.New())
	return p, err
}

// queried is one source that a query reads.
type queried struct {
	t      testing.TB
	plan   *plan.Plan
	source *plan.Source
	lease  *tier.Lease
	store  store.Store
}

// newQueried declares a source from its options and its query. Its key has a placeholder if the query has a $1.
func newQueried(t testing.TB, url, options, query string, keys ...string) *queried {
	t.Helper()
	key := "all"
	if strings.Contains(query, "$1") {
		key = "k_{params.id}_x"
	}
	tierOptions := fmt.Sprintf("query: %q", query)
	for _, text := range keys {
		tierOptions += fmt.Sprintf(", keys: %q", text)
	}
	p, err := loadRules(url, fmt.Sprintf("sources: {s: {%s, key: %q, tiers: [{store: cms, %s}]}}", options, key, tierOptions))
	must(t, err)
	q := &queried{t: t, plan: p, source: p.Sources[0], lease: (&tier.Pool{Environment: storetest.Environment(t)}).Lease()}
	t.Cleanup(func() { must(t, q.lease.Close()) })
	q.store, err = q.lease.Store(q.source.Storage[0].Store)
	must(t, err)
	return q
}

// read reads a batch, and returns each value in JSON, or "-" if it is absent.
func (q *queried) read(keyParts ...string) (string, error) {
	cells, err := tier.ReadStored(q.t.Context(), q.lease, q.source, keyParts)
	var texts []string
	for _, keyPart := range keyParts {
		encoded := store.Value{Bytes: []byte("-")}
		if cell := cells[keyPart]; cell != nil && err == nil {
			encoded, err = format.Format{Kind: format.JSON}.Encode(q.source.Schema, cell)
		}
		texts = append(texts, string(encoded.Bytes))
	}
	return strings.Join(texts, " "), err
}

func (q *queried) expect(want string, keyParts ...string) {
	q.t.Helper()
	if got, err := q.read(keyParts...); got != want || err != nil {
		q.t.Errorf("%.200q give\n%s, %v; want\n%s", keyParts, got, err, want)
	}
}

func (q *queried) raw(ctx context.Context, keyParts ...string) []store.Result {
	var keys []store.Key
	for _, keyPart := range keyParts {
		keys = append(keys, q.source.Storage[0].KeyOf(keyPart))
	}
	return store.ReadAll(ctx, q.store, keys...)
}

func (q *queried) check() error { return tier.Probe(q.t.Context(), q.plan, q.lease) }

const someUUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

func TestAKeyMatchesOnlyItsOwnSpelling(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, `create domain code as int;
		create table things (small smallint, whole int, big bigint, coded code, uid uuid, name text, short varchar(9), padded char(4), value text);
		insert into things values (7, 7, 9007199254740993, -7, '`+someUUID+`', 'a"b,{c}\ ''; --', '追剧', 'ab', 'x'), (0, 0, 0, 0, null, 'NULL', '007', '', 'y')`)
	strangers := []string{"007x", "+7", " 7", "7.0", "07", "-0", "x", "99999999999999999999", "\x00", "\xff", "}", "ab ", strings.ToUpper(someUUID), strings.ReplaceAll(someUUID, "-", "")}
	for column, own := range map[string]string{
		"small": "7", "whole": "7", "big": "9007199254740993", "coded": "-7", "uid": someUUID, "name": `a"b,{c}\ '; --`, "short": "追剧", "padded": "ab",
	} {
		q := newQueried(t, db.URL, "type: text", fmt.Sprintf("select %s, value from things where %[1]s = any($1); ", column))
		must(t, q.check())
		q.expect(`"x" -`+strings.Repeat(" -", len(strangers)), append([]string{own, "70000"}, strangers...)...)
		q.expect("-", "\x00")
	}
	newQueried(t, db.URL, "type: text", "select whole, value from things where whole = any($1)").expect(`- "x"`, "007", "7")
	newQueried(t, db.URL, "type: text", "select short, value from things where short = any($1)").expect(`"y" -`, "007", "7")
	newQueried(t, db.URL, "type: text", "select name, value from things where name = any($1) -- a comment").expect(`"y"`, "NULL")
	newQueried(t, db.URL, "type: text", "select name, value from things where name ilike any($1)").expect("-", "null")
}

func TestColumnsOfEachType(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, "create type mood as enum ('sad', 'glad'); alter database "+db.SQL(t, "select current_database()")+" set timezone = 'Asia/Shanghai'")
	for _, c := range []struct{ field, column, want string }{
		{"text", "'2.0'", `"2.0"`},
		{"text", "9007199254740993", `"9007199254740993"`},
		{"text", "'glad'::mood", `"glad"`},
		{"text", "'" + someUUID + "'::uuid", `"` + someUUID + `"`},
		{"text", `'{"a": "b"}'::jsonb -> 'a'`, `"b"`},
		{"{type: text, default: none}", "null::text", `"none"`},
		{"number", "1.250::numeric", "1.25"},
		{"number", "0.1::real", "0.1"},
		{"number", "1e30::float8", "1e+30"},
		{"{type: number, default: 3}", "null::int", "3"},
		{"{type: number, default: 3}", "'NaN'::numeric", "3"},
		{"flag", "true", "true"},
		{"flag", "1", "true"},
		{"{type: flag, default: true}", "null::bool", "true"},
		{"time", "'2024-03-01 10:00:00.5+02'::timestamptz", `"2024-03-01T08:00:00.5Z"`},
		{"time", "'2024-03-01 10:00'::timestamp", `"2024-03-01T10:00:00Z"`},
		{"time", "'1895-12-28 10:00+00'::timestamptz", `"1895-12-28T10:00:00Z"`},
		{"time", "'2024-03-01'::date", `"2024-03-01T00:00:00Z"`},
		{"time", "'infinity'::timestamptz", `"9999-12-31T00:00:00Z"`},
		{"time", "'-infinity'::date", `"0001-01-01T00:00:00Z"`},
		{"list", "array['a,b', null, 'c|d']", `["a,b","c|d"]`},
		{"list", "array[7, 9007199254740993]", `["7","9007199254740993"]`},
		{"list", "array['sad']::mood[]", `["sad"]`},
		{"list", `'["a", 7]'::jsonb`, `["a","7"]`},
		{"list", "'a|b'", `["a","b"]`},
		{"list", "'{}'::text[]", "[]"},
		{"list", "null::text[]", "[]"},
		{"vector", "array[0.5, -1]::real[]", "[0.5,-1]"},
		{"vector", "'[0.5, 1e-3]'::json", "[0.5,0.001]"},
	} {
		q := newQueried(t, db.URL, "type: record, fields: {the_field: "+c.field+"}", "select unnest($1::int[]), "+c.column+` as "The Field", 1 as unused`)
		must(t, q.check())
		want, err := format.Format{Kind: format.JSON}.Decode(q.source.Schema, store.Value{Bytes: []byte(`{"the_field":` + c.want + "}")})
		must(t, err)
		encoded, err := format.Format{Kind: format.JSON}.Encode(q.source.Schema, want)
		must(t, err)
		q.expect(string(encoded.Bytes), "1")
		must(t, q.lease.Close())
	}
}

func TestPgvector(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	if db.SQL(t, "select count(*) from pg_available_extensions where name = 'vector'") == "0" {
		testservers.SkipMissing(t, "pgvector")
	}
	db.SQL(t, "create extension vector; create table videos (id int, v vector(3)); insert into videos values (1, '[0.5,-1,1e-8]'), (2, null)")
	q := newQueried(t, db.URL, "type: record, fields: {v: vector, half: vector}", "select id, v, v::halfvec as half from videos where id = any($1)")
	must(t, q.check())
	cells, err := tier.ReadStored(t.Context(), q.lease, q.source, []string{"1", "2"})
	must(t, err)
	if got := fmt.Sprint(cells["1"].Field(0).Ref, cells["1"].Field(1).Ref, cells["2"].Field(0).Ref); got != "[0.5 -1 1e-08] [0.5 -1 0] []" {
		t.Errorf("the vectors are %s", got)
	}
}

func TestListsAndFlags(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, `create table picks (uid int, video text, weight float8, place int, at timestamptz);
		insert into picks values (1, 'a|b', 1, 2, to_timestamp(30)), (2, null, null, null, null), (1, '007', 3, 1, to_timestamp(10)), (1, 'a|b', 2, 3, to_timestamp(5))`)
	for columns, want := range map[string]string{
		"video as item, weight as score": "007:3 a|b:2",
		"video as item, place as rank":   "007:1 a|b:0.5",
		"video as item, at as score":     "a|b:30 007:10",
		"video as item":                  "a|b:1 007:0.5",
		"array_remove(array[video], null) as item, array_remove(array[weight], null) as score": "007:3 a|b:2",
	} {
		q := newQueried(t, db.URL, "type: list", "select uid, "+columns+" from picks where uid = any($1) order by at")
		must(t, q.check())
		cells, err := tier.ReadStored(t.Context(), q.lease, q.source, []string{"1", "2", "3"})
		must(t, err)
		var got []string
		for _, e := range cells["1"].Field(0).List().Entries() {
			got = append(got, fmt.Sprint(e.ID, ":", e.Score))
		}
		if strings.Join(got, " ") != want || len(cells["2"].Field(0).List().Entries()) > 0 || cells["3"] != nil {
			t.Errorf("%s gives %v, and the others %v and %v", columns, got, cells["2"], cells["3"])
		}
	}
	newQueried(t, db.URL, "type: flag", "select uid from picks where uid = any($1)").expect("true true -", "1", "2", "3")
	newQueried(t, db.URL, "type: flag", "select uid, bool_or(place > 5) as value from picks where uid = any($1) group by uid").expect("false -", "1", "2")
	newQueried(t, db.URL, "type: list", "select video as item from picks where false").expect("[]", "all")
	newQueried(t, db.URL, "type: record, fields: {n: number}", "select count(*) as n from picks").expect(`{"n":4}`, "all")
	newQueried(t, db.URL, "type: record, fields: {n: number}", "select 1 as n where false").expect("-", "all")
}

func TestFaultyQueriesFailAndCheckSaysWhy(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, `create table videos (id int, title text); insert into videos values (1, 'One');
		create function sneak() returns text language sql as 'delete from videos returning title'`)
	const record, from = "type: record, fields: {title: text, adult: flag}", " from videos where id = any($1)"
	for _, c := range []struct{ options, query, atRead, atCheck string }{
		{record, "select id, title" + from, `no column "adult"`, `no column "adult"`},
		{record, "select title, false as adult" + from, `row for "One", which was not asked for`, "the first column is the key"},
		{record, "select id, title, adult" + from, `column "adult" does not exist`, `column "adult" does not exist`},
		{record, "select id, title, title as adult" + from, "not true or false", `"adult" is of type text, which cannot be read as a flag`},
		{record, "select id, title, true as adult, false as adult" + from, "two columns", "two columns"},
		{record, "select id, to_json(videos) as title, true as adult" + from, "pick a member", ""},
		{record, "select id, title, unnest(array[true, false]) as adult" + from, "several rows", ""},
		{record, "select id, title from videos where id = $1", "must be an array", "must be an array"},
		{record, "select id, title" + from + " and title = $2", "only $1", "only $1"},
		{"type: list", "select id, title as item, 1 as weight" + from, `"weight" is not used`, `"weight" is not used`},
		{"type: record, fields: {tags: list}", "select id, 'a,b' as tags" + from, "make it an array in the query", ""},
		{"type: flag", "select id, false as banned" + from, `"banned" is not used`, `"banned" is not used`},
		{"type: text", "select id, sneak() as value" + from, "read-only transaction", ""},
		{"type: text", "delete from videos where id = any($1) returning id, title as value", "syntax error", "syntax error"},
		{"type: text", "with gone as (delete" + from + " returning *) select id, title as value from gone", "data-modifying", "data-modifying"},
		{"type: text", "select 'x' as value; commit; delete from videos", "syntax error", "syntax error"},
	} {
		q := newQueried(t, db.URL, c.options, c.query)
		_, err := q.read("1")
		expectError(t, err, c.atRead)
		if c.atCheck != "" {
			expectError(t, q.check(), c.atCheck)
		}
		must(t, q.lease.Close())
	}
	const good = "select id, title as value" + from
	expectError(t, newQueried(t, db.URL, "type: text", good, "select nothing from videos").check(), `keys: ERROR: column "nothing" does not exist`)
	denied := newQueried(t, asNewUser(t, db, "stranger"), "type: text", good)
	expectError(t, denied.check(), "permission denied")
	for range 10 { // enough to open a circuit breaker
		expectError(t, denied.raw(t.Context(), "1")[0].Err, "permission denied")
	}
	db.SQL(t, "grant select on videos to stranger")
	denied.expect(`"One"`, "1")

	db.SQL(t, "alter table videos alter id type text")
	_, _ = denied.read("1") // This read finds that the type has changed.
	denied.expect(`"One"`, "1")
	expectSQL(t, db, "select string_agg(tablename, ',') from pg_tables where schemaname = 'public'", "videos")
}

func TestAKeyColumnCanBeWidened(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, "create table videos (id integer, value text); insert into videos values (1, 'One')")
	q := newQueried(t, db.URL, "type: text", "select id, value from videos where id = any($1)")
	q.expect(`"One" -`, "1", "3000000000")
	db.SQL(t, "alter table videos alter id type bigint; insert into videos values (3000000000, 'New')")
	q.expect(`"One" "New"`, "1", "3000000000")
}

// An input sets aside an event that reads a damaged value. After any other error, it tries the event again.
func TestRowsThatCannotBeDecodedAreADamagedValue(t *testing.T) {
	t.Parallel()
	q := newQueried(t, newDatabase(t).URL, "type: record, fields: {minutes: number}", `select id, '"long"'::json as minutes from unnest($1::int[]) id`)
	if _, err := q.read("1"); !errors.Is(err, tier.ErrDamaged) {
		t.Errorf("the error is %v", err)
	}
}

func TestTheServerStopsAQueryAtTheDeadline(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	q := newQueried(t, db.URL, "type: text", "select n, pg_sleep(n)::text as value from unnest($1::int[]) n")
	must(t, q.raw(t.Context(), "0")[0].Err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if result := q.raw(ctx, "50")[0]; result.Err == nil {
		t.Errorf("the read gave %v", result)
	}
	// The store's own timeout is a minute, so only the deadline can have stopped it.
	testservers.Eventually(t, "the query has ended", func() bool {
		return db.SQL(t, "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'") == "0"
	})
	if log := shared(t).Log(); !strings.Contains(log, "canceling statement due to statement timeout") {
		t.Errorf("the server's log is:\n%s", log)
	}
}

func TestAKeyWithTooMuchFailsAlone(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	for query, keyParts := range map[string][]string{
		"select n, generate_series(1, n) as item from unnest($1::int[]) n":                                {"1", "2000000000", "2"},
		"select n, repeat('x', n) as item from unnest($1::int[]) n":                                       {"1", "5000000", "2"},
		"select n, repeat('x', 1000000) as item, generate_series(1, n) as score from unnest($1::int[]) n": {"1", "100000", "2"},
	} {
		results := newQueried(t, db.URL, "type: list", query).raw(t.Context(), keyParts...)
		if !results[0].Found || !errors.Is(results[1].Err, store.ErrTooLarge) || !results[2].Found {
			t.Errorf("%s gives the errors %v, %v and %v", query, results[0].Err, results[1].Err, results[2].Err)
		}
	}
}

const manyVideos = `create table videos (id int primary key, title text, genres text[], adult bool, added timestamptz);
	insert into videos select n, 'Video ' || n, '{drama,crime}', n % 2 = 0, now() from generate_series(1, 25000) n; analyze`

func queriedVideos(t testing.TB, url string) *queried {
	return newQueried(t, url, "type: record, fields: {title: text, genres: list, adult: flag, added: time}",
		"select * from videos where id = any($1)", "select id from videos union all select null")
}

func firstIDs(count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint(i+1))
	}
	return ids
}

func TestAQueriedBatchTakesOneRoundTrip(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, manyVideos)
	url, roundTrips := counted(t, db.URL)
	q := queriedVideos(t, url)
	must(t, q.raw(t.Context(), "1")[0].Err)
	roundTrips.Store(0)
	cells, err := tier.ReadStored(t.Context(), q.lease, q.source, firstIDs(400))
	if len(cells) != 400 || err != nil || roundTrips.Load() != 1 {
		t.Errorf("%d records took %d round trips: %v", len(cells), roundTrips.Load(), err)
	}
}

func TestQueriesThroughPgBouncer(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	db.SQL(t, manyVideos)
	url := via(t, db.URL, testservers.For(t, shared(t).PgBouncer).Address)
	q := queriedVideos(t, url)
	must(t, q.check())
	meddler := newQueried(t, url, "type: text", "select set_config('search_path', 'elsewhere', false) as value")
	var all sync.WaitGroup
	for _, id := range firstIDs(20) {
		all.Go(func() {
			for range 10 {
				results := slices.Concat(q.raw(t.Context(), id, "x"), meddler.raw(t.Context(), "all"))
				if !strings.Contains(string(results[0].Bytes), `"Video `+id+`"`) || results[1].Found || !results[2].Found {
					t.Errorf("the video %s gives %v", id, results)
					return
				}
			}
		})
	}
	all.Wait()
	listed, complete, err := tier.ListStored(t.Context(), q.lease, q.plan, q.source)
	if !slices.Equal(listed, slices.Sorted(slices.Values(firstIDs(25_000)))) || !complete || err != nil {
		t.Errorf("%d keys were listed: %v", len(listed), err)
	}
}

func TestRulesThatMisuseAQueryAreRefused(t *testing.T) {
	const video = `video: {type: record, key: "v_{item.id}", fields: {title: text, v: vector}, tiers: [{store: cms, query: "select $1"}]}`
	list := func(options, tier string) string {
		return fmt.Sprintf(`sources: {s: {type: list, key: "k_{params.id}", %s tiers: [{%s}]}}`+"\n", options, tier)
	}
	const good = `store: cms, query: "select $1"`
	const filter = "blooms: {b: {store: cms, capacity: 10}}"
	for _, c := range [][2]string{
		{list("", `store: cms, query: "select $10"`), "has no $1"},
		{list("", `store: cms, query: " ;"`), "the query is empty"},
		{list("", `store: cms, keys: "select 1"`), "only a tier with a query has keys"},
		{list("", good+", format: json"), "takes no format"},
		{list("", good+`, key: "x{key}"`), "takes no key"},
		{list("", good+", ttl: 1m"), `a cache tier does not take "query"`},
		{list("", `store: embedded, query: "select $1"`), "only PostgreSQL stores take it"},
		{list("", `store: moving, query: "select $1"`), "a migration moves only recod's own data"},
		{list("build: history,", good), "cannot be built"},
		{list("half_life: 1d,", good), "cannot have counters"},
		{list("", good) + "events: {watch: {prepend: s}}", "events cannot change it"},
		{list("bloom: b,", good) + filter, "a Bloom filter needs to list the keys"},
		{list("bloom: b,", good+`, keys: "select 1"`) + filter, "give the filter a max_age"},
		{`sources: {s: {type: list, key: k, tiers: [{` + good + `}]}}`, "no placeholder to fill $1"},
		{"sources: {" + video + ", near: {nearest: video.v, to: params.id}}", "a search needs to list the keys"},
		{"sources: {" + video + `, c: {type: record, key: "c_{item.id}", fields: {v: vector}, tiers: [cms], build: {method: content_vectors, from: [video.title]}}}`,
			"content_vectors needs to list the keys"},
	} {
		_, err := loadRules("postgres://127.0.0.1/site", c[0])
		if err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%s\ngives %v\nwant: %s", c[0], err, c[1])
		}
	}
}

func BenchmarkQuery(b *testing.B) {
	db := newDatabase(b)
	db.SQL(b, manyVideos)
	q := queriedVideos(b, db.URL)
	for _, size := range []int{1, 400} {
		ids := firstIDs(size)
		b.Run(fmt.Sprint(size, " records"), func(b *testing.B) {
			for b.Loop() {
				if cells, err := tier.ReadStored(b.Context(), q.lease, q.source, ids); len(cells) != size || cells["1"].State != value.Found {
					b.Fatal(err)
				}
			}
		})
	}
}
