package rules_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
)

const base = `
params: {uid: text, n: number}
sources:
  hot: {type: list, key: hot}
  dirty: {type: flag, key: "du_{params.uid}"}
  video: {type: record, key: "v_{item.id}", fields: {genre: text, quality: number, vec: vector}}
`

func moving(options string) string {
	return `defaults: {tiers: [embedded]}
stores:
  mc: {type: memcached, servers: a}
  twin: {type: memcached, servers: [a, b], replicas: 2}
  other: {type: memcached, servers: b, prefix: other}
  rd: {type: redis, servers: a}
  hb: {type: hbase, zookeeper: a, table: t}
  m: {type: migration, zookeeper: z, path: /m, ` + options + "}\n"
}

func goal(text string) string {
	return "journal: {}\nevents: {watch: []}\nexperiments: {e: {by: params.uid, arms: {a: 1}, goals: {" + text + "}}}"
}

func load(texts ...string) (*plan.Plan, rules.Problems, error) {
	var files []rules.File
	for i, text := range texts {
		files = append(files, rules.File{Path: fmt.Sprintf("%c.yaml", 'a'+i), Data: []byte(text)})
	}
	return rules.Load(files, catalog.New())
}

func source(options string) string { return "sources:\n  s: " + options }

func built(how string) string {
	return source(`{type: list, key: "s_{params.uid}", build: ` + how + "}")
}

const defaults = "defaults: {tiers: [embedded]}\n"

const remote = defaults + "stores: {m: {type: memcached, servers: a}, r: {type: redis, servers: a}}\n"

func tiered(kind, tiers string) string {
	return remote + source("{type: "+kind+`, key: "s_{params.uid}", tiers: `+tiers+"}")
}

func scene(lines ...string) string {
	return "scenes:\n  home:\n    recall: [hot]\n    " + strings.Join(lines, "\n    ")
}

func step(lines ...string) string { return scene("steps:", "  - "+strings.Join(lines, "\n        ")) }

func test(options string) string { return scene() + "\ntests:\n  t: {scene: home, " + options + "}" }

