package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/jsonlite"

	"github.com/recod/recod/rules/plan"
)

// errNewer is the error for a line in a format that a later release writes.
var errNewer = fmt.Errorf("the line is in a newer format, and this recod reads format %d", version)

// errMore is the error for a line that goes on after its object.
var errMore = errors.New("there is more after its JSON object, where a line feed should end the line")

// Parse reads one line of a journal. It ignores members that it does not know.
func Parse(text string) (*Line, error) { return new(parser).parse(text) }

// parser reads lines without reflection, and without copying their strings.
type parser struct {
	json  jsonlite.Iterator
	texts []string // reused for each list
	err   error    // the first fault in the line

	split  plan.Split    // reused for each assignment
	splits []*plan.Split // those that earlier lines had
}

func (p *parser) parse(text string) (*Line, error) {
	p.json.Reset(text)
	p.err = nil
	if !p.json.Next() || p.json.Kind() != jsonlite.Object {
		return nil, errors.New("it is not a line of a journal: it is not a JSON object")
	}
	l := &Line{}
	format := 0
	for name := range p.members {
		if name == "v" {
			format = p.whole()
		} else {
			p.member(l, name)
		}
	}
	switch {
	case format > version:
		return nil, errNewer
	case p.err != nil:
		return nil, fmt.Errorf("it is not a line of a journal: %w", p.err)
	case p.json.Next() || p.json.Err() != nil:
		return nil, errMore
	case format != version || l.Logged.IsZero() || (l.Scene == "") == (l.Event == ""):
		return nil, errors.New(`it is not a line of a journal, which has "v", "logged", and either "scene" or "event"`)
	}
	return l, nil
}

// parseKeepingText is parse for a line whose Text may be asked for.
func (p *parser) parseKeepingText(text string) (*Line, error) {
	l, err := p.parse(text)
	if err == nil {
		l.text = text
	}
	return l, err
}

func (p *parser) member(l *Line, name string) {
	switch name {
	case "logged":
		l.Logged = p.time()
	case "time":
		l.Time = p.time()
	case "params":
		l.Params = parseObject(p, p.param)
	case "items":
		l.Items = p.list()
	case "page_id":
		l.PageID = p.text()
	case "request_id":
		l.RequestID = p.text()
	case "event":
		l.Event = p.text()
	case "event_id":
		l.EventID = p.text()
	case "message":
		l.Message = p.text()
	case "scene":
		l.Scene = p.text()
	case "limit":
		l.Limit = p.whole()
	case "seed":
		seed, err := strconv.ParseUint(cmp.Or(p.text(), "0"), 10, 64)
		p.check(err)
		l.Seed = seed
	case "cursor":
		l.Cursor = p.text()
	case "experiments":
		l.Experiments = parseObject(p, p.text)
	case "assignments":
		l.Assignments = p.assignments()
	case "degraded":
		l.Degraded = p.list()
	case "rules":
		l.Rules = p.text()
	case "rows":
		for range p.elements {
			l.Rows = append(l.Rows, p.row())
		}
	case "features":
		l.Samples = p.samples()
	}
}

func (p *parser) row() (row Row) {
	for name := range p.members {
		switch name {
		case "scene":
			row.Scene = p.text()
		case "key":
			row.Key = p.text()
		case "count":
			row.Count = p.whole()
		}
	}
	return row
}

// check notes an error, and reports whether the line is free of faults so far.
func (p *parser) check(err error) bool {
	if p.err == nil {
		p.err = err
	}
	if p.err == nil {
		p.err = p.json.Err()
	}
	return p.err == nil
}

// members moves to each member of an object in turn, and yields its name. It stops at the first fault.
func (p *parser) members(yield func(name string) bool) {
	for name, err := range p.json.Object {
		if !p.check(err) || !yield(name) {
			return
		}
	}
}

// elements moves to each element of an array in turn. It stops at the first fault.
func (p *parser) elements(yield func() bool) {
	for _, err := range p.json.Array {
		if !p.check(err) || !yield() {
			return
		}
	}
}

// parseObject reads an object whose values parseValue reads. It leaves out the members that are null.
func parseObject[T any](p *parser, parseValue func() T) map[string]T {
	var members map[string]T
	for name := range p.members {
		if p.json.Null() {
			continue
		}
		if members == nil {
			members = map[string]T{}
		}
		members[name] = parseValue()
	}
	return members
}

func (p *parser) param() any {
	switch p.json.Kind() {
	case jsonlite.True, jsonlite.False:
		return p.json.Kind() == jsonlite.True
	case jsonlite.Number:
		number, err := p.json.Float()
		p.check(err)
		return number
	case jsonlite.Array:
		return p.listOrVector()
	}
	return p.text()
}

func (p *parser) listOrVector() any {
	var ids []string
	var vector []float64
	for range p.elements {
		if p.json.Kind() != jsonlite.Number {
			ids = append(ids, p.text())
			continue
		}
		number, err := p.json.Float()
		p.check(err)
		vector = append(vector, number)
	}
	if vector == nil {
		return ids
	}
	if ids != nil {
		p.check(errors.New("a param has both numbers and texts"))
	}
	return vector
}

func (p *parser) list() []string {
	p.texts = p.texts[:0]
	for range p.elements {
		p.texts = append(p.texts, p.text())
	}
	if len(p.texts) == 0 {
		return nil
	}
	return slices.Clone(p.texts)
}

func (p *parser) text() string {
	text, err := p.json.String()
	p.check(err)
	return text
}

func (p *parser) whole() int {
	whole, err := p.json.Int()
	p.check(err)
	return int(whole)
}

func (p *parser) time() time.Time {
	t, err := time.Parse(time.RFC3339, p.text())
	p.check(err)
	return t
}
