package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/engine/experiment"
	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/internal/memory"
)

// ErrUnknownExperiment means that the rules have no experiment of that name. Like [Engine.Judge], it may change.
var ErrUnknownExperiment = errors.New("unknown experiment")

// judgeWait is how long a judgement waits for the one before it.
const judgeWait = 30 * time.Second

var errJudgeBusy = fault.New(ErrUnavailable, errors.New("another experiment is being judged; try again"))

// Judge judges a phase of an experiment from this node's journal, or from the fleet's if that is a topic.
// Phase 0 is the latest. To leave the processors and the
// memory to pages, it runs one judgement at a time, within a share of Options.RequestMemory.
// It is for recod's own console, and later releases may change or remove it.
func (e *Engine) Judge(ctx context.Context, name string, phase int) (*experiment.Report, error) {
	g := e.current.Load() // Only its plan is used, so a reload need not wait for the judgement.
	if g == nil {
		return nil, errClosed
	}
	s, err := g.Plan.Experiment(name)
	if err != nil {
		return nil, fault.New(ErrUnknownExperiment, err)
	}
	if g.journal == nil {
		return nil, fault.New(ErrInvalid, errors.New("an experiment is judged from the journal, but the rules have no journal: add journal: {keep: 90d}"))
	}

	if err := awaitTurn(ctx, e.judging, judgeWait, errJudgeBusy); err != nil {
		return nil, err
	}
	defer e.judging.Release(1)

	allowance := &memory.Allowance{Budget: e.pool.Memory}
	defer allowance.Empty()
	left := e.pool.Memory.Share()
	reserve := func(bytes int) error {
		left -= int64(bytes)
		if left < 0 {
			return fault.New(ErrUnavailable, fmt.Errorf("the journal is too large to judge in the %s that a serving node spares: run `recod experiment %s`",
				humanize.IBytes(uint64(e.pool.Memory.Share())), name))
		}
		if allowance.Take(bytes) != nil {
			return fault.New(ErrUnavailable, fmt.Errorf("the node's requests need its memory: try again, or run `recod experiment %s`", name))
		}
		return nil
	}
	source := journal.SourceOf(g.Plan.Journal, e.pool.DataDir, func(warning string) { e.options.Logger.Warn(warning) })
	return experiment.Judge(ctx, g.Plan, s, experiment.Options{Journal: source, Phase: phase, Reserve: reserve})
}