// Each case has exactly one mistake, at the §, whose message and hint contain the given texts.
func TestEachMistakeIsReportedOnceAtItsPlace(t *testing.T) {
	for _, c := range []struct{ text, message, hint string }{
		{scene("only: §&open ! (item.id in hot)"), "as a tag", `"not"`},
		{scene("only: §&open", "  ! (item.id in hot)"), "as a tag", `"not"`},
		{scene("only: §! [dirty]"), "as a tag", `"not"`},
		{scene("only: §!!dirty and true"), "as a tag", `"not"`},
		{"stores: {embedded: {type: §sqlite}, e: {type: embedded}}\nblooms: {b: {store: e, capacity: 9}}\n" +
			source(`{type: list, key: "s_{params.uid}", bloom: b}`), "unknown type of store", "embedded"},
		{source(`{type: §number, key: "s_{params.uid}"}`), "reads a key cannot be a number", "fields: {value: number}"},
		{step("filter: §[{video.genre: drama}]"), "a list of maps", "no names and colons"},
		{scene("never: [§{from: hot}]"), `this is a map with the key "from"`, "with no key"},
		{test("data: {hot: §[{a: 1}, {b: 2}]}, expect: {ids: []}"), "a list of maps", "{a: 0.9, b: 0.8}"},
		{step("limit: 3", "on_error: §keep"), `only a filter step takes the key "on_error"`, "nest it under"},
		{step("filter: dirty", "on_error: §kep"), `unknown on_error "kep"`, `"keep"`},
		{"defaults: {only: [video.§adult]}\n" + scene() + "\n  other: {recall: [hot]}", `video has no "adult"`, ""},
		{"defaults: {§never: }", "never has no value", "[]"},
		{step("model: §m"), `unknown model "m"`, ""},
		{model("build: §lambdamrt, features: {q: video.quality}"), `unknown method "lambdamrt"`, `"lambdamart"`},
		{model("build: logistic, features: §{}"), "has no features", "NAME: EXPRESSION"},
		{model("build: logistic, features: {q: video.§qualty}"), `video has no "qualty"`, `"quality"`},
		{model("build: logistic, features: {v: §video.vec}"), "cannot be a vector", "a number"},
		{model("build: logistic, features: {t: §now()}"), "cannot be a time", "age_days"},
		{model("build: logistic, features: {u: §params.uid}"), "made from a user's id", "a number or a flag"},
		{model("build: {method: logistic, labels: {like: §11}}, features: {q: 1}"), "from 1 to 10", ""},
		{model("build: logistic, labels: §{like: 1}, features: {q: 1}"), "belong in its build", "labels"},
		{model("build: logistic, store: §local, features: {q: 1}"), "cannot keep a model", "every node"},
		{model("build: logistic, scene: §other, features: {q: 1}") + "\n  other: {recall: [hot]}", "does not run the model", "model: m"},
		{"models: {§m: {features: {q: 1}}}\n" + step("model: m"), "where it comes from", "build: lambdamart"},
		{"models: {§hot: {build: logistic, features: {q: 1}}}\n" + step("model: hot"), "a source has the same name", "rename"},
		{model("file: §absent.txt, features: {q: 1}"), "cannot be used", "relative"},
		{fileModel("genre: video.genre, plain: 1"), `the feature "year", which the rules lack`, "add it"},
		{fileModel("genre: 1, plain: 1, year: 1"), "was trained on texts", "the text itself"},
		{fileModel("genre: video.genre, plain: video.genre, year: 1"), "does not name any categories", "pandas"},
		{built("§hott"), `unknown method "hott"`, `"hot"`},
		{built("§{keep: 5}"), `"method" is missing`, "method: hot"},
		{built("{method: ease, §lamda: 5}"), `unknown key "lamda"`, `"lambda"`},
		{built("{method: ease, lambda: §0}"), "a number from 0.01", "range"},
		{built("{method: next, window: §7}"), "not a duration", "7d"},
		{built("§hot"), "one list for the whole site", `add the option "by"`},
		{built("§als_vectors"), "just one field, a vector", "type: record"},
		{built("{method: hot, by: §genre}"), "not a field of a record", "video.genre"},
		{built("{method: hot, by: video.§genr}"), "genr", `"genre"`},
		{built("{method: hot, by: §video.quality}"), "is of type number", "text"},
		{built("{method: hot, by: §lower(video.genre)}"), "not an expression", "video.genre"},
		{source("{type: list, key: s, build: §history}"), "the key needs one placeholder", "{params.id}"},
		{source(`{type: text, key: "s_{params.uid}", build: §history}`), "makes lists", "type: list"},
		{built("ease") + "\n  t: {type: list, key: 's_{params.n}', build: §cosine}", "s is also built", "only one"},
		{"events: {watch: {prepend: §hott}}", `unknown source "hott"`, `"hot"`},
		{"events: {watch: {prepend: §dirty}}", "is of type flag", "a list"},
		{"events: {watch: {prepend: §s}}\n" + source("{value: hot}"), "is computed", "a key"},
		{"events: {share: §[]}", "nothing would record it", "add a journal"},
		{"events: {watch: {prepend: hot, add: §hot}}", "an action does one thing", "as a list"},
		{"events: {watch: [add: §hot]}", "hot is not a counter", "half_life"},
		{"events: {watch: [{remove: hot, key: §params.uid}]}", "no placeholder to fill", "remove key"},
		{"events: {watch: [{remove: hot, §amount: 2}]}", `unknown key "amount"`, ""},
		{"events: {watch: [prepend: §s]}\n" + source("{type: list, key: s, half_life: 1d}"), "s is a counter", "add: s"},
		{"events: {watch: [add: §s]}\n" + source("{type: record, key: 's{item.id}', fields: {n: {type: number, half_life: 1d}}}"), "of type record", "RECORD.FIELD"},
		{"events: {watch: [add: §s.m]}\n" + source("{type: record, key: 's{item.id}', fields: {n: {type: number, half_life: 1d}}}"), `no field "m"`, "are n"},
		{"events: {watch: [remove: §s.n]}\n" + source("{type: record, key: 's{item.id}', fields: {n: {type: number, half_life: 1d}}}"), "is a field", "name a list"},
		{"events: {watch: [{add: s.n, id: §hot}]}\n" + source("{type: record, key: 's{params.uid}', fields: {n: {type: number, half_life: 1d}}}"), "id can only replace", "key"},
		{source("{type: list, key: s, keep: §5}"), "only a counter list takes keep", "half_life"},
		{source("{type: text, key: s, half_life: §1d}"), "only a list, or a number field", "fields"},
		{source("{type: list, key: s, half_life: 1d, build: §hot}"), "takes no method", "remove build"},
		{source("{type: record, key: s, fields: {n: {type: text, half_life: §1d}}}"), "only a number field", "type: number"},
		{source("{type: record, key: s, fields: {n: {type: number, half_life: 1d, default: §1}}}"), "starts from 0", "remove"},
		{source("{type: list, key: s, expires: §1d}"), "only a source that events write", "remove expires"},
		{"sources:\n  §s: {type: list, key: s, half_life: 1d, tiers: [{store: embedded, format: json}]}", "the format json cannot hold", "no format"},
		{"sources:\n  §s: {type: list, key: s, half_life: 1d}\n  t: {type: list, key: s}", "another half_life or keep", "alike"},
		{"events: {watch: {prepend: §s}}\n" + source("{type: list, each: hot, key: 's_{each.id}'}"), "reads many keys", "add key"},
		{"events: {watch: {prepend: §s}}\n" + tiered("list", "[{store: r, format: set}]"), "has no front", "zset"},
		{"params: {item: text}\nevents: {§watch: {prepend: hot}}", "a param of that name", "rename"},
		{step("blend: {shares: {§hott: 1}}"), `unknown recall entry "hott"`, `"hot"`},
		{step("blend: {shares: §{hot: 0}}"), "no entry has a share", "NAME: 3"},
		{step("blend: {shares: {hot: §-1}}"), "not a share", "from 0"},
		{step("§shuffle"), "a step must be a map", "shuffle: {} if it has none"},
		{step("diversify: {by: video.vec, method: §ddp}"), `unknown method "ddp"`, `"dpp"`},
		{step("diversify: {by: video.vec, strength: §2}"), "a number from 0 to 1", "range"},
		{step("diversify: §video.quality"), "compared by a number", "a vector"},
		{scene("pins: [§{from: hot}]"), `"positions" is missing`, "from 1"},
		{scene("pins: [{from: hot, positions: [§0]}]"), "from 1 to 10000", "range"},
		{scene("pins: [{from: hot, positions: [2, §2]}]"), "listed twice", "remove"},
		{scene("paging: §20"), "not a flag", "true"},
		{scene("rows: §video.vec"), "cannot be grouped by a vector", "text"},
		{scene("rows: {by: video.genre, min: 3, max: §2}"), "less than min", "raise"},
		{step("filter: experiments.§e == 'a'"), `experiments has no "e"`, ""},
		{"experiments: {e: {by: §hot, arms: {a: 1}}}", "assigns arms by text or a number", "params.uid"},
		{"experiments: {e: {by: §item.id, arms: {a: 1}}}", "per item", "steps"},
		{"experiments: {e: {by: params.uid, arms: §{a: 0}}}", "no arm has a share", "control"},
		{goal("§g: {}"), "does not say what to measure", "count"},
		{goal("g: {any: watch, count: §watch}"), "both any and count", "two goals"},
		{goal("g: {count: §wacth}"), `unknown event "wacth"`, `"watch"`},
		{goal("g: {count: watch, per: §shown}"), `unknown event "shown"`, "shown: []"},
		{goal("g: {count: §[]}"), "no event is named", "watch"},
		{goal("g: {sum: §params.n}"), "which events", "of: watch"},
		{goal("g: {count: watch, of: §watch}"), "only with sum", "remove"},
		{goal("g: {any: watch, per: §pages}"), "cannot have per", "count"},
		{goal("g: {any: §pages}"), "has had a page", "count: pages"},
		{goal("g: {sum: §video.quality, of: watch}"), "does not record video.quality", "as a param"},
		{goal("g: {any: watch, when: §dirty}"), "does not record dirty", "as a param"},
		{source("{value: experiments.e}") + "\nexperiments: {e: {by: §s, arms: {a: 1}}}", "s -> experiments.e -> s", "cycle"},
		{"experiments: {e: {by: params.uid, arms: {a: 1}}}\n" + test("arms: {e: §b}, expect: {ids: []}"), `unknown arm "b"`, "a"},
		{"§scens: {}", `unknown key "scens"`, `"scenes"`},
		{"sources:\n  §hot: {type: list, key: other}", "defined twice: here and at a.yaml:4:3", "rename"},
		{"steps:\n  x: []\n  §x: []", "here and at b.yaml:2:3", "rename"},
		{"params:\n§\tx: text", "not valid YAML", "spaces"},
		{"params:\n  x:\u00a0text\n  y§: text", "not valid YAML", "no-break space"},
		{"params: {x: text}\n§\xff", "not UTF-8", "UTF-8"},
		{"params: §[a, b]", "a map is needed", "name: value"},
		{"params: {x: {type: text, default: §'${RECOD_UNSET}'}}", "RECOD_UNSET is not set", ":-DEFAULT"},
		{"params: {x: §txt}", `unknown type "txt"`, `"text"`},
		{"params: {x: §string}", `unknown type "string"`, `"text"`},
		{"params: {§x:text}\nsources: {s: {value: params.x}}", "one word", "space"},
		{"§param: {x: text}\nsources: {s: {value: params.x}}", `unknown key "param"`, `"params"`},
		{scene("§never:"), "never has no value", "[]"},
		{scene("never: [§318]"), "where a list", `'["318"`},
		{scene(`never: ["§zebra"]`), `unknown name "zebra"`, `'"zebra"'`},
		{step("filter: §score > 1"), `unknown name "score"`, `"item.score"`},
		{step("filter: §not item.id in hot"), "mismatched type", "not in"},
		{test("expect: §{excludes: []}"), "cannot fail", "ids"},
		{"params: {§seed: text}", "reserved", "my_seed"},
		{"params: {§a-b: text}", "cannot be a name", "letters"},
		{"params: {x: {type: number, default: §ten}}", "not a number", "number"},
		{"stores: {x: {type: §embbedded}}", "unknown type of store", `"embedded"`},
		{"stores: {local: {size: §64}}", "not a size", "MiB"},
		{"stores: {local: {§servers: x}}", "unknown key (hidden)", "size"},
		{"defaults: {tiers: [§local, embedded]}", "needs a ttl", "ttl: 1m"},
		{"defaults: {tiers: §[{store: local, ttl: 1m}]}", "no storage", "embedded"},
		{"defaults: {tiers: [{store: embedded, ttl: §1m}]}", "takes no ttl", "local"},
		{"tiers: {quick: [embedded]}\n" + source("{type: list, key: s, tiers: §quik}"), "unknown tier list", `"quick"`},

		{defaults + "stores: {m: §{type: memcached}}", `"servers" is missing`, "HOST:PORT"},
		{defaults + "stores: {m: {type: memcached, servers: §[]}}", "no servers", "HOST:PORT"},
		{defaults + "stores: {m: {type: memcached, servers: §[a, 'a:11211']}}", "listed twice", "remove"},
		{defaults + "stores: {m: {type: memcached, servers: [§a:b]}}", "not a host and a port", "11211"},
		{defaults + "stores: {m: {type: memcached, servers: a, replicas: §2}}", "need as many servers", "lower"},
		{defaults + "stores: {m: {type: memcached, servers: a, placement: §katama}}", "unknown placement", `"ketama"`},
		{defaults + "stores: {r: {type: redis, servers: §redis://:secret@host}}", "not a URL", "options"},
		{defaults + "stores: {r: {type: redis, servers: §[a, b]}}", "Cluster or Sentinels", "cluster: true"},
		{defaults + "stores: {r: {type: redis, servers: a, cluster: true, db: §1}}", "only database 0", "remove"},
		{defaults + "stores: {r: {type: redis, servers: a, tls: §{cert: c.pem}}}", "both cert and key", "same file"},
		{defaults + "stores: {h: {type: hbase, zookeeper: a, table: §a b}}", "name of a table", "NAMESPACE"},
		{defaults + "stores: {h: {type: hbase, zookeeper: a, table: t, column: §v}}", "not a column", "FAMILY"},
		{tiered("list", "[r, §{store: m, ttl: 1m}]"), "must come before the storage", "nearest first"},
		{tiered("list", "[{store: m, ttl: 1m}, §{store: local, ttl: 1m}, r]"), "must be the first", "nearest first"},
		{strings.Replace(tiered("list", "[{store: m, format: §text}]"), "servers: a", "servers: [a, b], replicas: 2", 1), "has replicas", "a second store"},
		{defaults + "stores: {r: {type: redis, servers: a, username: §ann}}", "needs a password", "add one"},
		{tiered("list", "[r, §r]"), "listed twice", "remove"},
		{tiered("list", "[{store: r, ttl: 1m, format: §json}]"), `does not take "format"`, "the ttl"},
		{tiered("list", "[{store: r, timeout: §1s}]"), "takes no timeout", "source"},
		{tiered("list", "[{store: r, column: §d:v}]"), `does not take "column"`, "HBase"},
		{tiered("list", "[{store: m, format: §zset}]"), "needs a Redis store", "json"},
		{tiered("list", "[{store: m, format: §jsno}]"), "unknown format", `"json"`},
		{tiered("text", "[{store: r, format: §set}]"), "cannot hold", "native, json, text"},
		{tiered("list", "[{store: r, separator: §x}]"), "only the format text", "format: text"},
		{tiered("list", "[{store: r, format: text, score_separator: §.}]"), "part of a score", "no digit"},
		{tiered("list", `[{store: r, format: text, separator: §":"}]`), "entries cannot be split", "different"},
		{tiered("list", `[{store: r, key: "§x_{params.other}"}]`), "only the prefix and suffix", "{key}"},
		{tiered("list", "[m], bloom: §b") + "\nblooms: {b: {store: r, capacity: 9}}", "cannot be listed", "HBase"},
		{tiered("list", "[r], bloom: §bb") + "\nblooms: {b: {store: r, capacity: 9}}", "unknown Bloom filter", `"b"`},
		{"blooms: {b: {store: §local, capacity: 9}}", "cannot hold a Bloom filter", "embedded"},
		{"blooms: {b: {store: embedded, capacity: 9, error_rate: §1%}}", "not a rate", "0.01"},
		{source("{type: list, key: s, bloom: §b}") + "\nblooms: {b: {store: embedded, capacity: 9}}", "only one key", "remove"},

		{source("{type: list, §kay: x}"), `unknown key "kay"`, `"key"`},
		{"sources:\n  §s: {type: list}", "does not say where its value comes from", "add key"},
		{"sources:\n  §item: {value: '1'}", "reserved", "my_item"},
		{source("{value: '1', tiers: §[embedded]}"), `does not take "tiers"`, "remove"},
		{source("{type: §record, key: s}"), "needs fields", "title"},
		{source("{type: list, key: s, stale: §5}"), "not a duration", "unit"},
		{source("{type: list, key: s, absent_ttl: §forever}"), "needs a shared cache", "duration"},
		{source("{type: list, key: s, on_error: §ignore}"), "unknown on_error", "degrade, fail"},
		{source("{type: list, key: §{params.uid}}"), "as a map", "quotes"},
		{source(`{type: list, key: "s_§{params.uid"}`), "unmatched", "{{"},
		{source(`{type: list, key: "视频_{params.§uuid}"}`), `params has no "uuid"`, `"uid"`},
		{source(`{type: list, key: "s_{§uid}"}`), `unknown name "uid"`, `"params.uid"`},
		{source(`{type: list, key: "s_{§hot}"}`), "cannot hold a list", "each"},
		{source(`{type: list, key: "s_{§each.id}"}`), `"each" is not available here`, `has the option "each"`},
		{source(`{type: list, key: "s_{item.§score}"}`), "cannot use item.score", "source"},
		{source(`{type: list, each: hot, key: §s}`), "same for every element", "{each.id}"},
		{source(`{type: list, each: §take(hot, 5), key: "s_{each.id}"}`), "splits this expression at its comma", "quotes"},
		{source(`{type: text, key: "s_{t}"}`) + "\n  t: {value: §s}", "s -> t -> s", "cycle"},

		{"scenes: {home: §{limit: 5}}", `"recall" is missing`, "add recall"},
		{"scenes: {home: {recall: [§take(hot, 5), hot]}}", "splits this expression at its comma", "quotes"},
		{"scenes: {home: {recall: [hot, §hot]}}", `two entries named "hot"`, "name:"},
		{"scenes: {home: {recall: [§dirty]}}", "type flag, where a list", "list"},
		{scene("limit: §1001"), "from 1 to 1000", "digits"},
		{scene("merge: §max"), `unknown merge "max"`, "rank, sum"},
		{scene("never: [§item.id]"), "per item", "filter"},
		{scene("fields: {v: §video}"), "cannot be used alone", "genre"},
		{step("§fliter: dirty"), `unknown key "fliter"`, `"filter"`},
		{step("§filter: dirty", "score: 1"), "more than one step", "- "},
		{step("§when: dirty"), "does nothing", "filter"},
		{step("filter: §! dirty"), "reads this \"!\" as a tag", "not"},
		{step("filter: §!dirty"), "reads this \"!\" as a tag", "not"},
		{step("filter: §any(hot, # == item.id)"), "start of a comment", "quotes"},
		{step(`filter: §video.genre == "a #1"`), "start of a comment", "quotes"},
		{step("filter: §video.quality"), "type number, where a flag", "compare"},
		{step("filter: video.genre §> 1"), "mismatched types text and int", "convert"},
		{step("filter: video.genre matches §params.uid"), "must be a string literal", "contains"},
		{step("score: 1", "when: §video.quality > 0"), "video is per item", "filter"},
		{step("score: video.§qualty"), `video has no "qualty"`, `"quality"`},
		{step("score: >", "  item.score *", "  §sqr(2)"), `unknown function "sqr"`, `"sqrt"`},
		{step("score: §score(item.id, hot)"), "score(LIST, ID)", "arguments"},
		{step("score: item.scores.§hott"), `item.scores has no "hott"`, `"hot"`},
		{step("score: item.§later") + "\n      - set: {later: 1}", `item has no "later"`, "choose"},
		{step("set: {a: §nope}") + "\n      - score: item.a", `unknown name "nope"`, "choose"},
		{step("set: {§rank: 1}"), "reserved", "my_rank"},
		{step("set: {a: 1}") + "\n      - set: {§a: dirty}", "cannot become flag", "another name"},
		{step("sort: §video.vec"), "type vector, where a number", "number"},
		{step("spread: §{by: video.genre}"), `"window" is missing`, "consecutive"},
		{step("use: a") + "\nsteps: {a: [{use: b}], b: [{use: §a}]}", "a -> b -> a", "cycle"},
		{"steps: {unused: [{score: item.anything + §nope}]}", `unknown name "nope"`, "choose"},

		{"stores: {local: {path: §x}}", "never saved", "save_every"},
		{"stores: {c: {type: memcached, servers: {zookeeper: z, path: §recod}}}\ndefaults: {tiers: [c]}", "not a path in ZooKeeper", "/recod"},
		{"stores: {c: {type: redis, servers: §{path: /a}}}\ndefaults: {tiers: [c]}", `"zookeeper" is missing`, "HOST:PORT"},
		{moving("old: mc, new: §local"), "cannot be part of a migration", "network store"},
		{moving("old: mc, new: §m"), "cannot be part of a migration", "network store"},
		{moving("old: mc, new: §mc"), "named twice", "another"},
		{moving("old: mc, new: §rds"), "unknown store (hidden)", `"rd"`},
		{moving("old: mc, new: §other"), "different prefixes", "same"},
		{moving("old: mc, new: §twin"), "share a server", "other servers"},
		{moving("old: mc, new: rd") + "blooms: {b: {capacity: 1, store: §m}}", "cannot be kept in a migration store", "keep it in mc"},
		{moving("old: mc, new: rd") + "tiers: {t: [{store: m, format: §zset}]}", "needs a Redis store", "native"},
		{moving("old: mc, new: embedded") + "tiers: {t: [{store: m, ttl: §1m}]}", "takes no ttl", "local"},
		{moving("old: hb, new: rd") + "tiers: {t: [{store: m, column: §'d:x'}]}", `rd, which is part of this migration, does not take "column"`, "default column"},
		{"monitors: {m: {scene: §hom}}\nscenes: {home: {recall: [hot]}}", `unknown scene "hom"`, `"home"`},
		{"monitors: {m: {scene: home, min_items: §21}}\nscenes: {home: {recall: [hot]}}", "at most 20", "lower min_items to"},
		{"monitors: {§m: {scene: home}}\nscenes: {home: {recall: [hot]}}\nparams: {a: {type: text, required: true}}", "a is required", "params"},
		{"alarms: {webhook: §'localhost:9093'}", "not an http or https URL", "/api/v2/alerts"},
		{"alarms: {labels: {§node: a}}", "reserved", "my_node"},
		{"alarms: {store_error_rate: §5}", "from 0 to 1", "fraction"},
		{"alarms: {§webhok: 'http://a'}", "unknown key (hidden)", `"webhook"`},

		{test("expect: §{}"), "cannot fail", "ids"},
		{test("params: {§usid: 1}, expect: {ids: []}"), `unknown param "usid"`, `"uid"`},
		{test("data: {dirty: §true}, expect: {ids: []}"), "has a placeholder", "VALUE"},
		{test("data: {video: {a: {§genr: x}}}, expect: {ids: []}"), `unknown field "genr"`, `"genre"`},
		{test("failing: [§hott], expect: {ids: []}"), `unknown source "hott"`, `"hot"`},
	} {
		expectMistake(t, c.text, c.message, c.hint)
	}
}

