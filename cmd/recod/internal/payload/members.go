// Package payload decodes the JSON of requests and events, as the listeners and the inputs receive it.
package payload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
)

// AddMembers adds the members of a JSON object to params. An empty body has none.
func AddMembers(params map[string]any, data []byte) error {
	members, err := Members(data)
	if err != nil {
		return err
	}
	return AddDecoded(params, members)
}

// Members returns the members of a JSON object, which it does not decode. An empty body has none.
func Members(data []byte) (map[string]json.RawMessage, error) {
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 {
		return nil, nil
	}
	if !utf8.Valid(data) { // encoding/json would replace the bytes, and so change an id
		return nil, errors.New("the body is not UTF-8")
	}
	if data[0] != '{' {
		return nil, errors.New(`the body must be a JSON object, such as {"name": "value"}`)
	}
	var members map[string]json.RawMessage
	decoder := json.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&members); err != nil {
		return nil, fmt.Errorf("the body is not valid JSON: %w", err)
	}
	if decoder.InputOffset() < int64(len(data)) {
		return nil, errors.New("the body has extra data after its JSON object")
	}
	return members, nil
}

// AddDecoded decodes the members of a JSON object into params.
func AddDecoded(params map[string]any, members map[string]json.RawMessage) error {
	if len(members) > limit.BodyMembers {
		return fmt.Errorf("the body has more than the limit of %d members", limit.BodyMembers)
	}
	for name, member := range members {
		ignored := strings.HasPrefix(name, "_")
		if _, ok := params[name]; ok && !ignored {
			return fmt.Errorf("%.100q is in both the query string and the body", name)
		}
		if err := checkShape(member); err != nil {
			if ignored {
				continue
			}
			return fmt.Errorf("param %.100s: %w", name, err)
		}
		var param any
		decoder := json.NewDecoder(bytes.NewReader(member))
		decoder.UseNumber() // an id must keep its digits
		if err := decoder.Decode(&param); err != nil {
			return fmt.Errorf("param %.100s: %w", name, err)
		}
		params[name] = param
	}
	return nil
}

// checkShape refuses an object or a nested list without decoding it. Decoded, nested JSON takes a hundred times its size.
func checkShape(member json.RawMessage) error {
	switch member[0] {
	case '{':
		return errors.New("it cannot be an object")
	case '[':
		var elements []scalar
		if json.Unmarshal(member, &elements) != nil {
			return errors.New("it takes a list of ids, each text or a number")
		}
		if len(elements) > limit.ParamIDs {
			return fmt.Errorf("it has more than the limit of %d ids", limit.ParamIDs)
		}
	}
	return nil
}

// scalar is any JSON value but an array or an object. It keeps nothing, and so takes no memory.
type scalar struct{}

// UnmarshalJSON implements json.Unmarshaler.
func (*scalar) UnmarshalJSON(value []byte) error {
	if value[0] == '[' || value[0] == '{' {
		return errors.New("it is nested")
	}
	return nil
}
