package experiment

import (
	"cmp"
	"slices"
	"time"

	"github.com/recod/recod/rules/plan"
)

// A split has taken over from the others once it alone has served this many pages, or for this long. Until then, a page with
// the earlier split is from a node that a rolling deploy has not reached, and is not a return to that split.
const (
	takeoverPages = 50
	takeoverTime  = int64(10 * time.Minute / time.Microsecond)
)

// phase is a stretch of time in which users were divided by one split. Two phases overlap while nodes disagree.
type phase struct {
	number int
	split  *plan.Split
	// isGuess marks a phase whose pages do not record their split, and do not fit the present one.
	isGuess bool
	from    int64
	// until is when a page of another phase followed this phase's last page. It is 0 if none has.
	until int64
	// isReplaced is set once another phase has taken over from this one.
	isReplaced bool
}

// stretch is consecutive runs that have one split.
type stretch struct {
	split    *plan.Split
	isGuess  bool
	from, to int64
	pages    int
	runs     []*run
}

func (s *stretch) takesOver() bool { return s.pages >= takeoverPages || s.to-s.from >= takeoverTime }

// phases puts each run in a phase, and returns the phases in the order in which they began. latest is the phase that is in
// force at the end, or nil if there are no exposures.
func (x *exposures) phases() (all []*phase, latest *phase) {
	var previous *phase // of the stretch before
	var holder *phase   // the last to have taken over
	for s := range x.stretches {
		p := continued(all, s)
		if p == nil {
			p = &phase{number: len(all) + 1, split: s.split, isGuess: s.isGuess, from: s.from}
			all = append(all, p)
			latest = p
		}
		if s.takesOver() {
			if holder != nil && holder != p {
				holder.isReplaced = true
			}
			holder = p
			latest = p
		}
		if previous != nil {
			previous.until = s.from
		}
		p.until = 0
		previous = p
		for _, r := range s.runs {
			r.phase = p
		}
	}
	if previous != nil && previous.split.Equal(&x.experiment.Split) {
		latest = previous // The last page and the rules agree.
	}
	return all, latest
}

// continued returns the phase that a stretch continues, or nil if the stretch begins a phase.
func continued(phases []*phase, s *stretch) *phase {
	for _, p := range slices.Backward(phases) {
		if p.isGuess != s.isGuess || !p.split.Equal(s.split) {
			continue
		}
		if s.from-p.until >= takeoverTime || p.isReplaced && s.takesOver() {
			return nil
		}
		return p
	}
	return nil
}

// stretches is an iter.Seq. It reuses the stretch that it yields.
func (x *exposures) stretches(yield func(*stretch) bool) {
	var s stretch
	for _, r := range x.runs.all() {
		split, isGuess := x.splitOf(r.version)
		if s.pages == 0 || isGuess != s.isGuess || !split.Equal(s.split) {
			if s.pages > 0 && !yield(&s) {
				return
			}
			s = stretch{split: split, isGuess: isGuess, from: r.from, runs: s.runs[:0]}
		}
		s.to = r.to
		s.pages += r.pages
		s.runs = append(s.runs, r)
	}
	if s.pages > 0 {
		yield(&s)
	}
}

// end returns when the phase ended, or ifOpen if it has not.
func (p *phase) end(ifOpen int64) int64 { return cmp.Or(p.until, ifOpen) }

// lastComparable returns the latest phase or, if that has only one arm, the last before it that has several. Users who end an
// experiment by giving one arm everything still want its result.
func lastComparable(phases []*phase, latest *phase) *phase {
	for _, p := range slices.Backward(phases[:latest.number]) {
		if len(p.split.Arms) > 1 {
			return p
		}
	}
	return latest
}
