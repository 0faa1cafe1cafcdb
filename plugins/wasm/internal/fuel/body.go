package fuel

// frameSize is what a call adds to the depth besides its function's instructions.
const frameSize = 64

// mark is a place in a function's body where instructions must be inserted.
type mark struct {
	at   int
	op   opcode // opLoop or opReturn
	cost int    // the instructions in one iteration of a loop, apart from those of its inner loops
}

// survey is the first pass over a function's body: its instructions rewritten one by one, and facts about the whole.
type survey struct {
	instructions []byte
	marks        []mark // the first stands for the function's entry
	size         int    // in instructions
	calls        bool   // the function calls another, or itself
}

// body rewrites the body of a function with these results.
//
// Every instruction is paid for before it runs: at the header of the innermost loop around it, or else
// at the function's entry. That charges for branches that are not taken, and needs no check in any.
func (w *rewriter) body(r *reader, results []byte) code {
	out := append(code{}, r.copyOf(func() {
		r.each(func() {
			w.locals += r.uint()
			r.bound(w.locals, maxLocals, "locals")
			r.valueTypes(1)
		})
	})...)
	s := w.survey(r)

	entry := s.marks[0].cost
	leave := code{}
	if s.calls { // a function that calls nothing cannot recurse
		depth := s.size + frameSize
		out = w.deepen(out, opI32Add, depth)
		leave = w.deepen(leave, opI32Sub, depth)
		entry += depth / frameSize // so that the depth cannot rise far between two checks
	}
	// A branch out of the function now ends this block instead, and so passes through leave.
	out = appendInt(append(w.charge(out, entry), opBlock), w.typeOf(nil, results))
	from := 0
	for _, m := range s.marks[1:] {
		out = append(out, s.instructions[from:m.at]...)
		from = m.at
		if m.op == opLoop {
			out = w.charge(out, m.cost)
		} else {
			out = append(out, leave...)
		}
	}
	return append(append(append(out, s.instructions[from:]...), leave...), opEnd)
}

func (w *rewriter) survey(r *reader) *survey {
	s := &survey{marks: []mark{{}}}
	payers := []int{0} // for each block that is open, the mark that pays for its instructions
	for ; len(payers) > 0 && r.err == nil; s.size++ {
		var op opcode
		at := len(s.instructions)
		payer := payers[len(payers)-1]
		op, s.instructions = w.instruction(r, s.instructions)
		s.marks[payer].cost++
		switch op {
		case opBlock, opIf:
			payers = append(payers, payer)
		case opLoop:
			payers = append(payers, len(s.marks))
			s.marks = append(s.marks, mark{at: len(s.instructions), op: op})
		case opEnd:
			payers = payers[:len(payers)-1]
		case opReturn:
			s.marks = append(s.marks, mark{at: at, op: op})
		case opRefFunc:
			global := w.globalFor(s.instructions[at:])
			s.instructions = code(s.instructions[:at]).with(opGlobalGet, global)
		case opCall, opCallIndirect:
			s.calls = true
		}
	}
	if r.more() {
		r.fail(errDamaged)
	}
	return s
}
