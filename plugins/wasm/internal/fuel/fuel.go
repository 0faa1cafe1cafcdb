// Package fuel rewrites a WebAssembly module so that it keeps calling back to its host.
//
// Go cannot preempt a guest's machine code. While that runs, a collector that wants to stop the world
// holds up every other goroutine, and wazero's own deadline, which is checked at loops only, does
// not end a recursion. So the rewritten module counts the instructions that it runs, at each function
// entry and loop header, and calls the host when they pass the fuel that it was last given. The host
// can be preempted there, and can end the call.
//
// The package accepts WebAssembly 2.0. It checks only what the rewriting relies on, and what would make a
// compiler allocate without bound: the result must still be validated.
package fuel

import (
	"bytes"
	"errors"
	"fmt"
)

// The rewritten module imports a function with these names, of type (depth i32) -> (fuel i32).
// Depth is the size of the functions that have been entered and not left, in instructions. It bounds
// both the stack and the work that returning will do unchecked. Fuel is how many instructions may
// run before the next call.
const (
	Module   = "recod:fuel"
	Function = "refuel"
)

// Bounds on a module, far above what compilers make.
const (
	maxEntries      = 1 << 20 // of any one kind
	maxFunctions    = 200_000
	maxBodyBytes    = 8 << 20
	maxLocals       = 5_000_000 // in all the functions
	maxParams       = 1_000
	maxResults      = 100
	maxTables       = 4
	maxTableEntries = 1 << 18
	maxNameBytes    = 100 // a function's name is cut to this, since a trap prints it for each frame
)

var preamble = []byte("\x00asm\x01\x00\x00\x00")

// Add returns a module that does what the given module does, and also counts its fuel. The module may import only
// functions, and only from the module named host.
func Add(module []byte, host string) ([]byte, error) {
	rest, ok := bytes.CutPrefix(module, preamble)
	if !ok && len(module) >= len(preamble) && bytes.HasPrefix(module, preamble[:4]) {
		return nil, errors.New("it is a WebAssembly component, and a core module is needed")
	}
	if !ok {
		return nil, errors.New("it is not a WebAssembly module")
	}
	w := &rewriter{host: host, added: map[string]int{}, references: map[string]int{}}
	sections, err := split(rest)
	if err != nil {
		return nil, err
	}
	for _, id := range sectionOrder {
		sections[id], err = w.section(id, sections[id])
		if err != nil {
			return nil, err
		}
	}
	sections[typeSection] = w.types.bytes()
	sections[globalSection] = w.allGlobals.bytes() // the code has added to them

	out := bytes.Clone(preamble)
	for _, id := range sectionOrder {
		if sections[id] != nil {
			out = appendSized(append(out, id), sections[id])
		}
	}
	return out, nil
}

// The ids of the sections. The name section is the only custom section that is kept, since the others refer to
// offsets that the rewriting moves.
const (
	nameSection byte = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var sectionOrder = [...]byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection, exportSection,
	startSection, elementSection, dataCountSection, codeSection, dataSection, nameSection,
}

// split returns the contents of the sections by id.
func split(b []byte) (sections [len(sectionOrder)][]byte, err error) {
	r := &reader{rest: b}
	for r.more() {
		id := r.byte()
		content := r.sized()
		switch {
		case r.err != nil:
		case id == nameSection:
			if custom := (&reader{rest: content}); string(custom.sized()) == "name" {
				sections[id] = custom.rest
			}
		case int(id) >= len(sections):
			r.unsupported(fmt.Sprintf("section %d", id))
		case sections[id] != nil:
			r.fail(errDamaged)
		default:
			sections[id] = content
		}
	}
	return sections, r.err
}
