package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

// Param is a named value that a request may carry, such as the user's id.
type Param struct {
	Name string
	// Index is the param's position in Plan.Params.
	Index int
	Type  value.Type
	// Default is the param's value in a request that omits the param or sends it empty.
	Default value.Value
	// Required refuses every request that omits the param or sends it empty.
	Required bool
	// Personal says whether each value of the param identifies one user. It is nil if the rules do not say.
	Personal *bool
}

// Parse converts what a request gave for the param to the param's type. given is text as in a query string, a value
// decoded from JSON, or a Go value. ok is false if given is empty: nil, empty text or an empty list.
func (p *Param) Parse(a *value.Arena, given any) (v value.Value, ok bool, err error) {
	if p.Type == value.ListType {
		return parseList(a, given)
	}
	if p.Type == value.VectorType {
		return parseVector(a, given)
	}
	if flag, isFlag := given.(bool); isFlag && p.Type == value.FlagType {
		return value.OfFlag(flag), true, nil
	}
	if number, isNumber := given.(json.Number); isNumber && p.Type == value.NumberType {
		given = string(number) // It is not an id, so it may be as inexact as any float.
	}
	text, err := paramText(given)
	if err != nil || text == "" {
		return v, false, err
	}
	switch p.Type {
	case value.NumberType:
		v.Num, ok = value.ParseNumber(strings.TrimSpace(text))
		if !ok {
			return v, false, fmt.Errorf("%.40q is not a number", text)
		}
	case value.FlagType:
		flag, ok := value.ParseFlag(strings.TrimSpace(text))
		if !ok {
			return v, false, fmt.Errorf("%.40q is not true or false", text)
		}
		v = value.OfFlag(flag)
	default:
		v.Text = text
	}
	return v, true, nil
}

// paramText returns a single value as text, and checks the text against the limits.
func paramText(given any) (string, error) {
	switch given := given.(type) {
	case nil:
		return "", nil
	case string:
		if len(given) > limit.ParamBytes {
			return "", fmt.Errorf("it has %d bytes; the limit is %d", len(given), limit.ParamBytes)
		}
		if !utf8.ValidString(given) {
			return "", errors.New("it is not UTF-8 text")
		}
		return given, nil
	case json.Number:
		id, err := spelling.Whole(string(given))
		if err != nil {
			return "", fmt.Errorf("%w; send it as text", err)
		}
		return paramText(id)
	case float64:
		return string(value.AppendNumber(nil, given)), nil
	case int, int32, int64, uint, uint32, uint64:
		return fmt.Sprint(given), nil
	case []string, []any:
		return "", errors.New("it takes one value, not a list")
	}
	return "", fmt.Errorf("it cannot be %.40v", given)
}

// parseList is Parse for a list of ids. given is text with commas between the ids, a slice of ids, or a single id.
func parseList(a *value.Arena, given any) (v value.Value, ok bool, err error) {
	var ids []string
	switch given := given.(type) {
	case string:
		ids = strings.SplitN(given, ",", limit.ParamIDs+1)
		for i := range ids {
			ids[i] = strings.TrimSpace(ids[i])
		}
	case []string:
		ids = given
	case nil:
		return v, false, nil
	default:
		elements := reflect.ValueOf(given)
		if elements.Kind() != reflect.Slice {
			elements = reflect.ValueOf([]any{given})
		}
		ids = make([]string, elements.Len())
		for i := 0; i < len(ids) && err == nil; i++ {
			ids[i], err = paramText(elements.Index(i).Interface())
		}
	}
	if err != nil {
		return v, false, errors.New("it takes a list of ids, each text or a number")
	}
	if len(ids) > limit.ParamIDs {
		return v, false, fmt.Errorf("it has more than the limit of %d ids", limit.ParamIDs)
	}
	for _, id := range ids {
		if len(id) > limit.IDBytes || !utf8.ValidString(id) {
			return v, false, fmt.Errorf("an id must be UTF-8 text of at most %d bytes", limit.IDBytes)
		}
	}
	list := a.Unscored(ids)
	return value.Value{Ref: list}, list.Len() > 0, nil
}

// parseVector is Parse for a vector. given is a slice of numbers, or text with commas between the numbers, in optional brackets.
func parseVector(a *value.Arena, given any) (v value.Value, ok bool, err error) {
	if text, isText := given.(string); isText {
		given = nil
		if numbers := strings.Trim(text, "[] "); numbers != "" {
			given = strings.SplitN(numbers, ",", limit.VectorLength+1)
		}
	}
	elements := reflect.ValueOf(given)
	switch {
	case given == nil:
		return v, false, nil
	case elements.Kind() != reflect.Slice:
		return v, false, errors.New("it takes a list of numbers")
	case elements.Len() > limit.VectorLength:
		return v, false, fmt.Errorf("it has more than the limit of %d numbers", limit.VectorLength)
	}
	vector := a.Nums(elements.Len())
	for i := range vector {
		element := reflect.ValueOf(elements.Index(i).Interface())
		switch {
		case element.CanFloat():
			vector[i], ok = element.Float(), true
		case element.CanInt():
			vector[i], ok = float64(element.Int()), true
		default: // text, or a json.Number
			vector[i], ok = value.ParseNumber(strings.TrimSpace(element.String()))
		}
		if !ok || !(math.Abs(vector[i]) <= limit.VectorNumber) { // NaN too
			return v, false, fmt.Errorf("it has %.40q, which is not a number from %v to %v", fmt.Sprint(elements.Index(i)), -limit.VectorNumber, limit.VectorNumber)
		}
	}
	return value.Value{Ref: vector}, len(vector) > 0, nil
}

// usualUserName matches the usual names of a param that identifies one user. It leaves out names such as account, profile and
// device, which can also mean a tenant, a kind of profile or a kind of device.
var usualUserName = regexp.MustCompile(`(?i)^(uid|user|session|(user|session|device|visitor|viewer|member|customer)_?id)$`)

// mayIdentifyUser reports whether the param could be a user's id, and the rules do not say whether it is.
func (p *Param) mayIdentifyUser() bool {
	return p.Personal == nil && (p.Type == value.TextType || p.Type == value.NumberType)
}

// identifiesUser reports whether the param is marked as personal, or has a usual name for a user's id.
func (p *Param) identifiesUser() bool {
	return p.Personal != nil && *p.Personal || p.mayIdentifyUser() && usualUserName.MatchString(p.Name)
}
