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
		{Name: "event", Is: spec.Name, Doc: "the event of every message, unless members says where a message names its own"},
		{Name: "members", Is: spec.MapOf(spec.Form{}), Doc: "for a param or a value such as item, the member of a message that holds it, as in {uid: user.id, item: video_id}"},
		{Name: "optional", Is: spec.ListOf(spec.Name), Doc: "the params and values that a message may lack, as in [uid] for anonymous visitors"},
		{Name: "ignore", Is: spec.ListOf(spec.Name), Doc: "the members that only share their names with params or values, as in [time]"},
		{Name: "only", Is: spec.MapOf(spec.ListOf(spec.Form{})), Doc: "for a member, the values that it must have, as in {type: [play, replay]}; other messages are skipped"},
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
		in := &plan.EventInput{Name: pair.Key.Name(), Event: lookUp(o["event"], l.plan.Event)}
		l.loadMessageOptions(in, o)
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

// loadMessageOptions reads the options that say how an input's messages become events.
func (l *loader) loadMessageOptions(in *plan.EventInput, o spec.Options) {
	known := slices.Clone(plan.EventValues)
	for _, param := range l.plan.Params {
		known = append(known, param.Name)
	}
	nameIn := func(n *spec.Node) string {
		n.Choice("param", known...)
		return n.String()
	}
	in.Members = map[string]plan.MemberPath{}
	for _, pair := range o["members"].Pairs() {
		in.Members[nameIn(pair.Key)] = memberPath(pair.Value)
	}
	for _, n := range o["optional"].List() {
		in.Optional = append(in.Optional, nameIn(n))
	}
	for _, n := range o["ignore"].List() {
		in.Ignored = append(in.Ignored, nameIn(n))
	}
	for _, pair := range o["only"].Pairs() {
		values := pair.Value.Texts()
		if len(values) == 0 {
			pair.Key.ReportError("no value is listed, so every message would be skipped", "list the values to take, as in [play, replay]")
		}
		in.Only = append(in.Only, plan.MemberCondition{Path: memberPath(pair.Key), Values: values})
	}
}

func memberPath(n *spec.Node) plan.MemberPath {
	path, _ := spec.Parsed(n, "a member of a message", "write a name, or names with dots between them", func(text string) (plan.MemberPath, bool) {
		names := strings.Split(text, ".")
		return names, !slices.Contains(names, "")
	})
	return path
}
