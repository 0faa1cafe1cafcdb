package erase

import "github.com/recod/recod/engine/setaside"

// eraseSetAside removes the users' messages that inputs have set aside, so that a reload cannot bring the users back.
func (e *erasure) eraseSetAside(users []user) {
	ids := make([]string, len(users))
	for i, u := range users {
		ids[i] = u.id
	}
	erased, err := setaside.Erase(e.dataDir, ids)
	e.SetAside = erased
	e.fail("the messages that were set aside", err)
	for _, in := range e.plan.Inputs {
		e.notef("the queue of the input %s keeps its messages, and those that are still to be consumed will be recorded", in.Name)
	}
}
