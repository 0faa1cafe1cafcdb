package served

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
)

// Parse reads one line of a file of requests. The line is JSON as in a served log, of which only the scene is required. Or
// it is a URL or the end of a URL, such as home?uid=7, whose query string params converts.
func Parse(text string, params func(url.Values) map[string]any) (line Line, err error) {
	text = strings.TrimSpace(text)
	if !strings.HasPrefix(text, "{") {
		scene, query, _ := strings.Cut(text, "?")
		values, err := url.ParseQuery(query)
		if err != nil || strings.ContainsAny(scene, " \t,=[") {
			return line, errors.New(`it is not a request: write home?uid=7, or {"scene": "home", "params": {"uid": "7"}}`)
		}
		line.Params = params(values)
		line.Scene, err = url.PathUnescape(path.Base(scene))
		return line, err
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber() // an id must keep its digits
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&line); {
	case line.Version > Version:
		return line, fmt.Errorf("it is in format %d, and this recod reads format %d", line.Version, Version)
	case err != nil && strings.Contains(err.Error(), "unknown field"):
		return line, fmt.Errorf(`%w: params go in "params", as in {"scene": "home", "params": {"uid": "7"}}`, err)
	case err != nil:
		return line, fmt.Errorf("it is not a request in JSON: %w", err)
	case decoder.InputOffset() < int64(len(text)):
		return line, errors.New("there is more after its JSON object")
	case line.Scene == "":
		return line, errors.New(`it has no "scene"`)
	}
	return line, nil
}
