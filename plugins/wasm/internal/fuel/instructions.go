package fuel

import "fmt"

// The value types.
const (
	i32       = 0x7f
	v128      = 0x7b
	funcref   = 0x70
	externref = 0x6f
	noResult  = 0x40 // of a block
)

// opcode is an instruction's first byte or, for a bulk instruction, that and its second.
type opcode int

const (
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28 // of the loads and stores
	opLastAccess   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32LtS       = 0x48
	opI32GtU       = 0x4b
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opBulk         = 0xfc
	opVector       = 0xfd

	opMemoryInit = opBulk<<8 | 8
	opDataDrop   = opBulk<<8 | 9
	opMemoryCopy = opBulk<<8 | 10
	opMemoryFill = opBulk<<8 | 11
	opTableInit  = opBulk<<8 | 12
	opElemDrop   = opBulk<<8 | 13
	opTableCopy  = opBulk<<8 | 14
	opTableGrow  = opBulk<<8 | 15
	opTableSize  = opBulk<<8 | 16
	opTableFill  = opBulk<<8 | 17
)

// instruction reads one instruction, and appends what replaces it to out.
func (w *rewriter) instruction(r *reader, out []byte) (opcode, []byte) {
	var op opcode
	var function []byte
	whole := r.copyOf(func() {
		op = opcode(r.byte())
		if op == opCall || op == opRefFunc {
			function = w.function(r)
		} else {
			op = w.skipOperands(r, op)
		}
	})
	switch op {
	case opCall, opRefFunc:
		return op, append(append(out, byte(op)), function...)
	case opMemoryFill:
		return op, code(out).with(opCall, w.helper(fillHelper))
	case opMemoryCopy:
		return op, code(out).with(opCall, w.helper(copyHelper))
	case opMemoryInit, opTableInit, opTableCopy, opTableGrow, opTableFill:
		out = code(out).with(opCall, w.helper(meterHelper))
	}
	return op, append(out, whole...)
}

// skipOperands skips what follows an instruction's first byte, and returns the whole opcode.
func (w *rewriter) skipOperands(r *reader, op opcode) opcode {
	switch op {
	case 0, 1, opElse, opEnd, opReturn, opDrop, opSelect, opRefIsNull:
	case opBlock, opLoop, opIf:
		skipBlockType(r)
	case opBr, opBrIf, opLocalGet, opLocalSet, opLocalTee, opTableGet, opTableSet, opMemorySize, opMemoryGrow:
		r.uint()
	case opBrTable:
		r.each(func() { r.uint() })
		r.uint()
	case opCallIndirect:
		r.uint()
		r.uint()
	case opSelectTyped:
		r.valueTypes(r.uint())
	case opGlobalGet, opGlobalSet:
		r.index(w.globals)
	case opI32Const, opI64Const:
		r.skipInt()
	case opF32Const:
		r.take(4)
	case opF64Const:
		r.take(8)
	case opRefNull:
		r.valueTypes(1)
	case opBulk:
		return skipBulk(r)
	case opVector:
		skipVector(r)
	default:
		if opFirstAccess <= op && op <= opLastAccess {
			skipAddress(r)
		} else if op < opFirstNumeric || op > opLastNumeric {
			r.unsupported(fmt.Sprintf("the instruction %#x", int(op)))
		}
	}
	return op
}

// skipBlockType skips a signed number, which is the index of a type or, if negative, a value type.
func skipBlockType(r *reader) {
	switch {
	case !r.more() || r.rest[0] <= noResult:
		r.byte()
	case r.rest[0] < 0x80:
		r.valueTypes(1)
	default:
		if t := r.copyOf(r.skipInt); r.err == nil && t[len(t)-1]&0x40 != 0 {
			r.fail(errDamaged)
		}
	}
}

func skipAddress(r *reader) {
	const explicitMemory = 64
	if alignment := r.uint(); alignment >= explicitMemory {
		r.unsupported("more than one memory")
	}
	r.uint()
}

func skipBulk(r *reader) opcode {
	op := opBulk<<8 | opcode(r.byte())
	switch op {
	case opMemoryInit, opMemoryCopy, opTableInit, opTableCopy:
		r.uint()
		r.uint()
	case opDataDrop, opMemoryFill, opElemDrop, opTableGrow, opTableSize, opTableFill:
		r.uint()
	default:
		if op > opTableFill { // the ones below are conversions, with no operands
			r.unsupported(fmt.Sprintf("the instruction %#x", int(op)))
		}
	}
	return op
}

func skipVector(r *reader) {
	// An opcode must be in its shortest form. wazero reads a padded opcode as other instructions, which
	// could hide a loop in what this code takes for an operand.
	switch op := r.byte(); {
	case op <= 0x0b || op == 0x5c || op == 0x5d: // loads and stores
		skipAddress(r)
	case op == 0x0c || op == 0x0d: // const and shuffle
		r.take(16)
	case 0x15 <= op && op <= 0x22: // on one lane
		r.byte()
	case 0x54 <= op && op <= 0x5b: // loads and stores of one lane
		skipAddress(r)
		r.byte()
	case op >= 0x80 && r.byte() != 1:
		r.unsupported("a relaxed or padded vector instruction")
	}
}
