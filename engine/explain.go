package engine

import (
	"context"
	"errors"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/engine/graph"
	"github.com/recod/recod/engine/live"
	"github.com/recod/recod/engine/request"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// Inquiry is a request to be explained.
type Inquiry struct {
	Request
	// Why is the id of an item to account for, if any.
	Why string
	// Arms puts the request in these, by experiment.
	Arms map[string]string
	// Draft has rule files to use in place of those in force. They get the stores and plugins of those, and
	// cannot declare any or read the environment. They leave nothing in any cache.
	Draft []rules.File
}

// Explanation is a page with an account of how it was made. It is meant to be used as JSON, which
// docs/openapi.yaml specifies: the Go types of its account are not among recod's promises.
type Explanation struct {
	// Page is nil if the request was Refused, as it is for the reason given.
	*Page
	Refused string           `json:"refused,omitempty"`
	Account *explain.Account `json:"explain"`
	Graph   *graph.Graph     `json:"graph"`
	// Draft is for the console, if the inquiry had one.
	Draft *live.Draft `json:"draft,omitempty"`
}

// Explain is Recommend with an account, which is not counted among the requests. Its errors are those
// of Recommend, but for a failure that the scene cannot do without; or a draft's [rules.Problems].
func (e *Engine) Explain(ctx context.Context, q Inquiry) (*Explanation, error) {
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	if q.Draft != nil {
		return e.explainDraft(ctx, g, q)
	}
	return explained(ctx, g.plan, g.reader, q, request.Input{})
}

func explained(ctx context.Context, p *plan.Plan, reader *tier.Reader, q Inquiry, in request.Input) (*Explanation, error) {
	scene, err := p.Scene(q.Scene)
	if err != nil {
		return nil, classified{ErrUnknownScene, err}
	}
	in.Assumed, err = request.Forcing(p, q.Arms)
	if err != nil {
		return nil, classified{ErrInvalid, err}
	}
	r, err := newRequest(p, reader, scene, q.Request, in)
	if err != nil {
		return nil, refusedOrInvalid(err)
	}
	defer r.Release()
	r.Explain(q.Why)
	err = r.Run(ctx, scene)
	_, failed := errors.AsType[*request.Failure](err)
	if !failed && memory.IsRefusal(err) {
		return nil, classified{ErrUnavailable, err}
	}
	memory.AllowanceOf(ctx).Force(r.AnswerBytes())
	x := &Explanation{Account: r.Account(), Graph: graph.Of(p, p.ReadBy(scene), scene)}
	if failure, ok := errors.AsType[*request.Failure](err); ok {
		x.Refused = failure.Error()
	} else if err != nil {
		return nil, err
	} else {
		x.Page = pageOf(r, p)
	}
	return x, nil
}

// Live is for recod's own console and alarms. Its result is not among recod's promises.
func (e *Engine) Live() (live.Rules, error) {
	g := e.current.Load()
	tried := e.tried.Load()
	if g == nil {
		return live.Rules{}, errClosed
	}
	return live.Rules{Plan: g.plan, Files: g.files, TriedAt: tried.at, TriedFiles: tried.files, Failure: tried.failure, ProbeStores: e.probeStores}, nil
}

func (e *Engine) probeStores(ctx context.Context) {
	if g := e.acquire(); g != nil {
		defer g.release()
		g.reader.Probe(ctx)
	}
}
