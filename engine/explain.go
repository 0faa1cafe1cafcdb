package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules"
)

// Inquiry is a request to be explained.
type Inquiry struct {
	Request
	// Why is the id or the title of an item whose fate the explanation should state, or "".
	Why string
	// Arms forces the request into an arm of each experiment that it names.
	Arms map[string]string
	// Draft has rule files to use in place of the active rules. A draft uses the stores and plugins of the active rules. It
	// cannot declare any, and leaves nothing in any cache. It reads an environment variable only in an option where the active
	// rules use it.
	Draft []rules.File
}

// Explanation is a page with a record of how it was made. Use it as JSON, which docs/openapi.yaml specifies: later
// releases may change the Go types of Account, Graph and Draft.
type Explanation struct {
	// Page is nil if the request was refused. Refused then gives the reason.
	*Page
	Refused string           `json:"refused,omitempty"`
	Account *explain.Account `json:"explain"`
	Graph   *explain.Graph   `json:"graph"`
	// Draft describes the inquiry's draft for the console. It is nil if the inquiry had no draft.
	Draft *explain.Draft `json:"draft,omitempty"`
}

// Explain is Recommend with an explanation. It is not counted in the metrics of requests.
//
// Its errors are those of Recommend, or a draft's [rules.Problems]. But a failure that the scene cannot do without is
// reported in Refused, and not as an error.
func (e *Engine) Explain(ctx context.Context, q Inquiry) (*Explanation, error) {
	if len(q.Why) > limit.ParamBytes {
		return nil, fault.New(ErrInvalid, fmt.Errorf("the id or title to explain is longer than the limit of %d bytes", limit.ParamBytes))
	}
	g := e.acquire()
	if g == nil {
		return nil, errClosed
	}
	defer g.release()
	if q.Draft != nil {
		return e.explainDraft(ctx, g, q)
	}
	return explainWith(ctx, g.Runner, q, false)
}

// explainWith answers an inquiry by the rules that r runs. With ignoreTimeouts, the deadline of ctx replaces the rules' timeouts.
func explainWith(ctx context.Context, r *runner.Runner, q Inquiry, ignoreTimeouts bool) (*Explanation, error) {
	scene, err := r.Plan.Scene(q.Scene)
	if err != nil {
		return nil, fault.New(ErrUnknownScene, err)
	}
	in := q.input(scene)
	in.Arms = q.Arms
	in.IgnoreTimeouts = ignoreTimeouts
	result, account, err := r.Explain(ctx, in, q.Why)
	x := &Explanation{Account: account}
	switch failure, refused := errors.AsType[*request.Failure](err); {
	case refused:
		x.Refused = failure.Error()
	case !result.Started || memory.IsRefusal(err):
		return nil, refusedOrInvalid(err)
	case err != nil:
		return nil, err
	default:
		x.Page = pageOf(&result, r.Plan)
	}
	x.Graph = explain.GraphOf(r.Plan, r.Plan.SourcesOf(scene), scene)
	return x, nil
}

// Live returns the active rules and the outcome of the last reload, for recod's own console and alarms. Later releases may
// change or remove it.
func (e *Engine) Live() (explain.Rules, error) {
	g := e.current.Load()
	tried := e.tried.Load()
	if g == nil {
		return explain.Rules{}, errClosed
	}
	return explain.Rules{Plan: g.Plan, Files: g.files, TriedAt: tried.at, TriedFiles: tried.files, Failure: tried.failure, ProbeStores: e.probeStores}, nil
}

func (e *Engine) probeStores(ctx context.Context) {
	if g := e.acquire(); g != nil {
		defer g.release()
		g.Reader.Probe(ctx)
	}
}
