package expression

import (
	"fmt"
	"testing"
)

func TestAnUnclosedBracketOrQuoteIsMarkedWhereItOpens(t *testing.T) {
	for text, want := range map[string]string{
		`1 + (2 * (3)`:    "4 this bracket is not closed",
		`len(["追", "b")`:  "4 this bracket is not closed",
		`"追(" ==  "fresh`: "9 this quote is not closed",
		`1 + 2)`:          `5 unexpected token Bracket(")")`,
	} {
		_, problems := Compile(text, Options{})
		if got := fmt.Sprint(problems[0].Offset, " ", problems[0].Message); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
