package tier

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/recod/recod/internal/tracing"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

// tracedStore gives a span to each call whose context has a trace.
type tracedStore struct {
	store.Store
	declared *store.Declaration
}

// tracedStore is like Store, for a store that is called on behalf of requests. The result has only the methods of store.Store.
func (l *Lease) tracedStore(s *store.Declaration) (store.Store, error) {
	opened, err := l.Store(s)
	if err != nil {
		return nil, err
	}
	return tracedStore{opened, s}, nil
}

func startCall(t *tracing.Trace, kind tracing.Kind, to *store.Declaration, keys int) tracing.Span {
	return t.Root().Start(tracing.Work{Kind: kind, Name: to.Name, System: to.Kind, In: keys})
}

// Read implements store.Store.
func (s tracedStore) Read(ctx context.Context, keys []store.Key, deliver func([]store.Answer)) {
	if t := tracing.From(ctx); t != nil && len(keys) > 0 {
		deliver = endingSpan(startCall(t, tracing.Read, s.declared, len(keys)), len(keys), deliver)
	}
	s.Store.Read(ctx, keys, deliver)
}

// endingSpan returns a deliver function that ends a read's span once all its keys are answered. It does so before it
// delivers the last answers, because those may let the request end.
func endingSpan(span tracing.Span, keys int, deliver func([]store.Answer)) func([]store.Answer) {
	found := 0
	var failure error
	return func(answers []store.Answer) {
		for _, a := range answers {
			failure = cmp.Or(failure, a.Err)
			if a.Found {
				found++
			}
			keys--
			if keys == 0 {
				span.End(found, failure)
			}
		}
		deliver(answers)
	}
}

// Write implements store.Store.
func (s tracedStore) Write(ctx context.Context, writes []store.Write) []store.Outcome {
	t := tracing.From(ctx)
	if t == nil || len(writes) == 0 {
		return s.Store.Write(ctx, writes)
	}
	span := startCall(t, tracing.Write, s.declared, 0)
	outcomes := s.Store.Write(ctx, writes)
	span.End(len(writes)-len(notDone(outcomes, outcomes)), store.FirstError(outcomes))
	return outcomes
}

// PutAll implements store.Store.
func (s tracedStore) PutAll(ctx context.Context, writes iter.Seq2[store.Write, error]) error {
	t := tracing.From(ctx)
	if t == nil {
		return s.Store.PutAll(ctx, writes)
	}
	span := startCall(t, tracing.Write, s.declared, 0)
	written := 0
	err := s.Store.PutAll(ctx, func(yield func(store.Write, error) bool) {
		written = 0 // The store may iterate more than once.
		writes(func(w store.Write, err error) bool {
			written++
			return yield(w, err)
		})
	})
	if err != nil {
		written = 0
	}
	span.End(written, err)
	return err
}

// Scan implements store.Store.
func (s tracedStore) Scan(ctx context.Context, prefix store.Key) iter.Seq2[string, error] {
	t := tracing.From(ctx)
	if t == nil {
		return s.Store.Scan(ctx, prefix)
	}
	return func(yield func(string, error) bool) {
		span := startCall(t, tracing.Scan, s.declared, 0)
		found := 0
		var failure error
		for key, err := range s.Store.Scan(ctx, prefix) {
			failure = err
			if err == nil {
				found++
			}
			if !yield(key, err) {
				break
			}
		}
		span.End(found, failure)
	}
}

// flightTrace ties a flight to the trace of the request that started it.
type flightTrace struct {
	trace *tracing.Trace
	calls []tracing.Link // the sampled store calls that have carried the flight; guarded by source.mu
}

// call reads a run of the batch's keys from their store. The call's span belongs to the request that started the flights.
func (b *batch) call(ctx context.Context, first, count int, deliver func([]store.Answer)) {
	if b.trace != nil {
		span := startCall(b.trace, tracing.Read, b.from.declared, count)
		if link, isSampled := span.Link(); isSampled {
			b.noteCall(link, first, count)
		}
		deliver = endingSpan(span, count, deliver)
	}
	b.from.store.Read(ctx, b.keys[first:first+count], deliver)
}

// noteCall tells the flights of a run of keys which call carries them, for the requests that join them.
func (b *batch) noteCall(call tracing.Link, first, count int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, flights := range b.flights[first : first+count] {
		for _, f := range flights {
			f.source.mu.Lock()
			f.traced.calls = append(f.traced.calls, call)
			f.source.mu.Unlock()
		}
	}
}

// trace returns the trace of the request that started the flight, or nil.
func (f *flight) trace() *tracing.Trace {
	if f.traced == nil {
		return nil
	}
	return f.traced.trace
}

// Follow puts the request's store calls in a trace, and starts to note which flights of other requests it joins.
func (r *Reads) Follow(t *tracing.Trace) { r.trace = t }

// TakeJoined returns how many flights of other requests this one has joined for a source, and the sampled store calls
// that have carried them. It then forgets those flights. A nil source stands for all sources.
func (r *Reads) TakeJoined(planned *plan.Source) (flights int, calls []tracing.Link) {
	const mostCalls = 128 // as many links as OpenTelemetry keeps by default
	r.joined = slices.DeleteFunc(r.joined, func(f *flight) bool {
		if planned != nil && f.source.Index != planned.Index {
			return false
		}
		flights++
		if f.traced == nil {
			return true
		}
		f.source.mu.Lock()
		defer f.source.mu.Unlock()
		for _, call := range f.traced.calls {
			if len(calls) < mostCalls && !slices.ContainsFunc(calls, call.Equal) {
				calls = append(calls, call)
			}
		}
		return true
	})
	return flights, calls
}
