package request

import (
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
)

// openAllowance charges the request's memory to a budget, starting with the chunks that its arena has kept. A large
// earlier request may have left those chunks, so a busy node drops them rather than fill its budget with them.
func (r *Request) openAllowance(budget *memory.Budget) {
	r.allowance.Budget = budget
	if !r.allowance.TakeSpare(r.keptBytes) {
		r.arena = value.Arena{}
	}
	r.arena.Allowance = &r.allowance
}

// stopCharging records Run's error, and stops charging for the arena. What follows Run only copies out an answer that has
// been paid for.
func (r *Request) stopCharging(err *error) {
	r.abort(*err)
	r.arena.Allowance = nil
}

// chargeAnswer pays for memory that the answer will take.
func (r *Request) chargeAnswer(bytes int) {
	r.arena.Charge(bytes)
	r.answerBytes += bytes
}

// AnswerBytes estimates the memory that the answer and its JSON take. The request must have run.
func (r *Request) AnswerBytes() int { return r.answerBytes }

// These estimate the memory of an answer, which is copied out and then written as JSON to a buffer that grows by doubling.
const (
	bytesPerItem  = 256
	bytesPerField = 128
	copiesOfText  = 4
	copiesOfRefs  = 8 // for lists, vectors and maps, whose elements are also boxed
)

// chargePage pays for the page before any of it is copied, because a thousand items can have large fields.
func (r *Request) chargePage() {
	r.textBytes = 0
	for _, s := range r.page {
		r.textBytes += len(s.IDs.Text(s.row))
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
