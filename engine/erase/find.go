package erase

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// finder works out from the rules which keys are the users' own.
type finder struct {
	runner *runner.Runner
	plan   *plan.Plan // The runner's plan has copies of the params.
	inputs plan.SourceInputs
	// others are the given params that identify nobody.
	others map[string]any

	keys map[*plan.Source]*keySet
	// narrowing has those of others that a user's key also needs, as a tenant's name is needed beside a user's id.
	narrowing map[string]any
	// indirect are the keys that a user's params lead to, but that do not have the user's id in them.
	indirect []sourceKey
	// hashes stand for the users in the experiments that are split by a personal source.
	hashes []plan.UserHash
	notes  []string
	// err is the first failure to read a personal source.
	err error
}

type sourceKey struct {
	source  *plan.Source
	keyPart string
}

// findKeys returns a finder that has found the users' keys. It reads the stored values that some keys are computed from.
func findKeys(ctx context.Context, p *plan.Plan, lease *tier.Lease, users []user, others map[string]any) (*finder, error) {
	// These reads must leave the users' ids in no cache.
	r, err := runner.Connect(p.WithOptionalParams(), lease, runner.WithoutLocalCache, runner.WithoutSharedCaches, runner.WithoutBloom)
	if err != nil {
		return nil, err
	}
	defer r.Wait()
	_ = lease.Warm() // A store that is down matters only if it has keys of the users, and their removal reports it.
	f := &finder{runner: r, plan: p, inputs: p.SourceInputs(), others: others, keys: map[*plan.Source]*keySet{}, narrowing: map[string]any{}}
	for _, u := range users {
		for _, s := range p.Sources {
			if s.Stored() {
				f.addKeys(ctx, u, s)
			}
		}
		f.addKeysOfActions(u)
		f.addHashes(ctx, u)
	}
	f.noteWhatIsKept()
	f.noteOtherIDs(users)
	f.noteKeysOfOtherIDs(users)
	return f, nil
}

func (f *finder) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(f.notes, note) {
		f.notes = append(f.notes, note)
	}
}

// keysOf returns the set of a source's keys that are the users', which it creates if need be.
func (f *finder) keysOf(s *plan.Source) *keySet {
	if f.keys[s] == nil {
		f.keys[s] = &keySet{Listed: map[string]bool{}}
	}
	return f.keys[s]
}

// addKeysOfActions adds the keys of the actions whose own `key` is the user's id. It notes the actions that may write the id
// anywhere else.
func (f *finder) addKeysOfActions(u user) {
	usesID := func(x *plan.Expr) bool { return x != nil && slices.Contains(f.inputs.Of(x.Program).Direct, u.param) }
	for _, event := range f.runner.Plan.Events {
		for _, a := range event.Actions {
			if a.Keys != nil && strings.TrimSpace(a.Keys.Text) == "params."+u.param.Name {
				f.keysOf(a.Source).Listed[u.id] = true
			} else if usesID(a.Keys) {
				f.notef("%s: the event %s computes keys from %s, and those keys were kept", a.Source.Name, event.Name, u.param.Name)
			}
			if usesID(a.IDs) {
				f.notef("%s: the event %s puts %s inside its lists, and entries of lists are not searched", a.Source.Name, event.Name, u.param.Name)
			}
		}
	}
}

// addHashes adds the user's hash in each experiment. It finds the journal's lines that reached the user by another id.
func (f *finder) addHashes(ctx context.Context, u user) {
	for _, s := range f.plan.Experiments {
		by := s.Input().Program
		if !f.isPersonalSource(by) {
			continue
		}
		text := f.evaluate(ctx, by, u.with(f.others))
		if f.identifies(ctx, u, by, text) {
			f.hashes = append(f.hashes, s.Experiment.UserOf(value.Value{Text: text}, value.TextType))
		}
	}
}

// addKeys adds a user's keys of a source, if one of the placeholders in its key is the user's id.
func (f *finder) addKeys(ctx context.Context, u user, s *plan.Source) {
	key := s.Key
	in := f.inputs.Of(key.Placeholders...)
	isDirect := slices.Contains(in.Direct, u.param)
	if !isDirect && !slices.Contains(in.ThroughStorage, u.param) {
		return
	}
	texts := make([]string, len(key.Placeholders))
	idAt := -1
	for i, placeholder := range key.Placeholders {
		texts[i] = f.evaluate(ctx, placeholder, u.with(f.others))
		if idAt < 0 && f.identifies(ctx, u, placeholder, texts[i]) {
			idAt = i
		}
	}
	isFilled := !slices.Contains(texts, "")
	if idAt < 0 {
		if isFilled {
			f.indirect = append(f.indirect, sourceKey{s, key.KeyPart(texts)})
		} else if isDirect {
			f.notef("%s: its key depends on %s, but cannot be worked out from the params that were given", s.Name, u.param.Name)
		}
		return
	}

	own := f.keysOf(s)
	filled := key.KeyPart(texts)
	for _, param := range f.inputs.Of(key.Placeholders[idAt]).Direct {
		if f.isMissing(u, param) { // An expression cannot be run backwards, so no search can tell which keys have the id.
			f.notef("%s: one placeholder has both %s and %s, so keys with another %[3]s may be left: erase with each %[3]s, or delete them",
				s.Name, u.param.Name, param.Name)
		}
	}
	for _, param := range in.Direct {
		if given, ok := f.others[param.Name]; ok {
			f.narrowing[param.Name] = given
		}
	}
	// A placeholder that the caller did not fill may have had any text, even if a default or a stored value fills it now.
	for i, placeholder := range key.Placeholders {
		if i != idAt && !f.isGiven(u, placeholder) {
			texts[i] = ""
		}
	}
	if !slices.Contains(texts, "") {
		own.Listed[filled] = true
		return
	}
	own.Patterns = append(own.Patterns, newPattern(key.Literals, texts, idAt))
	if isFilled {
		own.guessed = append(own.guessed, filled)
	}
}

