// Package actions has the kinds of action that an event can take. Each kind is one file and one line of Kinds.
package actions

import "github.com/recod/recod/rules/plan"

// Kinds lists every kind of action.
var Kinds = []plan.ActionKind{
	prependKind,
	removeKind,
	addKind,
}
