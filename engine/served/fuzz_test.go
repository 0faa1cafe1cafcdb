package served

import (
	"encoding/json"
	"net/url"
	"testing"
	"unicode/utf8"
)

// FuzzParse checks that a request which is read can be logged, and that its line is read as the same request.
func FuzzParse(f *testing.F) {
	params := func(query url.Values) map[string]any {
		return map[string]any{"query": query.Encode()}
	}
	for _, seed := range []string{
		"home?uid=7&skip=a,b",
		"http://127.0.0.1:8080/v1/recommend/%E9%A6%96?limit=2",
		`{"v": 1, "time": "2024-01-31T18:30:00.123Z", "scene": "home", "params": {"uid": 12345678901234567890, "skip": ["a"]}, "limit": 2, ` +
			`"seed": 18446744073709551615, "cursor": "AQ", "experiments": {"a": "b"}, "ids": ["v7"], "degraded": ["hot"], "rules": "3f9c1a70"}`,
	} {
		if _, err := Parse(seed, params); err != nil {
			f.Fatalf("a seed is refused: %v", err)
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line, err := Parse(text, params)
		if err != nil || !utf8.ValidString(line.Scene) { // which no scene's name is
			return
		}
		line.Time = line.Time.UTC()
		if year := line.Time.Year(); year < 0 || year > 9999 { // which JSON cannot spell
			return
		}
		logged, err := json.Marshal(line)
		if err != nil {
			t.Fatal(err)
		}
		again, err := Parse(string(logged), params)
		if loggedAgain, _ := json.Marshal(again); err != nil || string(loggedAgain) != string(logged) || line.Version > Version {
			t.Errorf("%s is read as %s, %v", logged, loggedAgain, err)
		}
	})
}