// expectMistake checks that a text has exactly one mistake, at the §.
func expectMistake(t *testing.T, text, message, hint string) {
	t.Helper()
	before, after, _ := strings.Cut(text, "§")
	_, _, err := load(base, before+after)
	problems, _ := errors.AsType[rules.Problems](err)
	lines := strings.Split(before, "\n")
	line, column := len(lines), utf8.RuneCountInString(lines[len(lines)-1])+1
	if len(problems) != 1 {
		t.Errorf("%s\nhas %d mistakes:\n%v", text, len(problems), err)
		return
	}
	p := problems[0]
	if p.File != "b.yaml" || p.Line != line || p.Column != column || !strings.Contains(p.Message, message) || !strings.Contains(p.Hint, hint) {
		t.Errorf("%s\ngives %v\nwant %d:%d, %q and %q", text, p, line, column, message, hint)
	}
}

func TestAllMistakesAreReportedInOrder(t *testing.T) {
	_, _, err := load(scene("limit: 0", `fields: {标题: vidoe.genre + video.genr}`), base+"  x: {type: lst, key: x}")
	want := `a.yaml:4:12: "0" is not a whole number from 1 to 1000
      limit: 0
             ^ write one in that range, in digits
a.yaml:5:18: unknown name "vidoe"
      fields: {标题: vidoe.genre + video.genr}
                     ^ did you mean "video"?
a.yaml:5:38: video has no "genr"
      fields: {标题: vidoe.genre + video.genr}
                                         ^ did you mean "genre"?
b.yaml:7:13: unknown type "lst"
    x: {type: lst, key: x}
              ^ did you mean "list"?`
	if fmt.Sprint(err) != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestANegationIsNotLostAfterAnyKindOfLineEnd(t *testing.T) {
	for _, end := range []string{"\r", "\u0085", "\u2028", "\u2029"} {
		_, _, err := load(base, "# pasted"+end+"# text\n"+scene("only: ! (item.id in hot)"))
		if text := fmt.Sprint(err); !strings.Contains(text, "b.yaml:6:11: YAML reads this") || !strings.Contains(text, "only: ! (item") {
			t.Errorf("after %q the error is %v", end, err)
		}
	}
}

func TestRulesThatWouldExplodeAreRefused(t *testing.T) {
	aliases, uses := "steps:\n  a0: &a0 [{limit: 1}]\n", "steps:\n  a0: [{limit: 1}]\n"
	for i := 1; i < 40; i++ {
		aliases += fmt.Sprintf("  a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
		uses += fmt.Sprintf("  a%d: [{use: a%d}, {use: a%[2]d}]\n", i, i-1)
	}
	chain := "sources:\n  s5000: {value: hot}\n"
	for i := range 5000 {
		chain += fmt.Sprintf("  s%d: {value: s%d}\n", i, i+1)
	}
	for text, want := range map[string]string{
		chain:               "sources is longer than the limit of 1000",
		aliases:             "past the limit of 500000 nodes",
		"steps: &a {x: *a}": "refer to themselves",
		uses:                "more than the limit of 1000 steps",
		step("score: 1" + strings.Repeat(" + 1", 300)):                                               "limit of 500 nodes",
		step("filter: '" + strings.Repeat("(", 40) + "true" + strings.Repeat(" ?: true)", 40) + "'"): "limit of 500 nodes",
	} {
		if _, _, err := load(base, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %.300v, want %q", err, want)
		}
	}
}

func TestWhatCannotBeMeantIsWarnedOf(t *testing.T) {
	for text, want := range map[string]string{
		step(`filter: params.uid == ""`):                                                                   `params.uid is never ""`,
		step(`score: video.quality ?? 1`):                                                                  "video.quality is never nil",
		tiered("list", "[m]") + "\n" + scene("never: [s]"):                                                 "can evict keys",
		built("history") + "\nevents: {w: {prepend: s, keep: 5}}":                                          "one event cuts it to 5",
		built("history") + "\n  t: {type: list, key: 't_{params.uid}', build: cosine}":                     "the same expression fills both",
		"experiments: {e: {by: params.uid, arms: {a: 1}}}\n" + step(`filter: experiments.e in ["a", "b"]`): `experiments.e is never "b"`,
		scene("steps: [blend: {shares: {hot: 70%}}, diversify: video.vec]"):                                "undoes the blend",
		scene("pins: [{from: hot, positions: 25}]"):                                                        "does not reach this position",
		"experiments: {e: {by: params.uid, arms: {a: 1}, goals: {g: {count: pages}}}}":                     "the rules have no journal",
		"experiments: {e: {by: random(), arms: {a: 1}}}":                                                   "cannot keep a user in one arm",
		step(`filter: hot != nil`):                                                                         "hot is never nil",
		source(`{type: list, key: "s_{{params.uid}}"}`):                                                    "the same for every request",
	} {
		if _, warnings, err := load(base, text); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0].Message, want) {
			t.Errorf("%s gives %v and %v", text, err, warnings)
		}
	}
}

