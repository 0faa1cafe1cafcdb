package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/requestid"
	"github.com/recod/recod/rules/plan"
)

// An error from [Engine.Recommend] or [Engine.AppendPage] wraps one of these, or is the context's error.
var (
	// ErrUnknownScene means that the rules have no scene of that name.
	ErrUnknownScene = errors.New("unknown scene")
	// ErrInvalid means that a param is undeclared, missing or of the wrong type, the limit is out of range, or the cursor or
	// the request id is malformed.
	ErrInvalid = errors.New("invalid request")
	// ErrUnavailable means that a source or plugin that the scene cannot do without has failed, or that memory ran out.
	ErrUnavailable = errors.New("unavailable")
)

var errClosed = fmt.Errorf("%w: the engine is closed", ErrUnavailable)

// Request asks for one page.
type Request struct {
	Scene string
	// Params holds strings, numbers, bools and, for a list, a []string. A string is read as it is
	// in a query string: "7" will do for a number, and "a,b" for a list.
	Params map[string]any
	// Limit is the length of the page. 0 means the scene's limit.
	Limit int
	// Seed fixes what is random on the page. If it is nil, the engine picks a seed.
	Seed *uint64
	// Now is the time that expressions see; the zero time means the present.
	Now time.Time
	// Cursor is the Next of the previous page. The seed in the cursor replaces Seed. Give the same Params again.
	Cursor string
	// RequestID, unless it is empty, is recorded in the page's line of the journal, and in logs about the request.
	// It is at most 128 bytes of printable ASCII, with no spaces.
	RequestID string
}

// Page is the answer to a Request. As JSON it is the body of the HTTP API's response.
type Page struct {
	Items []Item `json:"items"`
	// Degraded names the sources and steps that the page had to do without.
	Degraded []string `json:"degraded,omitempty"`
	// Rows has the same items in titled rows, if the scene has `rows`.
	Rows []Row `json:"rows,omitempty"`
	// Experiments has the request's arm in each experiment that the scene evaluated. A request with no `by` value is in no arm.
	Experiments map[string]string `json:"experiments,omitempty"`
	// Next is the Cursor of the following page. It is empty if the scene does not page, or the feed is over.
	Next string `json:"next,omitempty"`
	Seed uint64 `json:"seed"`
	// Rules is a digest of the rules and plugins that made the page.
	Rules string `json:"rules"`
	// ID is unique to this page, among all nodes. An event can name it as its page. A page that was only explained or probed
	// has no ID.
	ID string `json:"id,omitempty"`
}

// IDs returns the ids of the page's items, in order.
func (p *Page) IDs() []string {
	ids := make([]string, len(p.Items))
	for i := range p.Items {
		ids[i] = p.Items[i].ID
	}
	return ids
}

// Item is one recommendation, with these fields:
//
//	ID     string
//	Score  float64
//	Source string         // the name of the first recall entry that brought the item
//	Fields map[string]any // the scene's fields: each a string, float64, bool, time.Time, []any, map[string]any or nil
type Item = request.Item

// Row is a titled part of a page, with these fields:
//
//	Key   string // the value that the row's items share; empty for the row of the items that fit no other row
//	Title string
//	IDs   []string
//	Scene string // if the row is a scene, its name; Key is then the element of the row's `each`, or else this name
type Row = request.Row

// Recommend makes a page. It returns by the scene's timeout or the deadline of ctx, whichever is first, with the data that
// has arrived by then. If the rules have a journal, the page is recorded there.
func (e *Engine) Recommend(ctx context.Context, req Request) (*Page, error) {
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	result, err := e.servePage(ctx, g, &req, output{})
	if err != nil {
		return nil, err
	}
	return g.recordPage(&req, &result, newPageID()), nil
}

// AppendPage is Recommend for a caller that wants JSON. It appends to buffer the bytes that [encoding/json.Marshal] would
// return for the page, and is much cheaper than those two calls. On an error it returns buffer as it was.
//
// If summary is not nil, AppendPage sets it to the page without the items' Fields, as for the caller's own log.
func (e *Engine) AppendPage(ctx context.Context, buffer []byte, req Request, summary *Page) ([]byte, error) {
	g := e.acquire()
	if g == nil {
		return buffer, errClosed
	}
	defer g.release()
	out := output{format: request.AsJSON, buffer: buffer}
	if summary != nil || g.journal != nil {
		out.format = request.AsJSONAndItems
	}
	result, err := e.servePage(ctx, g, &req, out)
	if err != nil {
		return buffer, err
	}
	id := newPageID()
	if out.format == request.AsJSONAndItems {
		page := g.recordPage(&req, &result, id)
		if summary != nil {
			*summary = *page
		}
	}
	return result.JSON(g.Plan.Digest, id), nil
}

// output says what a result must have.
type output struct {
	format   request.Format
	buffer   []byte // to which JSON is appended
	features bool   // those that models saw for the page's items
}

// servePage makes a page that a user will see, and counts it in its experiments' arms.
func (e *Engine) servePage(ctx context.Context, g *generation, req *Request, out output) (runner.Result, error) {
	if g.journal != nil && req.Now.IsZero() {
		req.Now = time.Now() // so that the journal has the exact time, for a replay
	}
	out.features = g.journalsFeatures()
	result, err := e.makePage(ctx, g, req, out)
	g.arms.count(&result, err)
	return result, err
}

