package server

import (
	"fmt"
	"math"
	"net/url"
	"strconv"
	"strings"

	"github.com/recod/recod/engine"
	"github.com/recod/recod/internal/limit"
)

// Params returns name=value pairs as the engine takes them. A name that is repeated is a list.
func Params(query url.Values) map[string]any {
	params := make(map[string]any, len(query))
	for name, values := range query {
		if len(values) == 1 {
			params[name] = values[0]
			continue
		}
		ids := strings.Split(strings.Join(values, ","), ",")
		for i := range ids {
			ids[i] = strings.TrimSpace(ids[i])
		}
		params[name] = ids
	}
	return params
}

// NewRequest takes limit, seed and cursor out of params, and makes a request of the rest.
func NewRequest(scene string, params map[string]any) (engine.Request, error) {
	request := engine.Request{Scene: scene, Params: params}
	if text := take(params, "limit"); text != "" {
		var err error
		request.Limit, err = strconv.Atoi(text)
		if err != nil || request.Limit < 1 {
			return request, fmt.Errorf("limit must be a whole number from 1 to %d", limit.PageItems)
		}
	}
	if text := take(params, "seed"); text != "" {
		seed, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return request, fmt.Errorf("seed must be a whole number from 0 to %d", uint64(math.MaxUint64))
		}
		request.Seed = &seed
	}
	request.Cursor = take(params, "cursor")
	return request, nil
}

func take(params map[string]any, name string) string {
	given := params[name]
	delete(params, name)
	if given == nil {
		return ""
	}
	return fmt.Sprint(given)
}
