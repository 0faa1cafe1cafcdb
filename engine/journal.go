package engine

import (
	"context"
	"math/rand/v2"

	"github.com/recod/recod/engine/events"
	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/engine/runner"
)

// openJournal starts a generation's journal, if its rules have one.
func (e *Engine) openJournal(g *generation) {
	if g.Plan.Journal == nil || e.options.NoJournal {
		return
	}
	g.journal = journal.Open(journal.Options{
		DataDir: e.pool.DataDir, Params: g.Plan.Params, Settings: g.Plan.Journal, Transient: e.options.Transient,
		Logger: e.options.Logger, Metrics: e.metrics,
	})
	g.recorder.Accepted = g.journalEvent
}

// journalsFeatures draws whether the next page's line is to have the features that models saw.
func (g *generation) journalsFeatures() bool {
	return g.journal != nil && len(g.Plan.Models) > 0 && rand.Float64() < g.Plan.Journal.FeatureShare
}

func (g *generation) journalPage(req *Request, page *Page, result *runner.Result) {
	var assignments []journal.Assignment
	for _, a := range result.Assignments {
		assignments = append(assignments, journal.Assignment{Experiment: a.Experiment.Name, User: a.User, Split: &a.Experiment.Split})
	}
	var rows []journal.Row
	for _, row := range page.Rows {
		if row.Scene != "" {
			rows = append(rows, journal.Row{Scene: row.Scene, Key: row.Key, Count: len(row.IDs)})
		}
	}
	g.journal.AddPage(&journal.Line{
		Time: req.Now, Scene: req.Scene, Params: req.Params, Limit: req.Limit, Cursor: req.Cursor, RequestID: req.RequestID,
		PageID: page.ID, Items: page.IDs(), Seed: page.Seed, Experiments: page.Experiments, Degraded: page.Degraded, Rules: page.Rules,
		Rows: rows, Samples: result.Samples, Assignments: assignments,
	})
}

func (g *generation) journalEvent(ctx context.Context, event events.Event, users []request.Assignment) error {
	var assignments []journal.Assignment
	for _, a := range users {
		assignments = append(assignments, journal.Assignment{Experiment: a.Experiment.Name, User: a.User})
	}
	line := &journal.Line{
		Time: event.Time, Event: event.Name, Params: event.Params, Items: event.Items, EventID: event.ID, PageID: event.PageID,
		RequestID: event.RequestID, Message: event.Message, Assignments: assignments,
	}
	if event.Message != "" { // An input can wait, and must lose no line.
		return g.journal.AwaitEvent(ctx, line)
	}
	return g.journal.AddEvent(line)
}
