package request

// A scout is a request that starts every read that a row could need, and makes no page. It cannot know which items the rows above
// will take, or whether the fallback will be needed. So it reads the per-item sources for all the candidates, and for the fallback's
// too. Its failures count for nothing: the row's own request meets them again, if it needs the same keys.
//
// The row that is running has a scout for its fallback alone. The rows above may have left it short where it would have been full, and
// the page must not wait longer for that.

// readAhead takes the scout of each row that needs one as far as it can go without waiting.
// waiting is the request that is about to sleep.
func (c *composer) readAhead(waiting *Request) {
	if waiting != c.page { // The page's own request reads the sources that decide the later rows.
		c.page.finishArrived()
		c.page.round++
	}
	for i := range c.rows {
		if !c.expand(i) {
			continue
		}
		for _, w := range c.rows[i] {
			if !c.needsScout(w) {
				continue
			}
			if w.scout == nil {
				w.scout = c.begin(w)
				w.scout.startClock(c.page.ctx, c.page.timeout, len(w.Scene.Gates))
				w.scout.beginPasses()
			}
			w.scout.scoutAhead()
		}
	}
}

// needsScout reports whether a row is still to come, or is running and may yet need its fallback.
func (c *composer) needsScout(w *row) bool {
	if c.running != nil && c.running.row == w {
		return len(w.Scene.Fallback) > 0 && c.running.room() > 0
	}
	return !w.hasBegun
}

func (c *composer) endScouting(w *row) {
	if w.scout != nil {
		w.scout.Release()
		w.scout = nil
	}
}

// scoutAhead gives each read the cutoff that the row's own request would give it, since the row will share the read's deadline.
func (r *Request) scoutAhead() {
	defer r.arena.Recover(&r.err)
	if r.err != nil {
		return
	}
	r.finishArrived()
	r.round++
	if !r.row.hasBegun {
		r.cutoff = recallCutoff
		r.pollScene()
		r.scoutPass(&r.main, recallCutoff, r.itemCutoff())
		r.scoutPass(&r.pins, recallCutoff, r.itemCutoff())
	}
	r.scoutPass(&r.fallback, middleCutoff, lastCutoff)
}

// scoutPass starts the reads of a pass's lists, and then those of its items.
func (r *Request) scoutPass(p *pass, listCutoff, itemCutoff int) {
	r.cutoff = listCutoff
	if len(p.lists) == 0 && len(p.entries) > 0 && all(r.pollEntries(p), r.pollGate(r.scene.NeverGate, nil)) {
		r.evalNever()
		r.recall(p)
	}
	if r.err != nil || len(p.lists) == 0 || len(p.Rows()) == 0 {
		return
	}
	r.cutoff = itemCutoff
	r.pollGate(r.scene.OnlyGate, p)
	for _, stage := range r.scene.Stages {
		r.pollGate(stage.Gate, p)
	}
	r.cutoff = lastCutoff
	r.pollGate(r.scene.FieldsGate, p)
}
