package abi

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/plugins/plugintest"
	"github.com/recod/recod/value"
)

const outputs = "outputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, ids: text, request: vector}"

var types = map[string]value.Type{
	"text": value.TextType, "number": value.NumberType, "flag": value.FlagType,
	"time": value.TimeType, "list": value.ListType, "vector": value.VectorType,
}

func valueOf(t value.Type, x any) value.Value {
	switch x := x.(type) {
	case string:
		return value.Value{Text: x}
	case bool:
		return value.OfFlag(x)
	case float64:
		return value.Value{Num: x}
	}
	vector, list := []float64{}, value.Heap.NewList(len(x.([]any)))
	for _, element := range x.([]any) {
		if entry, ok := element.(map[string]any); ok {
			list.Add(value.NewEntry(entry["id"].(string), entry["score"].(float64)))
		} else {
			vector = append(vector, element.(float64))
		}
	}
	if t == value.ListType {
		return value.Value{Ref: list}
	}
	return value.Value{Ref: vector}
}

// callOf lays a vector's items out as a frame might: backwards, with dropped rows between them.
func callOf(t testing.TB, v plugintest.Vector) *Call {
	d, err := ParseDescription([]byte(outputs))
	if err != nil {
		t.Fatal(err)
	}
	size := 2*len(v.Takes.IDs) + 1
	c := &Call{
		Description: d, Arena: &value.Arena{}, Now: time.UnixMilli(int64(v.Takes.Now)), Seed: v.Takes.Seed,
		IDs: make([]string, size), Scores: make([]float64, size),
	}
	for i, id := range v.Takes.IDs {
		row := size - 2 - 2*i
		c.Rows, c.IDs[row], c.Scores[row] = append(c.Rows, int32(row)), id, v.Takes.Scores[i]
	}
	for _, column := range v.Takes.Values {
		given := Value{Name: column.Name, Column: value.Heap.NewColumn(types[column.Type], size), Rows: c.Rows[:len(column.Values)]}
		for i, x := range column.Values {
			given.Set(value.Heap, c.Rows[i], valueOf(given.Type, x))
		}
		c.Values = append(c.Values, given)
	}
	return c
}

func TestBatchesAreThoseOfTheVectors(t *testing.T) {
	for _, v := range plugintest.Vectors(t, "../..") {
		c := callOf(t, v)
		batch := bytes.Repeat([]byte{0xff}, c.Size()) // as a guest's memory may be
		c.Put(batch)
		if !bytes.Equal(batch, v.Batch) {
			t.Errorf("%s:\ngot  %x\nwant %x", v.Name, batch, v.Batch)
		}
	}
}

func TestRepliesAreReadAsTheVectorsSay(t *testing.T) {
	for _, v := range plugintest.Vectors(t, "../..") {
		c := callOf(t, v)
		reply := append(slices.Clone(v.Reply), "the rest of a guest's memory"...)
		err := c.Read(reply)
		clear(reply)
		if reported, ok := errors.AsType[*ReportedError](err); ok && reported.Message == v.Gives.Error {
			continue
		} else if err != nil || v.Gives.Error != "" {
			t.Fatalf("%s: %v", v.Name, err)
		}
		expect := func(what string, got, want any) {
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s: %s is %v, want %v", v.Name, what, got, want)
			}
		}
		expect("whether it has rows", c.Reply.HasRows, v.Gives.Rows != nil)
		expect("whether it has scores", c.Reply.Scores != nil, v.Gives.Scores != nil)
		if c.Reply.HasRows {
			expect("the number of rows", len(c.Reply.Rows), len(v.Gives.Rows))
		}
		for i, at := range v.Gives.Rows {
			expect("a row", c.Reply.Rows[i], c.Rows[at])
		}
		for i, score := range v.Gives.Scores {
			expect("a score", c.Reply.Scores[c.Rows[i]], score)
		}
		for _, output := range v.Gives.Outputs {
			column := c.Reply.Outputs[Find(c.Description.Outputs, output.Name)]
			for i, x := range output.Values {
				if got, want := column.At(c.Rows[i]), valueOf(column.Type, x); column.Type == value.ListType {
					expect(output.Name, got.List().Entries(), want.List().Entries())
				} else {
					expect(output.Name, got, want)
				}
			}
		}
	}
}

