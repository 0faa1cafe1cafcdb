package rules

import (
	"strings"

	"github.com/recod/recod/rules/spec"
)

// Problem is an error or a warning, with its place in a rule file.
type Problem = spec.Problem

// Problems is a list of problems, in file order. As an error, it holds every error that the rules have.
type Problems []Problem

// Error returns all the problems, each starting on a new line.
func (ps Problems) Error() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = p.String()
	}
	return strings.Join(texts, "\n")
}
