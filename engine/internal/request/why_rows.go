package request

import (
	"slices"
)

// whyInRows says what became of the item: in the row that has it, or else in every row. It also adds the item's scores to the account.
func (t *tracer) whyInRows() (sentences []string) {
	var served []string
	for _, w := range t.tracedRows {
		inner := w.tracer
		inner.item = t.item
		inner.storage = t.storage
		if inner.err != nil {
			sentences = append(sentences, "Row "+w.label+": the row is left out, since "+inner.err.Error()+".")
			continue
		}
		for _, score := range inner.itemScores() {
			score.Pass = w.label + "/" + score.Pass
			t.account.Models = append(t.account.Models, score)
		}
		switch {
		case inner.positionOnPage() >= 0:
			served = []string{"Row " + w.label + ": " + inner.why()}
		case served == nil:
			sentences = append(sentences, "Row "+w.label+": "+inner.why())
		}
	}
	if served != nil {
		return served
	}
	for i := range t.scene.SceneRows {
		if sentence := t.whyRowIsMissing(i); sentence != "" {
			sentences = append(sentences, sentence)
		}
	}
	return sentences
}

// whyRowIsMissing says why the page lacks one of the scene's SceneRows, or some of the rows that it stands for. It returns ""
// if all of them were made.
func (t *tracer) whyRowIsMissing(i int) string {
	c := t.composer
	planned := t.scene.SceneRows[i]
	t.withStorage(t.storage, func() { c.expand(i) }) // A page that was full may not have come to the row.
	unmade := slices.IndexFunc(c.rows[i], func(w *row) bool { return !w.hasBegun })
	switch {
	case t.gates[planned.Index].closed:
		return "Row " + planned.Name + " is left out, since " + t.whyClosed(planned.Gate) + "."
	case len(c.rows[i]) == 0:
		return "Row " + planned.Name + " is left out, since its each or its params give nothing."
	case unmade < 0:
		return ""
	}
	sentence := "The page was full before the row " + planned.Name
	if never := t.neverInUnmadeRow(c.rows[i][unmade]); never != "" {
		sentence += ", where " + t.item + " would be removed " + never
	}
	return sentence + "."
}

// neverInUnmadeRow is neverClauses for a row that was not made, and whose `never` was therefore not read.
func (t *tracer) neverInUnmadeRow(w *row) (clauses string) {
	r := t.composer.begin(w)
	r.keepWithPage() // The lists that it reads stay in t.storage, and may get their indexes from its arena.
	defer r.arena.Recover(&r.err)
	r.startClock(t.ctx, t.timeout, len(w.Scene.Gates))
	r.machine.Deadline = t.machine.Deadline
	r.withStorage(t.storage, func() {
		r.pollGate(w.Scene.NeverGate, nil)
		r.evalNever()
		clauses = r.neverClauses(t.item)
	})
	return clauses
}
