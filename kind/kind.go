// Package kind lets a Go program add its own kinds of step and store to recod.
//
// Pass the kinds to cli.Main, for a binary that has all of recod's commands, or to engine.Open in
// Options.Kinds. Rule files then use them as they use the built-in kinds. docs/guides/adding-a-kind.md has
// a whole example.
package kind

import (
	"fmt"
	"regexp"

	"github.com/recod/recod/rules/plan"
)

// Kind is a [Step] or a [Store].
type Kind interface {
	addTo(catalog *plan.Catalog) error
}

// AddTo adds kinds to a catalog. It is for recod's own use.
func AddTo(catalog *plan.Catalog, kinds []Kind) error {
	for _, k := range kinds {
		if err := k.addTo(catalog); err != nil {
			return err
		}
	}
	return nil
}

var validName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// checkName checks the name of a kind or an option, and adds it to those that are taken.
func checkName(name string, taken map[string]bool) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %q must be lower-case letters, digits and _, and start with a letter", name)
	}
	if taken[name] {
		return fmt.Errorf("the name %q is already in use", name)
	}
	taken[name] = true
	return nil
}
