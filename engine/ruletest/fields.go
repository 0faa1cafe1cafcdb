package ruletest

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// compareFields returns a line for each expected field that the page does not have.
func compareFields(expected []plan.ExpectedField, page []request.Item) (report []string) {
	for _, want := range expected {
		at := slices.IndexFunc(page, func(item request.Item) bool { return item.ID == want.ID })
		if at < 0 {
			report = append(report, fmt.Sprintf("%q should be on the page with its %s, and is not", want.ID, want.Name))
			continue
		}
		got := page[at].Fields[want.Name]
		values, several := got.([]any)
		if !several && got != nil {
			values = []any{got}
		}
		if !slices.EqualFunc(want.Values, values, matches) {
			asJSON, _ := json.Marshal(got) // as a response has it
			report = append(report, fmt.Sprintf("the %s of %q should be %s, and is %s", want.Name, want.ID, formatExpected(want.Values), asJSON))
		}
	}
	return report
}

func formatExpected(values []string) string {
	switch len(values) {
	case 0:
		return "null or []"
	case 1:
		return strconv.Quote(values[0])
	}
	return list(values)
}

// matches reports whether the text in a test stands for the value x. A number only has to be right to six digits.
func matches(text string, x any) bool {
	switch x := x.(type) {
	case float64:
		number, ok := value.ParseNumber(text)
		return ok && math.Abs(number-x) <= 5e-6*math.Abs(x)
	case bool:
		flag, ok := value.ParseFlag(text)
		return ok && flag == x
	case time.Time:
		t, err := (&spelling.Times{Calendar: true}).Parse(text)
		return err == nil && t.Equal(x)
	}
	return text == x
}
