package expression

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"
)

var closingBrackets = map[string]string{"(": ")", "[": "]", "{": "}"}

// findUnclosed returns the problem of a quote or bracket that is not closed, at the place where it opens. expr's own error is
// at the place where it gave up.
func findUnclosed(text string) (_ Problem, found bool) {
	tokens := lexer.New()
	tokens.Reset(file.NewSource(text))
	var open []lexer.Token
	end := 0 // of the last token
	for {
		token, err := tokens.Next()
		switch {
		case errors.Is(err, io.EOF) && len(open) > 0:
			return unclosedBracket(open[len(open)-1]), true
		case err != nil && strings.HasPrefix(err.Error(), "literal not terminated"):
			quote := slices.IndexFunc([]rune(text)[end:], func(r rune) bool { return strings.ContainsRune("\"'`", r) })
			return Problem{Offset: end + quote, Message: "this quote is not closed", Syntax: true}, true
		case err != nil:
			return Problem{}, false
		case token.Kind != lexer.Bracket:
		case closingBrackets[token.Value] != "":
			open = append(open, token)
		case len(open) == 0:
			return Problem{}, false
		case token.Value != closingBrackets[open[len(open)-1].Value]:
			return unclosedBracket(open[len(open)-1]), true
		default:
			open = open[:len(open)-1]
		}
		end = token.To
	}
}

func unclosedBracket(opening lexer.Token) Problem {
	hint := fmt.Sprintf("add the missing %s", closingBrackets[opening.Value])
	return Problem{Offset: opening.From, Message: "this bracket is not closed", Hint: hint, Syntax: true}
}
