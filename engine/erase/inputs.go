package erase

import (
	"context"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/engine/setaside"
)

// stopMessages keeps the users' earlier messages from bringing the users back: those that are still in an input's queue, those
// that a daemon is storing, and those that were set aside.
func (e *erasure) stopMessages(ctx context.Context, users []user, narrowing map[string]any) {
	if len(e.plan.Inputs) > 0 {
		e.fail("the list of erased users", journal.NoteErased(ctx, e.dataDir, e.plan.Params, idsByParam(users), narrowing))
		e.announce(ctx, Notice{AwaitsBatches: true})
	}
	for _, in := range e.plan.Inputs {
		e.notef("the queue of the input %s keeps the user's messages: the daemons of this data directory skip them, and other nodes do not until you erase there", in.Name)
	}
	ids := make([]string, len(users))
	for i, u := range users {
		ids[i] = u.id
	}
	erased, err := setaside.Erase(e.dataDir, ids)
	e.SetAside = erased
	e.fail("the messages that were set aside", err)
}
