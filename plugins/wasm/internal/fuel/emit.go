package fuel

// code is instructions that are being written.
type code []byte

// with appends an instruction that has an index.
func (c code) with(op byte, index int) code { return appendUint(append(c, op), index) }

func (c code) constant(x int) code { return appendInt(append(c, opI32Const), x) }

func (c code) then(bytes ...byte) code { return append(c, bytes...) }

// The helper functions that are added to a module, in their order.
const (
	meterHelper = iota
	fillHelper
	copyHelper
	helpers
)

// helper returns the function index of a helper. The helpers follow the imports, refuel and the module's own functions.
func (w *rewriter) helper(i int) int { return w.imports + 1 + len(w.functions) + i }

func (w *rewriter) fuelGlobal() int { return w.globals }

func (w *rewriter) depthGlobal() int { return w.globals + 1 }

// charge appends: fuel -= cost; if fuel < 0 { fuel = refuel(depth) }.
func (w *rewriter) charge(c code, cost int) code {
	return w.pay(c.with(opGlobalGet, w.fuelGlobal()).constant(cost))
}

// pay finishes a charge, given the fuel and the cost on the stack.
func (w *rewriter) pay(c code) code {
	fuel := w.fuelGlobal()
	return c.then(opI32Sub).with(opGlobalSet, fuel).
		with(opGlobalGet, fuel).constant(0).then(opI32LtS, opIf, noResult).
		with(opGlobalGet, w.depthGlobal()).with(opCall, w.imports).with(opGlobalSet, fuel).
		then(opEnd)
}

// deepen appends: depth = depth op by.
func (w *rewriter) deepen(c code, op byte, by int) code {
	return c.with(opGlobalGet, w.depthGlobal()).constant(by).then(op).with(opGlobalSet, w.depthGlobal())
}

// chargeLength appends a charge of one instruction for every four of the bytes or entries in a local.
func (w *rewriter) chargeLength(c code, local int) code {
	return w.pay(c.with(opGlobalGet, w.fuelGlobal()).with(opLocalGet, local).constant(2).then(opI32ShrU))
}

var noLocals = code{0}[:1:1]

// meterBody returns the body of the helper that charges fuel for a length, and returns the length.
func (w *rewriter) meterBody() code {
	return w.chargeLength(noLocals, 0).with(opLocalGet, 0).then(opEnd)
}

// piece is the most bytes that are filled or copied between two charges, since one instruction can span the whole memory.
const piece = 64 << 10

// The parameters of the fill and copy helpers.
const (
	target = iota
	source // for a fill, the byte to write
	length
)

// advance appends: local = local op piece.
func (c code) advance(local int, op byte) code {
	return c.with(opLocalGet, local).constant(piece).then(op).with(opLocalSet, local)
}

// inPieces returns the body of a helper that runs doPiece while the length is more than a piece,
// and then does the rest with the original instruction.
func (w *rewriter) inPieces(doPiece, instruction code) code {
	c := noLocals.then(opLoop, noResult).with(opLocalGet, length).constant(piece).then(opI32GtU, opIf, noResult)
	c = w.charge(c, piece/4).advance(length, opI32Sub).then(doPiece...).with(opBr, 1).then(opEnd, opEnd)
	return w.chargeLength(c, length).
		with(opLocalGet, target).with(opLocalGet, source).with(opLocalGet, length).then(instruction...).then(opEnd)
}

func (w *rewriter) fillBody() code {
	fill := code{opBulk, opMemoryFill & 0xff, 0}
	first := code{}.with(opLocalGet, target).with(opLocalGet, source).constant(piece).then(fill...)
	return w.inPieces(first.advance(target, opI32Add), fill)
}

// copyBody returns the body of the copy helper. It copies the last piece first if the target is above the source,
// since the two may overlap.
func (w *rewriter) copyBody() code {
	move := code{opBulk, opMemoryCopy & 0xff, 0, 0}
	last := code{}.with(opLocalGet, target).with(opLocalGet, length).then(opI32Add).
		with(opLocalGet, source).with(opLocalGet, length).then(opI32Add).constant(piece).then(move...)
	first := code{}.with(opLocalGet, target).with(opLocalGet, source).constant(piece).then(move...).
		advance(target, opI32Add).advance(source, opI32Add)
	either := code{}.with(opLocalGet, target).with(opLocalGet, source).then(opI32GtU, opIf, noResult).
		then(last...).then(opElse).then(first...).then(opEnd)
	return w.inPieces(either, move)
}