func TestTheWarningAboutGoalsPointsAtTheFirstGoal(t *testing.T) {
	_, warnings, err := load(base, "experiments:\n  e:\n    by: params.uid\n    arms: {a: 1}\n    goals:\n      g: {count: pages}\n")
	if err != nil || len(warnings) != 1 || warnings[0].Line != 6 || warnings[0].Column != 7 {
		t.Errorf("got %v and %+v", err, warnings)
	}
}

func TestKeysThatCanClashAreWarnedOf(t *testing.T) {
	for options, clashes := range map[string]bool{
		`{type: list, key: "v_top_{params.uid}"}`:                true,
		`{type: list, key: "{params.uid}"}`:                      true,
		`{type: list, key: "h{params.uid}t"}`:                    true,
		`{type: list, key: du_all}`:                              true,
		`{type: text, key: "du_{params.n}"}`:                     true,
		`{type: flag, key: "du_{params.n}"}`:                     false, // the same data
		`{type: list, key: "hot{params.uid}"}`:                   false, // a placeholder is never empty
		`{type: list, key: "vtop_{params.uid}"}`:                 false,
		`{type: list, key: "v_top_{params.uid}", tiers: [disk]}`: false,
	} {
		_, warnings, err := load(base, "stores: {disk: {type: embedded}}\n"+source(options))
		if err != nil || (len(warnings) > 0) != clashes {
			t.Errorf("%s gives %v and %v", options, err, warnings)
		}
	}
}

func TestRulesWithARemoteStoreHaveNoDefaultTiers(t *testing.T) {
	_, _, err := load(base, strings.TrimPrefix(remote, defaults))
	if text := fmt.Sprint(err); strings.Count(text, "no default tiers") != 1 || !strings.HasPrefix(text, "a.yaml:4:3") {
		t.Errorf("the error is %v", err)
	}
}
