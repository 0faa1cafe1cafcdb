package request

import (
	"cmp"
	"context"
	"slices"

	"github.com/recod/recod/internal/tracing"
)

// spanRecorder is the Observer that gives a request's waits and steps their spans in a trace. It passes everything on to
// the observer that the request had before, so that a traced request is still explained or sampled.
type spanRecorder struct {
	request *Request
	next    Observer // may be nil
	trace   *tracing.Trace
	// parent is the span of the request's row, or else the trace's root.
	parent tracing.Span

	// While isInPart is true, span is the open span of part. The parts that get spans do not nest.
	isInPart bool
	part     Span
	span     tracing.Span
	waits    []wait
}

// wait is the span of a task that is waiting for stores.
type wait struct {
	task *task
	span tracing.Span
}

// recordSpans makes a spanRecorder the request's observer, if ctx has a trace. Otherwise it returns nil.
func (r *Request) recordSpans(ctx context.Context) *spanRecorder {
	t := tracing.From(ctx)
	if t == nil {
		return nil
	}
	s := &spanRecorder{request: r, next: r.observer, trace: t, parent: t.Root()}
	if r.row != nil {
		s.parent = s.parent.Start(tracing.Work{Kind: tracing.Row, Name: r.scene.Name})
	}
	r.reads.Follow(t)
	r.observer = s
	return s
}

// ownObserver returns the request's observer, apart from a spanRecorder.
func (r *Request) ownObserver() Observer {
	if s, isRecording := r.observer.(*spanRecorder); isRecording {
		return s.next
	}
	return r.observer
}

// finish ends the spans that a failure has left open, and gives the request its earlier observer back. It is deferred, with
// the address of the request's error.
func (s *spanRecorder) finish(err *error) {
	r := s.request
	r.observer = s.next
	if s.isInPart {
		s.span.End(0, *err)
	}
	for _, w := range s.waits {
		s.endWait(w, cmp.Or(w.task.err, context.Canceled))
	}
	if r.row != nil {
		s.parent.End(len(r.page), *err)
		return
	}
	_, calls := r.reads.TakeJoined(nil) // those that a scout joined, and that no row had to wait for
	s.parent.LinkTo(calls)
	if r.scene != nil {
		var degraded []string
		for _, f := range r.degraded {
			degraded = append(degraded, f.Name)
		}
		s.trace.NotePage(r.scene.Name, degraded)
	}
}

// workOf returns the work that a part stands for, and whether the part gets a span.
func (s *spanRecorder) workOf(span Span) (tracing.Work, bool) {
	switch span.Part {
	case StagePart:
		return tracing.Work{Kind: tracing.Step, Name: span.Stage.Name, In: span.Items()}, true
	case MergePart:
		return tracing.Work{Kind: tracing.Merge}, true
	case OnlyPart:
		return tracing.Work{Kind: tracing.Only, In: span.Items()}, true
	case SourcePart:
		source := s.request.plan.Sources[span.Index]
		if source.Search() == nil {
			break
		}
		isOnlyItsWhen := source.RequestWhen() != nil && !s.request.task(source, nil).admitted
		return tracing.Work{Kind: tracing.Search, Name: source.Name}, !isOnlyItsWhen
	}
	return tracing.Work{}, false
}

// Enter implements Observer.
func (s *spanRecorder) Enter(span Span) {
	if work, hasSpan := s.workOf(span); hasSpan && !s.isInPart {
		s.isInPart = true
		s.part = span
		s.span = s.parent.Start(work)
	}
	if s.next != nil {
		s.next.Enter(span)
	}
}

// Leave implements Observer.
func (s *spanRecorder) Leave(span Span, err error) {
	if s.next != nil {
		s.next.Leave(span, err)
	}
	if !s.isInPart || s.part != span {
		return
	}
	if span.Part == SourcePart {
		err = s.request.task(s.request.plan.Sources[span.Index], nil).err
	}
	s.isInPart = false
	s.span.End(span.Items(), err)
}

// Note implements Observer.
func (s *spanRecorder) Note(e Event) {
	switch e.Kind {
	case readWaits:
		span := s.parent.Start(tracing.Work{Kind: tracing.Source, Name: e.Source.Name, In: e.task.pending})
		s.waits = append(s.waits, wait{e.task, span})
	case ReadEnded:
		if at := slices.IndexFunc(s.waits, func(w wait) bool { return w.task == e.task }); at >= 0 {
			s.endWait(s.waits[at], e.task.err)
			s.waits = slices.Delete(s.waits, at, at+1)
		}
	}
	if s.next != nil {
		s.next.Note(e)
	}
}

func (s *spanRecorder) endWait(w wait, err error) {
	flights, calls := s.request.reads.TakeJoined(w.task.source)
	w.span.NoteShared(flights)
	w.span.LinkTo(calls)
	w.span.End(0, err)
}