// chunkOf returns a chunk, given its payload as uint32s, float64s and bytes.
func chunkOf(r role, t value.Type, name string, count uint32, payload ...any) []byte {
	b := make([]byte, chunkHeader)
	le.PutUint32(b[4:], count)
	le.PutUint32(b[8:], uint32(r)|uint32(typeCodes[t])<<16)
	le.PutUint32(b[12:], uint32(len(name)))
	b = append(b, append([]byte(name), make([]byte, aligned(len(name))-len(name))...)...)
	for _, part := range payload {
		b, _ = binary.Append(b, le, part)
	}
	b = append(b, make([]byte, aligned(len(b))-len(b))...)
	le.PutUint32(b, uint32(len(b)))
	return b
}

func replyOf(chunks ...[]byte) []byte {
	body := slices.Concat(chunks...)
	return append(le.AppendUint32(le.AppendUint32(nil, uint32(replyHeader+len(body))), Version), body...)
}

func TestBadRepliesAreRefused(t *testing.T) {
	type u = []uint32
	type f = []float64
	nan, keeps := math.NaN(), plugintest.Keeps
	scores := chunkOf(scoresRole, value.NumberType, "", 3, f{1, nan, 3})
	flags := chunkOf(outputRole, value.FlagType, "f", 3, []byte{1, 0, 2})
	const many = limit.PluginListEntries + 1
	for want, reply := range map[string][]byte{
		"":                                    replyOf(scores, flags, keeps(2, 0)), // the NaN is dropped
		"it is cut short":                     {8, 0, 0},
		"of version 2":                        {8, 0, 0, 0, 2, 0, 0, 0},
		"larger than the limit of 32 MiB":     {0, 0, 0, 0xff, 1, 0, 0, 0},
		"it has the impossible size 16":       {16, 0, 0, 0, 1, 0, 0, 0},
		"a chunk is cut short":                replyOf(make([]byte, 8)),
		"a chunk has the impossible size 0":   replyOf(make([]byte, 16)),
		"unexpected role 1":                   replyOf(chunkOf(idsRole, value.TextType, "", 0)),
		"keeps row 3, but the batch has":      replyOf(keeps(0, 3)),
		"keeps row 4294967295":                replyOf(keeps(math.MaxUint32)),
		"keeps row 1 twice":                   replyOf(keeps(1, 2, 1)),
		"gives the rows twice":                replyOf(keeps(1), keeps(2)),
		"rows is cut short":                   replyOf(chunkOf(rowsRole, 0, "", 3, u{0, 1})),
		`NaN at row 1, for the item "7"`:      replyOf(scores),
		"+Inf at row 2":                       replyOf(chunkOf(outputRole, value.NumberType, "n", 3, f{1, 2, math.Inf(1)})),
		"gives the scores twice":              replyOf(scores, scores, keeps()),
		"has 2 values for a batch of 3":       replyOf(chunkOf(scoresRole, value.NumberType, "", 2, f{1, 2})),
		"scores is cut short":                 replyOf(chunkOf(scoresRole, value.NumberType, "", 3, f{1, 2})),
		`"x", which is not in its`:            replyOf(chunkOf(outputRole, value.FlagType, "x", 3, u{0})),
		`the output "f" twice`:                replyOf(flags, flags),
		`"f" is cut short`:                    replyOf(chunkOf(outputRole, value.FlagType, "f", 3)),
		`"n" is not of type number`:           replyOf(chunkOf(outputRole, value.TimeType, "n", 3, f{1, 2, 3})),
		`"t" has 1e+18 at row 0`:              replyOf(chunkOf(outputRole, value.TimeType, "t", 3, f{1e18, 2, 3})),
		`"s" has offsets that decrease`:       replyOf(chunkOf(outputRole, value.TextType, "s", 3, u{0, 2, 1, 3}, []byte("abc"))),
		`"ids" has offsets that decrease, or`: replyOf(chunkOf(outputRole, value.TextType, "ids", 3, u{0, 1, 2, 9}, []byte("abc"))),
		`"v" has NaN at row 2`:                replyOf(chunkOf(outputRole, value.VectorType, "v", 3, u{0, 1, 1, 2}, f{1, nan})),
		`"l" has NaN at row 0`:                replyOf(chunkOf(outputRole, value.ListType, "l", 3, u{0, 1, 1, 1}, f{nan}, u{0, 1}, []byte("a"))),
		`"l" is cut short`:                    replyOf(chunkOf(outputRole, value.ListType, "l", 3, u{0, 1, 1, 1}, f{1})),
		"past the limit of 100000":            replyOf(chunkOf(outputRole, value.ListType, "l", 3, u{0, 0, 0, many}, make(f, many))),
	} {
		err := callOf(t, plugintest.Vectors(t, "../..")[1]).Read(reply)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzReply holds a reply that is accepted to what the engine relies on.
func FuzzReply(f *testing.F) {
	v, random := plugintest.Vectors(f, "../..")[1], rand.New(rand.NewPCG(1, 2))
	if c := callOf(f, v); c.Read(v.Reply) != nil || len(c.Reply.Rows) == 0 {
		f.Fatal("the seeds come from a reply that is refused, or keeps no row")
	}
	for range 300 {
		damaged := slices.Clone(v.Reply)
		damaged[random.IntN(len(damaged))] = []byte{0, 1, 8, 0xff}[random.IntN(4)]
		f.Add([]byte(damaged))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		c := callOf(t, v)
		if c.Read(reply) != nil {
			return
		}
		for i, row := range c.Reply.Rows {
			if !slices.Contains(c.Rows, row) || slices.Contains(c.Reply.Rows[:i], row) || c.Reply.Scores != nil && !value.Finite(c.Reply.Scores[row]) {
				t.Errorf("it accepted %+v", c.Reply)
			}
		}
	})
}

func TestBadDescriptionsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"about: x\ninput: {a: number}":                `line 2 of its description: unknown key "input" (did you mean "inputs"?)`,
		"inputs: {a: float}":                          `did you mean "number"`,
		"inputs: {a-b: text}":                         "cannot be a name",
		"inputs: {a: text}\noptions: {a: text}":       "both an input and an option",
		"options: {a: {type: number, default: soon}}": `"soon" is not a number`,
		"outputs: {a: {type: text, once: true}}":      `unknown key "once"`,
		"inputs: {a: text, a: flag}":                  "defined twice",
		"about: a\n---\nabout: b":                     "more than one",
		"{":                                           "not valid YAML",
		strings.Repeat(" ", 1<<16+1):                  "longer than the limit of 64 KiB",
	} {
		if _, err := ParseDescription([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}

func TestTextsOfEveryLengthComeBackWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		texts := make([]string, 1+random.IntN(20))
		for i := range texts {
			texts[i] = "abcdefghijklmnopqrstuvwxyz"[i%5:][:random.IntN(20)]
		}
		c := &Call{Arena: &value.Arena{}, Rows: value.Heap.Sequence(len(texts))}
		v := Value{Column: value.Column{Type: value.TextType, Texts: texts}, Rows: c.Rows}
		payload, got := make([]byte, v.payloadSize()), make([]string, len(texts))
		if size := v.putPayload(payload); size != len(payload) || c.readTexts(got, payload) != nil || !slices.Equal(got, texts) {
			t.Fatalf("%q came back as %q", texts, got)
		}
	}
}
