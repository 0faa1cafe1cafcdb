package plan

import (
	"maps"
	"slices"
)

// Wave is the sources that a request with cold caches reads at the same time.
type Wave struct {
	Sources []*Source
	// Fallback marks a wave that happens only if the page is short.
	Fallback bool
}

// Waves returns a scene's reads in order, taking every `when` to hold and every store to be as
// quick as the others. The scheduler does not use it: it sends each read as soon as it is ready.
func (s *Scene) Waves() []Wave {
	w := &waves{done: map[*Source]int{}}
	recalled := w.gate(s.NeverGate, 0, 0)
	for _, entry := range slices.Concat(s.Recall, s.Pinned) {
		recalled = max(recalled, w.gate(entry.Gate, 0, 0))
	}
	page := w.pass(s, recalled)
	w.gate(s.FieldsGate, 0, page)
	main := len(w.waves)

	recalled = main
	for _, entry := range s.Fallback {
		recalled = max(recalled, w.gate(entry.Gate, main, 0))
	}
	if len(s.Fallback) > 0 {
		maps.DeleteFunc(w.done, func(s *Source, _ int) bool { return s.PerItem })
		w.gate(s.FieldsGate, 0, w.pass(s, recalled))
	}
	for i := main; i < len(w.waves); i++ {
		w.waves[i].Fallback = true
	}
	return w.waves
}

// waves counts time in waves: a source that is done at 2 was read in the second.
type waves struct {
	waves []Wave
	done  map[*Source]int
}

// pass returns when the steps are done, given when the items were recalled.
func (w *waves) pass(s *Scene, items int) int {
	items = max(items, w.gate(s.OnlyGate, 0, items))
	for _, stage := range s.Stages {
		w.all(stage.Ahead, 0, items)
		items = max(items, w.gate(stage.Gate, 0, items))
	}
	return items
}

func (w *waves) gate(g *Gate, wanted, items int) int {
	for _, when := range g.When {
		wanted = w.all(when.Sources, wanted, items)
	}
	return w.all(g.Needs, wanted, items)
}

func (w *waves) all(sources []*Source, wanted, items int) int {
	done := wanted
	for _, s := range sources {
		done = max(done, w.source(s, wanted, items))
	}
	return done
}

func (w *waves) source(s *Source, wanted, items int) int {
	if done, ok := w.done[s]; ok {
		return done
	}
	if gate := s.Gate(); gate != nil {
		wanted = w.all(gate.Sources, wanted, items)
	}
	done := w.all(s.Needs, wanted, items)
	if s.PerItem {
		done = max(done, items)
	}
	if s.Stored() {
		done++
		w.waves = append(w.waves, make([]Wave, max(0, done-len(w.waves)))...)
		w.waves[done-1].Sources = append(w.waves[done-1].Sources, s)
	}
	w.done[s] = done
	return done
}