// isMissing reports whether the caller gave no value of a param for a user.
func (f *finder) isMissing(u user, param *plan.Param) bool {
	return param != u.param && f.others[param.Name] == nil
}

// isGiven reports whether the caller's params alone decide the text of a placeholder.
func (f *finder) isGiven(u user, placeholder *expression.Program) bool {
	in := f.inputs.Of(placeholder)
	isMissing := func(param *plan.Param) bool { return f.isMissing(u, param) }
	return in.Direct != nil && in.ThroughStorage == nil && !slices.ContainsFunc(in.Direct, isMissing)
}

// identifies reports whether the text of a placeholder is the user's alone. It is if the placeholder is a personal source, or
// if the text is the user's id, perhaps with a prefix or in another case.
//
// The text by itself proves nothing. A personal source may fall back on "guest", and a bucket such as uid % 10 equals some
// ids. So identifies compares it with the text for an id that nobody has.
func (f *finder) identifies(ctx context.Context, u user, placeholder *expression.Program, text string) bool {
	isPersonal := f.isPersonalSource(placeholder)
	if text == "" || !isPersonal && !slices.Contains(f.inputs.Of(placeholder).Direct, u.param) {
		return false
	}
	nobody := user{u.param, "recod4nobody7has1this9id3"}
	if u.param.Type == value.NumberType {
		nobody.id = "741852963147853"
	}
	nobodys := f.evaluate(ctx, placeholder, nobody.with(f.others))
	if isPersonal {
		return text != nobodys
	}
	nobodys = strings.ToLower(nobodys)
	return strings.Contains(nobodys, nobody.id) && strings.EqualFold(strings.ReplaceAll(nobodys, nobody.id, u.id), text)
}

// isPersonalSource reports whether a placeholder is the name of a personal source, and nothing else.
func (f *finder) isPersonalSource(placeholder *expression.Program) bool {
	s, err := f.runner.Plan.Source(strings.TrimSpace(placeholder.Text))
	return err == nil && s.Personal && s.Schema.Type != value.FlagType
}

// noteOtherIDs notes the params, other than those given, by which the user may have reached a personal source.
func (f *finder) noteOtherIDs(users []user) {
	for _, s := range f.runner.Plan.Sources {
		for _, param := range f.inputs.OfSource(s) {
			isGiven := f.others[param.Name] != nil || slices.ContainsFunc(users, func(u user) bool { return u.param.Name == param.Name })
			if s.Personal && !isGiven {
				f.notef("the user may also be known by %s: give that too, to erase its keys and journal lines", param.Name)
			}
		}
	}
}

// noteKeysOfOtherIDs notes the sources whose keys have an id that was not given, such as a session's. A param may be such an
// id if it is personal, or if it is not marked either way and a history depends on it.
func (f *finder) noteKeysOfOtherIDs(users []user) {
	p := f.plan
	personal := p.PersonalParams()
	isErased := func(param *plan.Param) bool {
		return slices.ContainsFunc(users, func(u user) bool { return u.param.Name == param.Name })
	}
	for _, s := range p.Sources {
		if !s.Stored() {
			continue
		}
		params := f.inputs.Of(s.Key.Placeholders...).Direct
		if slices.ContainsFunc(params, isErased) {
			continue
		}
		for _, param := range params {
			if slices.Contains(personal, param) || param.Personal == nil && p.IsHistory(s) {
				f.notef("%s: its keys depend on %s, and were kept: if a value of %[2]s is the user's alone, erase by that too", s.Name, param.Name)
			}
		}
	}
}

// evaluate returns the text of a placeholder in a request with the given params. It returns "" if the placeholder has no
// text, fails, or differs from item to item.
func (f *finder) evaluate(ctx context.Context, placeholder *expression.Program, params map[string]any) string {
	if placeholder.PerRow {
		return ""
	}
	r, err := f.runner.Begin(runner.Input{Params: params, IgnoreTimeouts: true})
	if err != nil {
		return ""
	}
	defer r.Release()
	key := &expression.Template{Literals: []string{"", ""}, Placeholders: []*expression.Program{placeholder}}
	alone := &plan.Source{Schema: anyText, Key: key, Needs: f.runner.Plan.SourcesIn(placeholder)}
	texts, err := r.KeyParts(ctx, alone, "")
	if err != nil && f.isPersonalSource(placeholder) {
		f.err = cmp.Or(f.err, err)
	}
	if err != nil || texts == nil {
		return ""
	}
	return texts[0]
}

var anyText = value.NewSchema(value.TextType, nil)

// noteWhatIsKept notes the indirect keys, and what became of the params that identify nobody.
func (f *finder) noteWhatIsKept() {
	for _, key := range f.indirect {
		if own := f.keys[key.source]; own == nil || !own.has(key.keyPart) {
			f.notef("%s: the KEY %q was kept, since it is not the user's id and others may share it",
				key.source.Name, key.keyPart)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.others)) {
		if f.narrowing[name] == nil {
			f.notef("%s was ignored, since it is not known to identify one user", name)
		} else {
			f.notef("the keys and journal lines that have another %s were kept: leave out %[1]s to erase those too", name)
		}
	}
}
