package cli

import (
	"maps"
	"slices"

	"github.com/recod/recod/rules/plan"
)

// wave is a group of sources that a request reads at the same time, when the caches are cold.
type wave struct {
	sources []*plan.Source
	// fallback marks a wave that happens only if the page is short of items.
	fallback bool
}

// wavesOf returns a scene's reads in order, assuming that every `when` is true and that all stores are equally fast.
// It is only a model. The engine has no waves: it sends each read as soon as the read is ready.
func wavesOf(p *plan.Plan, scene *plan.Scene) []wave {
	m := &waveModel{plan: p, doneAt: map[*plan.Source]int{}}
	if scene.SceneRows != nil {
		m.readRows(scene)
		return m.waves
	}
	m.readForItems(scene, m.readRecall(scene, 0))
	if len(scene.Fallback) == 0 {
		return m.waves
	}

	fallbackAt := len(m.waves)
	recalledAt := fallbackAt
	for _, entry := range scene.Fallback {
		recalledAt = max(recalledAt, m.readGate(entry.Gate, fallbackAt, 0))
	}
	// The fallback brings other items, so the per-item sources are read again.
	maps.DeleteFunc(m.doneAt, func(s *plan.Source, _ int) bool { return s.PerItem })
	m.readForItems(scene, recalledAt)
	for i := fallbackAt; i < len(m.waves); i++ {
		m.waves[i].fallback = true
	}
	return m.waves
}

// waveModel simulates a request's reads. It counts time in waves: a source that is done at 2 was read in the second wave.
//
// In its methods, wantedAt is the earliest time at which a read may start, and itemsAt is the time at which the items
// are known, which per-item sources wait for. The result is the time at which the reads are done.
type waveModel struct {
	plan   *plan.Plan
	waves  []wave
	doneAt map[*plan.Source]int
}

// readRecall simulates the reads that come before a scene's merge.
func (m *waveModel) readRecall(scene *plan.Scene, wantedAt int) int {
	recalledAt := m.readGate(scene.NeverGate, wantedAt, 0)
	for _, entry := range slices.Concat(scene.Recall, scene.PinEntries) {
		recalledAt = max(recalledAt, m.readGate(entry.Gate, wantedAt, 0))
	}
	return recalledAt
}

// readRows simulates a page whose rows are scenes. The rows read at the same time, and each reads ahead for its fallback.
func (m *waveModel) readRows(page *plan.Scene) {
	for _, row := range page.SceneRows {
		wantedAt := m.readGate(row.Gate, 0, 0)
		ofPage := maps.Clone(m.doneAt)
		m.forgetReadsThatVaryWith(row)
		m.readAll(row.TitleNeeds, wantedAt, 0)
		recalledAt := m.readRecall(row.Scene, wantedAt)
		itemsAt := []int{recalledAt}
		for _, entry := range row.Scene.Fallback {
			itemsAt = append(itemsAt, max(m.readGate(row.Scene.NeverGate, wantedAt, 0), m.readGate(entry.Gate, wantedAt, 0)))
		}
		for _, at := range itemsAt {
			maps.DeleteFunc(m.doneAt, func(s *plan.Source, _ int) bool { return s.PerItem })
			for _, gate := range row.Scene.Gates {
				m.readGate(gate, wantedAt, at)
			}
		}
		m.forgetReadsThatVaryWith(row)
		maps.Copy(m.doneAt, ofPage)
	}
}

// forgetReadsThatVaryWith forgets the sources that depend on a param that a row sets, since other rows read other keys of them.
func (m *waveModel) forgetReadsThatVaryWith(row *plan.SceneRow) {
	maps.DeleteFunc(m.doneAt, func(s *plan.Source, _ int) bool { return m.plan.VariesWith(s, row) })
}

// readForItems simulates the reads of a scene's `only`, steps and fields.
func (m *waveModel) readForItems(scene *plan.Scene, itemsAt int) {
	itemsAt = max(itemsAt, m.readGate(scene.OnlyGate, 0, itemsAt))
	for _, stage := range scene.Stages {
		m.readAll(stage.Prefetch, 0, itemsAt)
		itemsAt = max(itemsAt, m.readGate(stage.Gate, 0, itemsAt))
	}
	m.readGate(scene.FieldsGate, 0, itemsAt)
}

func (m *waveModel) readGate(g *plan.Gate, wantedAt, itemsAt int) int {
	for _, when := range g.When {
		wantedAt = m.readAll(when.Sources, wantedAt, itemsAt)
	}
	return m.readAll(g.Needs, wantedAt, itemsAt)
}

func (m *waveModel) readAll(sources []*plan.Source, wantedAt, itemsAt int) int {
	doneAt := wantedAt
	for _, s := range sources {
		doneAt = max(doneAt, m.read(s, wantedAt, itemsAt))
	}
	return doneAt
}

func (m *waveModel) read(s *plan.Source, wantedAt, itemsAt int) int {
	if doneAt, ok := m.doneAt[s]; ok {
		return doneAt
	}
	if gate := s.RequestWhen(); gate != nil {
		wantedAt = m.readAll(gate.Sources, wantedAt, itemsAt)
	}
	doneAt := m.readAll(s.Needs, wantedAt, itemsAt)
	if s.PerItem {
		doneAt = max(doneAt, itemsAt)
	}
	if s.Stored() {
		doneAt++
		for len(m.waves) < doneAt {
			m.waves = append(m.waves, wave{})
		}
		if w := &m.waves[doneAt-1]; !slices.Contains(w.sources, s) {
			w.sources = append(w.sources, s)
		}
	}
	m.doneAt[s] = doneAt
	return doneAt
}
