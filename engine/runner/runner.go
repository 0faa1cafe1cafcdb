// Package runner connects a loaded plan to its stores, and runs requests against it.
// The engine, its drafts and the commands that try out rules all use a Runner, so they all get the same pages.
package runner

import (
	"context"

	"github.com/recod/recod/engine/explain"
	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
)

// Input is what a caller asks for: the scene, the params, and how to run the request.
type Input = request.Input

// Result is the page that a request made, with what went wrong on the way.
type Result = request.Result

// Request is a request that has begun and must be released. See [Runner.Begin].
type Request = request.Request

// Runner is a plan that is connected to its stores. It is safe for concurrent use.
type Runner struct {
	Plan   *plan.Plan
	Reader *tier.Reader

	models *storedModels
}

// TierOverride changes which tiers a Runner reads a source from. It is given a copy of the source.
type TierOverride func(*plan.Source)

// WithoutLocalCache is a TierOverride that leaves out the local cache.
func WithoutLocalCache(s *plan.Source) { s.LocalCache = nil }

// WithoutSharedCaches is a TierOverride that leaves out shared caches, which rules that are only being tried must not fill.
func WithoutSharedCaches(s *plan.Source) { s.SharedCaches = nil }

// WithoutBloom is a TierOverride that leaves out the Bloom filter.
func WithoutBloom(s *plan.Source) { s.Bloom = nil }

// Connect opens a plan's stores under a lease, which the caller closes after [Runner.Wait].
// It does not wait for the stores to answer: [tier.Lease.Warm] does.
func Connect(p *plan.Plan, lease *tier.Lease, changes ...TierOverride) (*Runner, error) {
	toRead := p
	for _, change := range changes {
		toRead = toRead.WithTiers(change)
	}
	reader, err := tier.NewReader(toRead, lease)
	if err != nil {
		return nil, err
	}
	return &Runner{Plan: p, Reader: reader}, nil
}

// Wait returns once every read and cache fill has ended. No request may be running.
func (r *Runner) Wait() { r.Reader.Wait() }

// Begin checks an input and reads nothing. It is for callers that want a source's keys or value, and no page.
func (r *Runner) Begin(in Input) (*Request, error) {
	if in.BuiltModels == nil {
		in.BuiltModels = r.models
	}
	return request.New(r.Plan, r.Reader, in)
}

// Run makes the page of in.Scene.
//
// If the result's Started is false, the error says why the input is invalid. Otherwise an error is a
// *request.Failure of something that the scene cannot do without, or the error of ctx.
// In both cases the error can instead be a refusal of package memory.
func (r *Runner) Run(ctx context.Context, in Input) (Result, error) {
	req, err := r.Begin(in)
	if err != nil {
		return Result{}, err
	}
	defer req.Release()
	err = req.Run(ctx)
	if err == nil {
		chargeCaller(ctx, req)
	}
	return req.Result(), err
}

// Explain is Run with an explanation, which it also returns with a *request.Failure.
// The explanation says what became of the item whose id or title is why, unless why is "". Explain ignores in.Observer.
func (r *Runner) Explain(ctx context.Context, in Input, why string) (Result, *explain.Account, error) {
	req, err := r.Begin(in)
	if err != nil {
		return Result{}, nil, err
	}
	defer req.Release()
	finish := req.Explain(why)
	err = req.Run(ctx)
	if err != nil && !request.IsFailure(err) {
		return req.Result(), nil, err
	}
	chargeCaller(ctx, req)
	account := finish()
	return req.Result(), account, err
}

// chargeCaller moves the answer's memory to the allowance of ctx, if it has one, since the answer outlives the request.
func chargeCaller(ctx context.Context, req *Request) {
	memory.AllowanceOf(ctx).Force(req.AnswerBytes())
}
