package engine

import (
	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/journal"
)

// openJournal starts a generation's journal, if its rules have one.
func (e *Engine) openJournal(g *generation) {
	if g.Plan.Journal == nil || e.options.NoJournal {
		return
	}
	o := journal.Options{DataDir: e.pool.DataDir, Params: g.Plan.Params, Logger: e.options.Logger, Results: e.metrics.JournalLines}
	if !e.options.Transient { // A short-lived program may be trying out rules, so it does not delete the daemon's lines.
		o.Keep = g.Plan.Journal.Keep
	}
	g.journal = journal.Open(o)
	g.recorder.Accepted = g.journalEvent
}

func (g *generation) journalPage(req *Request, page *Page) {
	g.journal.AddPage(&journal.Line{
		Time: req.Now, Scene: req.Scene, Params: req.Params, Limit: req.Limit, Cursor: req.Cursor,
		PageID: page.ID, Items: page.IDs(), Seed: page.Seed, Experiments: page.Experiments, Degraded: page.Degraded, Rules: page.Rules,
	})
}

func (g *generation) journalEvent(event events.Event) error {
	return g.journal.AddEvent(&journal.Line{
		Time: event.Time, Event: event.Name, Params: event.Params, Items: event.Items, EventID: event.ID, PageID: event.PageID,
	})
}
