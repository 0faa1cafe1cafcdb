package request

import (
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
)

// openAllowance has the request pay for its memory, starting with the chunks that its arena has kept.
// A costly request may have left those, so a busy node drops them rather than fill its budget with them.
func (r *Request) openAllowance(budget *memory.Budget) {
	r.allowance.Budget = budget
	if !r.allowance.TakeSpare(r.keptBytes) {
		r.arena = value.Arena{}
	}
	r.arena.Allowance = &r.allowance
}

// stopCharging ends what Run began. What follows only copies out an answer that has been paid for.
func (r *Request) stopCharging(err *error) {
	r.abort(*err)
	r.arena.Allowance = nil
}

// chargeAnswer pays for a part of the answer.
func (r *Request) chargeAnswer(bytes int) {
	r.arena.Charge(bytes)
	r.answerBytes += bytes
}

// AnswerBytes returns about how much memory the answer of a request that has run takes, with its JSON.
func (r *Request) AnswerBytes() int { return r.answerBytes }

// An answer is copied out, and then spelt as JSON in a buffer that grows by doubling.
const (
	bytesPerItem  = 256
	bytesPerField = 128
	copiesOfText  = 4
	copiesOfRefs  = 8 // whose elements are boxed too
)

// chargePage pays for the page before any of it is copied, since a thousand items can have large fields.
func (r *Request) chargePage() {
	r.textBytes = 0
	for _, s := range r.page {
		r.textBytes += len(s.IDs[s.row])
		for i := range r.scene.Fields {
			switch result := &s.fields[i]; {
			case result.Fault(s.row) != expression.OK:
			case result.Texts != nil:
				r.textBytes += len(result.Texts[s.row])
			case result.Refs != nil:
				r.chargeAnswer(copiesOfRefs * expression.Footprint(result.At(s.row)))
			}
		}
	}
	r.chargeAnswer(copiesOfText*r.textBytes + len(r.page)*(bytesPerItem+bytesPerField*len(r.scene.Fields)))
}
