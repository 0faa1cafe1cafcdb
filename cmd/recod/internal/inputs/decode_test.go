package inputs

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/input"
)

func load(text string) (*plan.Plan, error) {
	kinds := catalog.New()
	kinds.Supplied = []string{"main"}
	p, _, err := rules.Load([]rules.File{{Path: "rules.yaml", Data: []byte(text)}}, kinds)
	return p, err
}

func TestMistakesInAnInputAreReported(t *testing.T) {
	const kafka = "kafka: {brokers: k, topic: t}"
	for inputs, want := range map[string]string{
		"a: {event: watch}":                                                "kafka",
		"a: {" + kafka + ", event: wach}":                                  `did you mean "watch"?`,
		"a: {" + kafka + ", members: {user: id}}":                          "unknown param (hidden)",
		"a: {" + kafka + ", members: {uid: user.}}":                        "is not a member of a message",
		"a: {" + kafka + ", optional: [user]}":                             "unknown param",
		"a: {" + kafka + ", ignore: [user]}":                               "unknown param",
		"a: {" + kafka + ", only: {type: []}}":                             "every message would be skipped",
		"a: {kafka: {brokers: k, topic: t, start: today}}":                 "is not a time",
		"a: {" + kafka + "}, b: {kafka: {brokers: k, topic: t, group: b}}": "<nil>",
		"a: {" + kafka + "}, b: {" + kafka + "}":                           "each would get only some messages",
	} {
		if _, err := load(siteRules + "inputs: {" + inputs + "}"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", inputs, err, want)
		}
	}
	loop := strings.Replace(siteRules, "journal: {}", "journal: {"+kafka+"}", 1) + "inputs: {a: {" + kafka + "}}"
	if _, err := load(loop); !strings.Contains(fmt.Sprint(err), "the journal writes to this topic") {
		t.Errorf("an input of the journal's topic gave %v", err)
	}
}

// mapped returns a plan whose input has members, and a decoder.
func mapped(t testing.TB) (*plan.Plan, *decoder) {
	p, err := load((&topic{address: "k"}).rules("", "members: {uid: user.id, time: at, event: event}, optional: [uid, time, event]"))
	must(t, err)
	return p, &decoder{logger: slog.New(slog.DiscardHandler)}
}

func TestDecoding(t *testing.T) {
	p, d := mapped(t)
	for body, want := range map[string]string{
		`{"user": {"id": 12345678901234567890}, "item": 5, "seconds": 1.5}`: "watch map[seconds:1.5 uid:12345678901234567890] 5[] 1600000000",
		`{"event": "forget", "items": ["a", "b"], "at": 1700000000000}`:     "forget map[] [a b] 1700000000",
		`{"uid": "unmapped", "user": 7, "item": "a", "tags": [{}]}`:         "watch map[] a[] 1600000000",
		`{"item": "a", "items": ["b"]}`:                                     "not both",
		`{"item": {"id": "a"}}`:                                             "cannot be an object",
		`{"event": 1, "item": "a"}`:                                         "name as text",
		`[{"item": "a"}]`:                                                   "must be a JSON object",
		strings.Repeat(" ", limit.RequestBytes+1):                           "the limit is",
	} {
		event, err := d.decode(p, p.Inputs[0], input.Message{Body: []byte(body), Time: time.Unix(1_600_000_000, 0)})
		got := fmt.Sprint(event.Name, " ", event.Params, " ", event.Item, event.Items, " ", event.Time.Unix())
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%.80s: got %q, want %q", body, got, want)
		}
	}
}

func TestAnInputsOptionsSayWhatIsRead(t *testing.T) {
	const nested = "members: {uid: user.id, item: content.video.id}"
	for _, c := range []struct{ options, body, want string }{
		{nested, `{"user": {"id": 7}, "content": {"video": {"id": "a"}}, "items": [1]}`, "watch map[uid:7] a[]"},
		{nested, `{"user": null, "content": {"video": {"id": "a"}}}`, "watch map[uid:<nil>] a[]"},
		{nested, `{"user": {"name": 7}, "content": {"video": {"id": "a"}}}`, "has no user.id, which holds uid"},
		{nested, `{"user": {"id": 7}, "content": {}}`, "has no content.video.id, which holds item"},
		{nested, `{"user": {"id": 7}, "content": {"video": {"id": {}}}}`, "(item is the message's content.video.id)"},
		{"members: {uid: user}, optional: uid", `{"item": "a"}`, "watch map[] a[]"},
		{"members: {items: videos}", `{"uid": 7, "videos": ["a"], "item": {}}`, "watch map[uid:7] [a]"},
		{"members: {uid: time.keeper}", `{"time": {"keeper": 7}, "item": "a"}`, "watch map[uid:7] a[]"},
		{"members: {item: data.video}", `{"data": {"user": 7, "video": "a"}}`, "has no uid"},
		{"members: {event: event.type}", `{"event": {"type": "ban"}, "item": "a", "by": 1}`, "ban map[] a[]"},
		{"", `{"uid": 7, "item": "a", "event": "video_played"}`, "watch map[uid:7] a[]"},
		{"", `{"uid": 7, "item": "a", "event": {"type": "play"}}`, "watch map[uid:7] a[]"},
		{"", `{"item": "a"}`, "watch map[] a[]"},
		{"", `{"user": 7, "item": "a"}`, "has no uid"},
		{"", `{"uid": null, "item": "a", "player": 2}`, "watch map[uid:<nil>] a[]"},
		{"optional: [uid]", `{"item": "a", "player": 2}`, "watch map[] a[]"},
		{"ignore: [time, seconds]", `{"uid": 7, "item": "a", "time": "1:05", "seconds": {}}`, "watch map[uid:7] a[]"},
		{"only: {event.type: [play, replay], v: 2}", `{"uid": 7, "item": "a", "event": {"type": "replay"}, "v": 2}`, "watch map[uid:7] a[]"},
		{"only: {event.type: [play, replay], v: 2}", `{"event": {"type": "pause"}}`, errUnwanted.Error()},
		{"only: {typ: play}", `{"uid": 7, "item": "a", "type": "play"}`, "has no typ,"},
	} {
		p, err := load((&topic{address: "k"}).rules("", c.options))
		must(t, err)
		d := decoder{logger: slog.New(slog.DiscardHandler)}
		event, err := d.decode(p, p.Inputs[0], input.Message{Body: []byte(c.body)})
		got := fmt.Sprint(event.Name, " ", event.Params, " ", event.Item, event.Items)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with {%s}: got %q, want %q", c.body, c.options, got, c.want)
		}
	}
}

// FuzzDecode checks that no member reaches the engine as a param unless the rules declare it.
func FuzzDecode(f *testing.F) {
	f.Add(`{"user": {"id": 7}, "item": "a", "at": "2024-01-31T18:30:00Z", "other": [1, {}]}`)
	f.Add(`{"event": "forget", "items": [1, "b"], "seconds": 3, "user": null}`)
	p, d := mapped(f)
	f.Fuzz(func(t *testing.T, body string) {
		event, _ := d.decode(p, p.Inputs[0], input.Message{Body: []byte(body)})
		for name := range event.Params {
			_, err := p.Param(name)
			must(t, err)
		}
	})
}