// recordPage returns a result's page, and adds it to the journal if the rules have one.
func (g *generation) recordPage(req *Request, result *runner.Result, id string) *Page {
	page := pageOf(result, g.Plan)
	page.ID = id
	if g.journal != nil {
		g.journalPage(req, page, result)
	}
	return page
}

// Probe is Recommend for a page that no user will see, such as a health check's. The page has no ID, and is not recorded
// in the journal or counted in an experiment's arm.
func (e *Engine) Probe(ctx context.Context, req Request) (*Page, error) {
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	result, err := e.makePage(ctx, g, &req, output{})
	if err != nil {
		return nil, err
	}
	return pageOf(&result, g.Plan), nil
}

// makePage makes a page, and counts it in the metrics.
func (e *Engine) makePage(ctx context.Context, g *generation, req *Request, out output) (runner.Result, error) {
	scene, err := g.Plan.Scene(req.Scene)
	if err != nil {
		e.metrics.Requests.WithLabelValues("", "invalid").Inc() // no scene label, so that callers cannot create series
		return runner.Result{}, fault.New(ErrUnknownScene, err)
	}
	if err := requestid.Check(req.RequestID); err != nil {
		e.metrics.Requests.WithLabelValues(scene.Name, "invalid").Inc()
		return runner.Result{}, fault.New(ErrInvalid, err)
	}

	in := req.input(scene)
	in.Format = out.format
	in.Buffer = out.buffer
	in.SamplePage = out.features
	result, err := g.Run(ctx, in)
	if result.Started {
		g.scenes[scene.Index].duration.Observe(result.Elapsed.Seconds())
	} else if !memory.IsRefusal(err) {
		e.metrics.Requests.WithLabelValues(scene.Name, "invalid").Inc()
		return result, fault.New(ErrInvalid, err)
	}
	if err != nil {
		return result, e.failed(g, scene, req.RequestID, err)
	}

	for _, f := range result.Degraded {
		e.metrics.Degraded.WithLabelValues(scene.Name, f.Name).Inc()
		g.failures.warn("page degraded", slog.String("scene", scene.Name), req.RequestID, f)
	}
	for _, drops := range result.Undecided {
		e.metrics.Undecided.WithLabelValues(scene.Name, drops.Name).Add(float64(drops.Items))
	}
	if result.Short {
		g.scenes[scene.Index].short.Inc()
	}
	if len(result.Degraded) == 0 {
		g.scenes[scene.Index].ok.Inc()
	} else {
		e.metrics.Requests.WithLabelValues(scene.Name, "degraded").Inc()
	}
	return result, nil
}

// input returns the request as a runner takes it, with a random seed if the request has none.
func (req *Request) input(scene *plan.Scene) runner.Input {
	seed := uint64(rand.Uint32())
	if req.Seed != nil {
		seed = *req.Seed
	}
	return runner.Input{Scene: scene, Params: req.Params, Limit: req.Limit, Seed: seed, Now: req.Now, Cursor: req.Cursor}
}

func pageOf(result *runner.Result, p *plan.Plan) *Page {
	page := &Page{Items: result.Items, Rows: result.Rows, Next: result.Next, Seed: result.Seed, Rules: p.Digest}
	if len(result.Assignments) > 0 {
		page.Experiments = map[string]string{}
	}
	for _, a := range result.Assignments {
		page.Experiments[a.Experiment.Name] = a.Experiment.Arms[a.Arm]
	}
	for _, f := range result.Degraded {
		page.Degraded = append(page.Degraded, f.Name)
	}
	return page
}

// failed counts and logs a valid request that made no page, and returns the error for the caller.
func (e *Engine) failed(g *generation, scene *plan.Scene, requestID string, err error) error {
	failure, ok := errors.AsType[*request.Failure](err)
	if !ok && !memory.IsRefusal(err) {
		e.metrics.Requests.WithLabelValues(scene.Name, "canceled").Inc()
		return err
	}
	if !ok {
		failure = &request.Failure{Name: "memory", Err: err}
	}
	e.metrics.Requests.WithLabelValues(scene.Name, "unavailable").Inc()
	g.failures.warn("request refused", slog.String("scene", scene.Name), requestID, *failure)
	return unavailable(err, failure.Name+" failed, and the scene cannot be served without it")
}

// unavailable returns an ErrUnavailable that shows message in place of the cause, which may name keys and servers. A
// memory refusal is shown as it is, so that the caller knows whether to try again.
func unavailable(cause error, message string) error {
	for _, refusal := range []error{memory.ErrFull, memory.ErrTooLarge} {
		if errors.Is(cause, refusal) {
			return fault.New(ErrUnavailable, refusal)
		}
	}
	return fault.New(ErrUnavailable, errors.New(message))
}

// refusedOrInvalid classifies an error as ErrUnavailable if it is a memory refusal, and otherwise as ErrInvalid.
func refusedOrInvalid(err error) error {
	if memory.IsRefusal(err) {
		return fault.New(ErrUnavailable, err)
	}
	return fault.New(ErrInvalid, err)
}
