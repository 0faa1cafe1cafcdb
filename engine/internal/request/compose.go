package request

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/models"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// composer makes a page whose rows are scenes.
//
// Each row is a request of its own. The rows run in order, because a row must know which items the rows above it have taken. They
// would then wait for their reads in order too. So whenever the page has to wait, the rows still to come read ahead: see readAhead.
type composer struct {
	page  *Request
	reads sharedReads
	// rows has the rows that each of the scene's SceneRows stands for. An element is nil until its gate has been polled to the end.
	rows [][]*row
	// running is the request of the row that is being made, or nil.
	running *Request
	// taken has the ids in the rows so far.
	taken *value.List
	// kept has the requests of rows that have ended, and that an explanation still needs.
	kept []*Request

	items []Item
	// samples has the features of the first row of each scene.
	samples     []*models.Sample
	assignments []Assignment
}

// row is one row of a page.
type row struct {
	*plan.SceneRow
	// elements is the list of the row's `each`, and element is the row's position in it. elements is nil if the row has no `each`.
	elements *value.List
	element  int32
	params   []value.Value

	// scout is the request that reads ahead for the row. It is nil until the page has had to wait, and once the row is made.
	scout    *Request
	hasBegun bool
}

// key returns the element that the row is for, or else the name of its scene.
func (w *row) key() string {
	if w.elements == nil {
		return w.Scene.Name
	}
	return w.elements.Entries()[w.element].ID
}

// evalIn evaluates one of the row's expressions, with the params and the sources of a request.
func (w *row) evalIn(r *Request, p *expression.Program, need expression.Need) (value.Value, value.Type, error) {
	size := int(w.element) + 1
	result := r.machine.Eval(p, &view{request: r, elements: w.elements}, size, []int32{w.element}, need)
	return result.At(w.element), result.Type, faultError(&result.Faults, w.element, p.Text)
}

var errTooManyRows = fmt.Errorf("the page would have more than the limit of %d rows: cut the list in `each` with take", limit.SceneRows)

// compose makes the page of a scene whose rows are scenes.
func (r *Request) compose() {
	c := &composer{page: r, rows: make([][]*row, len(r.scene.SceneRows)), taken: r.arena.NewList(r.limit)}
	r.composer = c
	for i := range c.rows {
		r.finishArrived() // The rows above may have received the page's own reads.
		if !r.await(func() bool { return c.expand(i) }) {
			return
		}
		for _, w := range c.rows[i] {
			if len(c.items) == r.limit || r.err != nil {
				return
			}
			c.run(w)
		}
	}
}

// expand works out the rows that one of the scene's SceneRows stands for. It reports false if their sources have yet to settle.
func (c *composer) expand(i int) bool {
	page := c.page
	planned := page.scene.SceneRows[i]
	if c.rows[i] != nil {
		return true
	}
	if !page.pollGate(planned.Gate, nil) {
		return false
	}
	c.rows[i] = []*row{}
	if page.gates[planned.Index].closed {
		return true
	}
	var elements *value.List
	count := 1
	if planned.Each != nil {
		list, err := page.evalOnce(planned.Each, expression.NeedReads)
		if err != nil {
			page.skip(planned.Gate, err)
			return true
		}
		elements = list.List()
		count = elements.Len()
	}
	if count > planned.MostRows {
		page.degrade(planned.Name, errTooManyRows)
		count = planned.MostRows
	}
	for element := range int32(count) {
		w := &row{SceneRow: planned, elements: elements, element: element}
		if err := c.bindParams(w); err != nil {
			page.skip(planned.Gate, err)
			continue
		}
		c.rows[i] = append(c.rows[i], w)
	}
	return true
}

// bindParams sets a row's params. As in a request, a param that is given an empty value has its default.
func (c *composer) bindParams(w *row) error {
	w.params = slices.Clone(c.page.params)
	for _, p := range w.Params {
		v, _, err := w.evalIn(c.page, p.Value.Program, expression.NeedReads)
		if err != nil {
			return err
		}
		if list, isList := v.Ref.(*value.List); isList {
			c.page.arena.Index(list) // Otherwise the first row to use it would index it in an arena that does not last.
		}
		if v.Nil || (value.Field{Type: p.Type, Required: true}).Lacks(v) {
			if p.Required {
				return fmt.Errorf("param %s is required, and the row gives it no value", p.Name)
			}
			v = p.Default
		}
		w.params[p.Index] = v
	}
	return nil
}

