package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/engine/served"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// matcher picks the lines to erase. A line matches if it has all the values of any one group.
type matcher struct {
	groups []group
	// indexes find the groups that a line may match, so that a line costs the same however many groups there are.
	indexes []index
	// hashes has users of experiments, as lines spell them. A line that has one also matches, if it has the values of withHash.
	hashes   map[string]bool
	withHash group
}

type group []wanted

// index has groups by the text that they want for one param.
type index struct {
	param  *plan.Param
	member []byte // the param's name, in quotes
	groups map[string][]group
}

// wanted is the value that one param must have. A list param must have any one of the texts.
type wanted struct {
	param *plan.Param
	texts []string
}

func newMatcher(declared []*plan.Param, groups []map[string]any) (m matcher, _ error) {
	for _, values := range groups {
		g, err := newGroup(declared, values)
		if err != nil {
			return m, err
		}
		if len(g) == 0 {
			return m, errors.New("no params were given")
		}
		m.groups = append(m.groups, g)
	}
	m.indexes = indexesOf(m.groups)
	return m, nil
}

func newGroup(declared []*plan.Param, values map[string]any) (g group, _ error) {
	for name, given := range values {
		p, err := (&plan.Plan{Params: declared}).Param(name)
		if err != nil {
			return nil, err
		}
		v, ok, err := p.Parse(value.Heap, given)
		if err != nil {
			return nil, fmt.Errorf("param %s: %w", name, err)
		}
		if !ok {
			return nil, fmt.Errorf("param %s is empty", name)
		}
		g = append(g, wanted{p, textsOf(p, v)})
	}
	return g, nil
}

// indexesOf puts each group in the index of its rarest value: a user's id, and not a tenant that all the groups share.
func indexesOf(groups []group) (indexes []index) {
	type paramText struct{ param, text string }
	uses := map[paramText]int{}
	keyOf := func(w wanted) paramText { return paramText{w.param.Name, strings.Join(w.texts, ",")} }
	for _, w := range slices.Concat(groups...) {
		uses[keyOf(w)]++
	}
	for _, g := range groups {
		rarest := slices.MinFunc(g, func(a, b wanted) int { return uses[keyOf(a)] - uses[keyOf(b)] })
		at := slices.IndexFunc(indexes, func(in index) bool { return in.param == rarest.param })
		if at < 0 {
			at = len(indexes)
			indexes = append(indexes, index{rarest.param, []byte(`"` + rarest.param.Name + `"`), map[string][]group{}})
		}
		for _, text := range rarest.texts {
			indexes[at].groups[text] = append(indexes[at].groups[text], g)
		}
	}
	return indexes
}

// textsOf returns a param's value as it is spelled in a key, or the ids of a list.
func textsOf(p *plan.Param, v value.Value) []string {
	switch p.Type {
	case value.ListType:
		return idsOf(v)
	case value.TextType:
		return []string{v.Text}
	}
	return []string{string(value.AppendNumber(nil, v.Num))}
}

// textsIn reads a line's param as a request would, so 7 and "7" are the same user, and an absent param has its default.
func textsIn(params map[string]any, p *plan.Param) []string {
	v, ok, err := p.Parse(value.Heap, params[p.Name])
	if !ok {
		v = p.Default
	}
	if err != nil || v.Nil { // An error means that the param had another type when the line was written.
		return nil
	}
	return textsOf(p, v)
}

func (m matcher) matches(params map[string]any) bool {
	for _, in := range m.indexes {
		for _, text := range textsIn(params, in.param) {
			if slices.ContainsFunc(in.groups[text], func(g group) bool { return g.matches(params) }) {
				return true
			}
		}
	}
	return false
}

func (g group) matches(params map[string]any) bool {
	for _, w := range g {
		if !slices.ContainsFunc(textsIn(params, w.param), func(text string) bool { return slices.Contains(w.texts, text) }) {
			return false
		}
	}
	return true
}

// cannotMatch reports, without parsing it, whether a line of a journal is plainly another user's.
func (m matcher) cannotMatch(line []byte) bool {
	isWhole := bytes.HasPrefix(line, []byte(lineStart)) && bytes.HasSuffix(bytes.TrimSpace(line), []byte("}"))
	hasEscapes := bytes.IndexByte(line, '\\') >= 0
	return isWhole && !hasEscapes && !slices.ContainsFunc(m.indexes, func(in index) bool { return in.mayMatch(line) })
}

// mayMatch reports whether a line with no escapes may give the index's param a wanted text. Only a parse can tell, unless
// each value of the param is a plain string.
func (in index) mayMatch(line []byte) bool {
	if in.param.Type != value.TextType || in.groups[in.param.Default.Text] != nil {
		return true
	}
	for {
		_, rest, found := bytes.Cut(line, in.member)
		if !found {
			return false
		}
		rest, isString := bytes.CutPrefix(rest, []byte(`:"`))
		text, rest, _ := bytes.Cut(rest, []byte(`"`))
		isClosed := len(rest) > 0 && (rest[0] == ',' || rest[0] == '}')
		if !isString || !isClosed || in.groups[string(text)] != nil {
			return true
		}
		line = rest
	}
}

// matchesDamaged reports whether a line that cannot be parsed may be one of the user's: whether it has a wanted text anywhere.
func (m matcher) matchesDamaged(line []byte) bool {
	isInLine := func(text string) bool { return bytes.Contains(line, []byte(text)) }
	return slices.ContainsFunc(slices.Concat(m.groups...), func(w wanted) bool { return slices.ContainsFunc(w.texts, isInLine) })
}

func (m *matcher) addHashes(declared []*plan.Param, hashes Hashes) (err error) {
	m.hashes = map[string]bool{}
	for _, hash := range hashes.Users {
		m.hashes[string(appendUser(nil, hash))] = true
	}
	m.withHash, err = newGroup(declared, hashes.Params)
	return err
}

// hasHash reports whether a line of a journal records one of the hashes as its user.
func (m matcher) hasHash(line []byte) bool {
	for len(m.hashes) > 0 {
		_, rest, found := bytes.Cut(line, []byte(userStart))
		if !found {
			break
		}
		hash, rest, _ := bytes.Cut(rest, []byte(`"`))
		if m.hashes[string(hash)] {
			return true
		}
		line = rest
	}
	return false
}

// matchesJournalLine reports whether a line of a journal is to be erased.
func (m matcher) matchesJournalLine(text []byte) (bool, error) {
	hasHash := m.hasHash(text)
	if !hasHash && m.cannotMatch(text) {
		return false, nil
	}
	line, err := Parse(string(text))
	switch {
	case errors.Is(err, errNewer):
		return false, err
	case err == nil:
		return m.matches(line.Params) || hasHash && m.withHash.matches(line.Params), nil
	case hasHash:
		return true, nil
	}
	return m.matchesServedLine(text) // The line is damaged, or is other JSON that a user has put in the folder.
}

// matchesServedLine reports whether a line of a served log is to be erased. Such a line has its params as they were sent.
func (m matcher) matchesServedLine(text []byte) (bool, error) {
	var line struct {
		Version int            `json:"v"`
		Params  map[string]any `json:"params"`
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&line)
	switch {
	case line.Version > served.Version:
		return false, errNewer
	case err == nil:
		return m.matches(line.Params), nil
	}
	return m.matchesDamaged(text), nil
}
