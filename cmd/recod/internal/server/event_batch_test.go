package server

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

var batches = map[string]string{
	`[{"a":1},{"b":2}]`:                          `1:{"a":1} 1:{"b":2}`,
	"\ufeff[\r\n {\"a\":1},\r\n\r\n {}\r\n]\r\n": `2:{"a":1} 4:{}`,
	"{\"a\":1}\n\n{\"b\":\n2}\n{}":               "1:{\"a\":1} 3:{\"b\":\n2} 5:{}",
	"[]":                                         "",
	" \n":                                        "the body is empty",
	"{}\n{\"a\":}\n":                             "event 2, on line 2: it is not valid JSON",
	"{},\n{}":                                    "event 2, on line 2: it is not valid JSON",
	"[{}":                                        "after event 1",
	"[{}] {}":                                    "goes wrong after event 1",
	"{}\n]":                                      "goes wrong after event 1",
	strings.Repeat("{}", 10_001):                 "more than the limit of 10000 events",
}

func TestSplitBatch(t *testing.T) {
	for body, want := range batches {
		entries, err := splitBatch([]byte(body))
		var got []string
		for _, e := range entries {
			got = append(got, fmt.Sprintf("%d:%s", e.line, e.RawMessage))
		}
		if err == nil && strings.Join(got, " ") != want || err != nil && (want == "" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%.40q gives %q and %v, want %q", body, got, err, want)
		}
	}
}

// FuzzSplitBatch checks that each entry is JSON that starts on its line, and that an array is split as encoding/json splits it.
func FuzzSplitBatch(f *testing.F) {
	for body := range batches {
		f.Add(body[:min(len(body), 100)])
	}
	f.Fuzz(func(t *testing.T, body string) {
		entries, err := splitBatch([]byte(body))
		var array []json.RawMessage
		if json.Unmarshal([]byte(body), &array) == nil && array != nil && len(array) <= 10_000 && (err != nil || len(entries) != len(array)) {
			t.Fatalf("got %d entries and %v, want %d", len(entries), err, len(array))
		}
		for _, e := range entries {
			firstLine, _, _ := strings.Cut(string(e.RawMessage), "\n")
			if !json.Valid(e.RawMessage) || !strings.Contains(strings.Split(body, "\n")[e.line-1], firstLine) {
				t.Errorf("%s is not on line %d", e.RawMessage, e.line)
			}
		}
	})
}
