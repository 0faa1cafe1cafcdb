package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/recod/recod/engine/request"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// The errors of [Engine.Recommend] wrap one of these, or else are that of the context.
var (
	// ErrUnknownScene is a scene that the rules do not have.
	ErrUnknownScene = errors.New("unknown scene")
	// ErrInvalid is a param that is undeclared, missing or of the wrong type, a limit out of range, or a damaged cursor.
	ErrInvalid = errors.New("invalid request")
	// ErrUnavailable is the failure of a source or plugin that the scene cannot do without, or a want of memory.
	ErrUnavailable = errors.New("unavailable")
)

var errClosed = fmt.Errorf("%w: the engine is closed", ErrUnavailable)

// Request asks for one page.
type Request struct {
	Scene string
	// Params holds strings, numbers, bools and, for a list, a []string. A string is read as it is
	// in a query string: "7" will do for a number, and "a,b" for a list.
	Params map[string]any
	// Limit is the length of the page; 0 means the scene's.
	Limit int
	// Seed fixes what is random on the page; nil draws one.
	Seed *uint64
	// Now is the time that expressions see; the zero time means the present.
	Now time.Time
	// Cursor is the Next of the page before, whose seed then holds. Give the same Params again.
	Cursor string
}

// Page is the answer to a Request. As JSON it is the body of the HTTP API's response.
type Page struct {
	Items []Item `json:"items"`
	// Degraded names the sources and steps that the page had to do without.
	Degraded []string `json:"degraded,omitempty"`
	// Rows has the same items in titled rows, if the scene asks for that.
	Rows []Row `json:"rows,omitempty"`
	// Experiments has the request's arm in each that the scene came to.
	Experiments map[string]string `json:"experiments,omitempty"`
	// Next is the Cursor of the following page. It is empty if the scene does not page, or the feed is over.
	Next string `json:"next,omitempty"`
	Seed uint64 `json:"seed"`
	// Rules is a digest of the rules and plugins that made the page.
	Rules string `json:"rules"`
}

// Item is one recommendation.
type Item struct {
	ID    string  `json:"id"`
	Score float64 `json:"score"`
	// Source is the name of the first recall entry that brought the item.
	Source string `json:"source"`
	// Fields holds the scene's fields: each a string, float64, bool, time.Time, []any, map[string]any or nil.
	Fields map[string]any `json:"fields,omitempty"`
}

// Row is a titled part of a page.
type Row struct {
	// Key is the value that its items share. It is empty for the row of those that are in no other.
	Key   string   `json:"key"`
	Title string   `json:"title"`
	IDs   []string `json:"ids"`
}

// Recommend makes a page. It returns by the scene's timeout or the deadline of ctx, whichever is
// first, with whatever has arrived.
func (e *Engine) Recommend(ctx context.Context, req Request) (*Page, error) {
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	scene, err := g.plan.Scene(req.Scene)
	if err != nil {
		e.metrics.Requests.WithLabelValues("", "invalid").Inc() // callers must not be able to make labels
		return nil, classified{ErrUnknownScene, err}
	}

	r, err := newRequest(g.plan, g.reader, scene, req, request.Input{})
	if memory.IsRefusal(err) {
		return nil, e.failed(scene, err)
	} else if err != nil {
		e.metrics.Requests.WithLabelValues(scene.Name, "invalid").Inc()
		return nil, classified{ErrInvalid, err}
	}
	defer r.Release()
	err = r.Run(ctx, scene)
	g.scenes[scene.Index].duration.Observe(r.Elapsed().Seconds())
	if err != nil {
		return nil, e.failed(scene, err)
	}

	memory.AllowanceOf(ctx).Force(r.AnswerBytes())
	page := pageOf(r, g.plan)
	for _, f := range r.Degraded() {
		e.metrics.Degraded.WithLabelValues(scene.Name, f.Name).Inc()
		e.failures.warn("page degraded", slog.String("scene", scene.Name), f)
	}
	for _, drops := range r.Undecided() {
		e.metrics.Undecided.WithLabelValues(scene.Name, drops.Name).Add(float64(drops.Items))
	}
	if length, limit := r.Len(); length < limit && (req.Cursor == "" || page.Next != "") { // a feed has to end somewhere
		g.scenes[scene.Index].short.Inc()
	}
	if page.Degraded == nil {
		g.scenes[scene.Index].ok.Inc()
	} else {
		e.metrics.Requests.WithLabelValues(scene.Name, "degraded").Inc()
	}
	return page, nil
}

// newRequest adds what a caller asks for to an input.
func newRequest(p *plan.Plan, reader *tier.Reader, scene *plan.Scene, req Request, in request.Input) (*request.Request, error) {
	in.Params = req.Params
	in.Limit = req.Limit
	in.Seed = uint64(rand.Uint32())
	in.Now = req.Now
	if req.Seed != nil {
		in.Seed = *req.Seed
	}
	r, err := request.New(p, reader, in)
	if err == nil {
		err = r.Resume(scene, req.Cursor)
		if err != nil {
			r.Release()
		}
	}
	return r, err
}

func pageOf(r *request.Request, p *plan.Plan) *Page {
	length, _ := r.Len()
	page := &Page{Items: make([]Item, 0, length), Experiments: r.Arms(), Next: r.Next(), Seed: r.Seed(), Rules: p.Digest}
	for item := range r.Items() {
		page.Items = append(page.Items, Item(item))
	}
	for _, row := range r.Rows() {
		page.Rows = append(page.Rows, Row(row))
	}
	for _, f := range r.Degraded() {
		page.Degraded = append(page.Degraded, f.Name)
	}
	return page
}

func (e *Engine) failed(scene *plan.Scene, err error) error {
	failure, ok := errors.AsType[*request.Failure](err)
	if !ok && memory.IsRefusal(err) {
		failure = &request.Failure{Name: "memory", Err: err}
	} else if !ok {
		e.metrics.Requests.WithLabelValues(scene.Name, "canceled").Inc()
		return err
	}
	e.metrics.Requests.WithLabelValues(scene.Name, "unavailable").Inc()
	e.failures.warn("request refused", slog.String("scene", scene.Name), *failure)
	return unavailable(err, failure.Name+" failed, and the scene cannot be served without it")
}

// unavailable hides a cause behind a message, since it may name keys and servers that are no business of the
// caller's. A want of memory is told, so that the caller knows to try again.
func unavailable(cause error, message string) error {
	for _, refusal := range []error{memory.ErrFull, memory.ErrTooLarge} {
		if errors.Is(cause, refusal) {
			return classified{ErrUnavailable, refusal}
		}
	}
	return classified{ErrUnavailable, errors.New(message)}
}

// refusedOrInvalid classifies the error of a request that could not begin.
func refusedOrInvalid(err error) error {
	if memory.IsRefusal(err) {
		return classified{ErrUnavailable, err}
	}
	return classified{ErrInvalid, err}
}

// classified is an error that errors.Is finds its class in, and that reads as its cause alone.
type classified struct{ class, cause error }

func (c classified) Error() string { return c.cause.Error() }

func (c classified) Unwrap() []error { return []error{c.class, c.cause} }
