package request

// A scout is a request that starts every read that a row could need, and makes no page. It cannot know which items the rows above
// will take, or whether the fallback will be needed. So it reads the per-item sources for all the candidates, and for the fallback's
// too. Its failures count for nothing: the row's own request meets them again, if it needs the same keys.

// readAhead takes the scout of each row that has not begun as far as it can go without waiting.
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
			if w.hasBegun {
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

func (c *composer) endScouting(w *row) {
	if w.scout != nil {
		w.scout.Release()
		w.scout = nil
	}
}

func (r *Request) scoutAhead() {
	defer r.arena.Recover(&r.err)
	if r.err != nil {
		return
	}
	r.finishArrived()
	r.round++
	r.cutoff = recallCutoff
	r.pollScene()
	hasNever := r.pollGate(r.scene.NeverGate, nil)
	for _, p := range [...]*pass{&r.main, &r.pins, &r.fallback} {
		r.cutoff = recallCutoff
		if len(p.lists) == 0 && len(p.entries) > 0 && all(r.pollEntries(p), hasNever) {
			r.evalNever()
			r.recall(p)
		}
		if r.err != nil || len(p.lists) == 0 || len(p.Rows()) == 0 {
			continue
		}
		r.cutoff = r.itemCutoff()
		for _, g := range r.scene.Gates {
			r.pollGate(g, p)
		}
	}
}
