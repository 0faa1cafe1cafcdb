package rules

import (
	"strings"

	"github.com/recod/recod/rules/spec"
)

// Problem is a mistake, or a warning, at a place in a rule file.
type Problem = spec.Problem

// Problems is the error of rules that have mistakes. It holds all of them, in file order.
type Problems []Problem

func (ps Problems) Error() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = p.String()
	}
	return strings.Join(texts, "\n")
}
