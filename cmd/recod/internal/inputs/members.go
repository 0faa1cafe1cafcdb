package inputs

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/recod/recod/rules/plan"
)

// members are the members of a JSON object, which are not yet decoded.
type members map[string]json.RawMessage

// at returns the value at the end of a path, or nil if there is none. An object that is null has null for each of its members.
func (m members) at(path plan.MemberPath) json.RawMessage {
	member := m[path[0]]
	if len(path) == 1 || string(member) == "null" {
		return member
	}
	var inner members
	if json.Unmarshal(member, &inner) != nil {
		return nil
	}
	return inner.at(path[1:])
}

// errUnwanted is for a message that the input's `only` leaves out.
var errUnwanted = errors.New("the input does not take this message")

// lackError refuses a message that lacks a member, since the rules may have the wrong name for it. It quotes nothing from the message.
type lackError string

func (e lackError) Error() string { return string(e) }

// checkWanted returns errUnwanted if a member has a value that the input does not take.
func checkWanted(in *plan.EventInput, all members) (lack error) {
	for _, condition := range in.Only {
		member := all.at(condition.Path)
		if member == nil {
			lack = lackError(fmt.Sprintf("the message has no %s, which the input's `only` tests", condition.Path))
		} else if !slices.Contains(condition.Values, textOf(member)) {
			return errUnwanted
		}
	}
	return lack
}

// textOf returns a JSON string's text, and any other value as it is written.
func textOf(member json.RawMessage) string {
	text := string(member)
	_ = json.Unmarshal(member, &text) // Any other value leaves text as it is.
	return text
}

// addMapped adds the values that the input's `members` leads to.
func addMapped(values members, in *plan.EventInput, all members) error {
	var lacking []string
	for name, path := range in.Members {
		member := all.at(path)
		if member != nil {
			values[name] = member
		} else if !slices.Contains(in.Optional, name) {
			lacking = append(lacking, name)
		}
	}
	if lacking == nil {
		return nil
	}
	name := slices.Min(lacking) // so that each try gives the same reason
	return lackError(fmt.Sprintf("the message has no %s, which holds %s: mend `members`, or add %[2]s to `optional` if messages may lack it", in.Members[name], name))
}

// keepsItsName reports whether an outermost member, which is named as a param or a value is, holds that param or value.
func keepsItsName(in *plan.EventInput, name string) bool {
	switch {
	case in.Members[name] != nil || slices.Contains(in.Ignored, name):
		return false
	case name == "event" && in.Event != nil:
		return false
	case name == "item" && in.Members["items"] != nil, name == "items" && in.Members["item"] != nil:
		return false
	}
	for _, path := range in.Members {
		if len(path) > 1 && path[0] == name {
			return false
		}
	}
	return true
}

// isRead reports whether the input's `members` or `only` names an outermost member.
func isRead(in *plan.EventInput, name string) bool {
	for _, path := range in.Members {
		if path[0] == name {
			return true
		}
	}
	return slices.ContainsFunc(in.Only, func(c plan.MemberCondition) bool { return c.Path[0] == name })
}

// checkUser refuses a message that does not say who its user is, if its event depends on that. The user may be there under another name.
func checkUser(p *plan.Plan, in *plan.EventInput, event *plan.Event, values members) error {
	for _, param := range event.Params {
		isMissing := values[param.Name] == nil && !slices.Contains(in.Optional, param.Name)
		if isMissing && slices.Contains(p.PersonalParams(), param) {
			return lackError(fmt.Sprintf("the message has no %s: say where it is with `members`, or add %[1]s to `optional` if anonymous visitors' messages lack it", param.Name))
		}
	}
	return nil
}

// withPaths adds to a refusal, which speaks of params and values, where the input finds those that it names.
func withPaths(refusal error, in *plan.EventInput) error {
	if refusal == nil {
		return nil
	}
	words := strings.FieldsFunc(refusal.Error(), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, name := range slices.Sorted(maps.Keys(in.Members)) {
		if slices.Contains(words, name) {
			refusal = fmt.Errorf("%w (%s is the message's %s)", refusal, name, in.Members[name])
		}
	}
	return refusal
}