// begin returns a request for a row's scene, which shares the page's reads and clock.
func (c *composer) begin(w *row) *Request {
	page := c.page
	r := newRequest(page.plan, page.reader, w.Scene)
	r.composer = c
	r.row = w
	r.reads = page.reads
	r.params = append(r.params[:0], w.params...)
	r.assumed = page.assumed
	r.heldLists = page.heldLists
	r.builtModels = page.builtModels
	r.given = page.given
	r.ignoreTimeouts = page.ignoreTimeouts
	r.started = page.started
	r.machine.Seed = page.machine.Seed
	r.machine.Now = page.machine.Now
	r.limit = page.limit - len(c.items)
	if page.given == nil { // Given items must all be put in order.
		r.limit = min(r.limit, cmp.Or(w.Limit, w.Scene.Limit))
	}
	return r
}

// run makes a row, and adds it to the page.
func (c *composer) run(w *row) {
	page := c.page
	w.hasBegun = true
	c.endScouting(w) // to free its candidates
	r := c.begin(w)
	if page.format != AsItems {
		r.format = AsJSONAndItems // The page needs the ids.
		r.json = page.json
	}
	c.running = r
	finishObserving := page.observeRow(r)
	err := r.runWithin(page.ctx, page.timeout)
	result := r.Result()
	finishObserving()
	c.endScouting(w)
	c.addAssignments(result.Assignments) // even if the row failed, which is an outcome of its arms
	switch failure, isFailure := errors.AsType[*Failure](err); {
	case isFailure && w.Optional:
		page.degrade(failure.Name, failure.Err)
	case err != nil:
		page.abort(err)
	default:
		page.chargeAnswer(r.answerBytes)
		c.add(r, result)
	}
	c.running = nil
	if !slices.Contains(c.kept, r) {
		r.Release()
	}
}

// keepWithPage puts off the release of a row's request until that of its page.
func (r *Request) keepWithPage() { r.composer.kept = append(r.composer.kept, r) }

// add puts the result of a row's request on the page.
func (c *composer) add(r *Request, result Result) {
	page := c.page
	for _, f := range result.Degraded {
		page.degrade(f.Name, f.Err)
	}
	page.undecided = append(page.undecided, result.Undecided...)
	if len(result.Items) == 0 {
		return
	}
	isFirstOfScene := !slices.ContainsFunc(page.rows, func(earlier Row) bool { return earlier.Scene == r.scene.Name })
	if isFirstOfScene {
		c.samples = append(c.samples, result.Samples...)
	}
	made := Row{Key: strings.Clone(r.row.key()), Title: r.title, Scene: r.scene.Name}
	for _, item := range result.Items {
		made.IDs = append(made.IDs, item.ID)
		c.taken.Add(value.NewEntry(item.ID, 0))
	}
	c.items = append(c.items, result.Items...)
	page.json = result.json
	page.rows = append(page.rows, made)
}

// addAssignments notes the arms of a row, or of the page itself. A row's params can put it in another arm, and the last wins.
func (c *composer) addAssignments(assignments []Assignment) {
	for _, a := range assignments {
		c.assignments = slices.DeleteFunc(c.assignments, func(earlier Assignment) bool { return earlier.Experiment == a.Experiment })
		c.assignments = append(c.assignments, a)
	}
}

// evalTitle sets the title of the row that a request has made. A placeholder that has no value is left empty.
func (r *Request) evalTitle() {
	w := r.row
	r.title = strings.Clone(w.key())
	if w.Title == nil || len(r.page) == 0 {
		return
	}
	title := []byte(w.Title.Literals[0])
	for i, placeholder := range w.Title.Placeholders {
		v, t, err := w.evalIn(r, placeholder, expression.NeedNothing)
		if err == nil {
			title, _ = expression.AppendLabel(title, v, t)
		} else {
			r.degrade("rows.title", err)
		}
		title = append(title, w.Title.Literals[i+1]...)
	}
	r.chargeAnswer(copiesOfText * len(title))
	r.title = string(title)
}

// complete gives the page's result what its rows have made.
func (c *composer) complete(result *Result) {
	result.Items = append([]Item{}, c.items...)
	result.Samples = c.samples
	// A row that is short or empty is usual, as for a user who has nothing to continue.
	result.Short = len(c.items) == 0
}

// requests is an iter.Seq of the page's request, and those of its rows that are under way.
func (c *composer) requests(yield func(*Request) bool) {
	if !yield(c.page) || c.running != nil && !yield(c.running) {
		return
	}
	for _, rows := range c.rows {
		for _, w := range rows {
			if w.scout != nil && !yield(w.scout) {
				return
			}
		}
	}
}

// release ends the requests of the rows that are under way, or were kept.
func (c *composer) release() {
	for r := range c.requests {
		if r != c.page && !slices.Contains(c.kept, r) {
			r.Release()
		}
	}
	for _, r := range c.kept {
		r.Release()
	}
}
