package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/sources/input"
)

func inputOptions(kind input.Kind) []spec.Option {
	return []spec.Option{
		kind.Option,
		{Name: "event", Is: spec.Name, Doc: "the event of a message that does not name one"},
		{Name: "members", Is: spec.MapOf(spec.Form{}), Doc: "for a param or a value such as item, the member of a message that holds it, as in {uid: user.id, item: video_id}"},
	}
}

func inputsForm(catalog plan.Catalog) (form spec.Form) {
	for _, kind := range catalog.Inputs {
		form.Alternatives = append(form.Alternatives, spec.Object("input from "+kind.Name, inputOptions(kind)))
	}
	return form
}

func (l *loader) loadInputs(pairs []spec.Pair) {
	for _, pair := range pairs {
		// An input that names no kind is read as one of the first kind, so that its errors say what it lacks.
		at := slices.IndexFunc(l.catalog.Inputs, func(kind input.Kind) bool { return pair.Value.Get(kind.Name) != nil })
		kind := l.catalog.Inputs[max(at, 0)]
		o := pair.Value.Options(inputOptions(kind)...)
		in := &plan.EventInput{Name: pair.Key.Name(), Event: lookUp(o["event"], l.plan.Event), Members: l.inputMembers(o["members"])}
		if o[kind.Name] == nil {
			continue
		}
		in.Queue = kind.Configure(o[kind.Name])
		if len(l.plan.Events) == 0 && o["event"] == nil {
			pair.Key.ReportError("the rules have no events for "+in.Name+" to take", "add an events section")
		}
		if j := l.plan.Journal; j.IsTopic() && j.Kafka.String() == in.Queue.Location() {
			pair.Key.ReportError("the journal writes to this topic, so each event would come back without end", "give the journal a topic of its own")
		}
		for _, earlier := range l.plan.Inputs {
			if earlier.Queue.String() == in.Queue.String() {
				pair.Key.ReportError(fmt.Sprintf("%s also consumes %v, so each would get only some messages", earlier.Name, in.Queue), "give each its own group")
			}
		}
		l.plan.Inputs = append(l.plan.Inputs, in)
	}
}

func (l *loader) inputMembers(n *spec.Node) map[string][]string {
	known := slices.Clone(plan.EventValues)
	for _, param := range l.plan.Params {
		known = append(known, param.Name)
	}
	members := map[string][]string{}
	for _, pair := range n.Pairs() {
		pair.Key.Choice("param", known...)
		members[pair.Key.String()], _ = spec.Parsed(pair.Value, "a member of a message", "write a name, or names with dots between them", parseMemberPath)
	}
	return members
}

func parseMemberPath(text string) (path []string, ok bool) {
	path = strings.Split(text, ".")
	return path, !slices.Contains(path, "")
}
