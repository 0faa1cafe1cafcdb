package fuel

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
)

// rewriter rewrites the sections of one module, in their order. Its additions go after the module's own types,
// imports, functions and globals. So the only indexes that change are those of functions with a body, which rise by one.
type rewriter struct {
	host string // the only module that may be imported from

	types     vector
	results   [][]byte       // of the module's own types
	added     map[string]int // the index of each type that was added
	imports   int            // how many the module has, and so the index of refuel
	functions []int          // the type of each function that has a body
	hasMemory bool
	locals    int // in all the functions so far

	allGlobals *vector
	globals    int            // how many of allGlobals are the module's own
	references map[string]int // the global that was added for each ref.func
}

func (w *rewriter) section(id byte, content []byte) (out []byte, err error) {
	always := id == importSection || id == functionSection || id == globalSection || id == codeSection
	if content == nil && !always {
		return nil, nil
	}
	if content == nil {
		content = []byte{0}
	}
	r := &reader{rest: content}
	out = content
	switch id {
	case typeSection:
		r.each(func() { w.readType(r) })
	case importSection:
		out = w.importSection(r)
	case functionSection:
		out = w.functionSection(r)
	case tableSection:
		out = tables(r)
	case memorySection:
		r.each(func() {
			w.hasMemory = true
			limits(r)
		})
	case globalSection:
		w.readGlobals(r)
	case exportSection:
		out = rewriteEach(r, w.export).bytes()
	case startSection:
		out = w.function(r)
	case elementSection:
		out = rewriteEach(r, w.element).bytes()
	case dataCountSection:
		r.uint()
	case codeSection:
		out = w.codeSection(r)
	case dataSection:
		r.each(func() { w.readData(r) })
	case nameSection:
		return w.names(r), nil
	}
	if r.more() {
		r.fail(errDamaged)
	}
	return out, r.err
}

func rewriteEach(r *reader, rewrite func(*reader) []byte) *vector {
	v := &vector{}
	r.each(func() { v.add(rewrite(r)...) })
	return v
}

// function reads the index of a function, and returns the new index, encoded.
func (w *rewriter) function(r *reader) []byte {
	i := r.index(w.imports + len(w.functions))
	if i >= w.imports {
		i++
	}
	return appendUint(nil, i)
}

const functionType = 0x60

func (w *rewriter) readType(r *reader) {
	w.types.add(r.copyOf(func() {
		if form := r.byte(); form != functionType {
			r.unsupported(fmt.Sprintf("the type %#x", form))
		}
		r.valueTypes(r.atMost(maxParams, "parameters to a function"))
		w.results = append(w.results, r.valueTypes(r.atMost(maxResults, "results of a function")))
	})...)
}

// typeOf returns the index of a type, which it adds if need be.
func (w *rewriter) typeOf(params, results []byte) int {
	encoded := appendSized(appendSized([]byte{functionType}, params), results)
	if _, ok := w.added[string(encoded)]; !ok {
		w.added[string(encoded)] = w.types.add(encoded...)
	}
	return w.added[string(encoded)]
}

// functionKind marks an import or export that is a function.
const functionKind = 0

func (w *rewriter) importSection(r *reader) []byte {
	imports := rewriteEach(r, func(r *reader) []byte {
		return r.copyOf(func() {
			module := r.sized()
			name := r.sized()
			kind := r.byte()
			if string(module) != w.host || kind != functionKind {
				r.fail(fmt.Errorf("it imports %.100q from %.100q, but a plugin can import only the functions of %s", name, module, w.host))
			}
			r.index(len(w.results))
		})
	})
	refuel := append(appendSized(appendSized(nil, []byte(Module)), []byte(Function)), functionKind)
	w.imports = imports.add(appendUint(refuel, w.typeOf([]byte{i32}, []byte{i32}))...)
	return imports.bytes()
}

func (w *rewriter) functionSection(r *reader) []byte {
	functions := rewriteEach(r, func(r *reader) []byte {
		return r.copyOf(func() { w.functions = append(w.functions, r.index(len(w.results))) })
	})
	r.bound(functions.count, maxFunctions, "functions")
	bulk := w.typeOf([]byte{i32, i32, i32}, nil)
	for _, t := range [helpers]int{meterHelper: w.typeOf([]byte{i32}, []byte{i32}), fillHelper: bulk, copyHelper: bulk} {
		functions.add(appendUint(nil, t)...)
	}
	return functions.bytes()
}

// limits reads the size of a table or memory. most is -1 if it can grow without bound.
func limits(r *reader) (least, most int) {
	switch r.byte() {
	case 0:
		return r.uint(), -1
	case 1:
		least = r.uint()
		most = r.uint()
		return least, most
	}
	r.unsupported("a shared or 64-bit memory")
	return 0, 0
}

// tables bounds each table's growth, since the limit on memory does not cover tables.
func tables(r *reader) []byte {
	all := rewriteEach(r, func(r *reader) []byte {
		table := slices.Concat(r.valueTypes(1), []byte{1})
		least, most := limits(r)
		r.bound(least, maxTableEntries, "entries in a table")
		if most < 0 || most > maxTableEntries {
			most = maxTableEntries
		}
		return appendUint(appendUint(table, least), most)
	})
	r.bound(all.count, maxTables, "tables")
	return all.bytes()
}

const immutable, mutable = 0, 1

func (w *rewriter) readGlobals(r *reader) {
	w.allGlobals = rewriteEach(r, func(r *reader) []byte { return slices.Concat(r.valueTypes(1), r.take(1), w.constant(r)) })
	w.globals = w.allGlobals.count
	w.allGlobals.add(i32, mutable, opI32Const, 0, opEnd) // fuel
	w.allGlobals.add(i32, mutable, opI32Const, 0, opEnd) // depth
}

// globalFor returns the index of a global that holds the result of a ref.func. The global replaces the instruction,
// since wazero takes some of the host's heap each time it runs a ref.func, and keeps that until the instance closes.
func (w *rewriter) globalFor(refFunc []byte) int {
	if _, ok := w.references[string(refFunc)]; !ok {
		w.references[string(refFunc)] = w.allGlobals.add(code{funcref, immutable}.then(refFunc...).then(opEnd)...)
	}
	return w.references[string(refFunc)]
}

// constant rewrites a constant expression.
func (w *rewriter) constant(r *reader) (out []byte) {
	for op := opcode(0); op != opEnd && r.err == nil; {
		op, out = w.instruction(r, out)
	}
	return out
}

func (w *rewriter) export(r *reader) []byte {
	name := appendSized(nil, r.sized())
	kind := r.byte()
	if kind == functionKind {
		return slices.Concat(name, []byte{kind}, w.function(r))
	}
	return appendUint(append(name, kind), r.uint())
}

func (w *rewriter) element(r *reader) []byte {
	const passive, explicitTable, expressions = 1, 2, 4
	flags := r.index(8)
	out := appendUint(nil, flags)
	if flags&(passive|explicitTable) == explicitTable {
		out = appendUint(out, r.uint())
	}
	if flags&passive == 0 {
		out = append(out, w.constant(r)...)
	}
	if flags&(passive|explicitTable) != 0 && flags&expressions != 0 {
		out = append(out, r.valueTypes(1)...)
	} else if flags&(passive|explicitTable) != 0 {
		out = append(out, r.byte())
	}
	if flags&expressions != 0 {
		return append(out, rewriteEach(r, w.constant).bytes()...)
	}
	return append(out, rewriteEach(r, w.function).bytes()...)
}

func (w *rewriter) readData(r *reader) {
	const passive, explicitMemory = 1, 2
	flags := r.index(3)
	if flags == explicitMemory {
		r.uint()
	}
	if flags != passive {
		w.constant(r)
	}
	r.sized()
}

func (w *rewriter) codeSection(r *reader) []byte {
	var bodies vector
	if r.uint() != len(w.functions) {
		r.fail(errDamaged)
	} else if !w.hasMemory {
		r.fail(errors.New("it has no memory"))
	}
	for i := 0; i < len(w.functions) && r.err == nil; i++ {
		body := &reader{rest: r.sized()}
		body.bound(len(body.rest), maxBodyBytes, "bytes in a function")
		bodies.add(appendSized(nil, w.body(body, w.results[w.functions[i]]))...)
		if body.err != nil {
			r.fail(body.err)
		}
	}
	for _, body := range [helpers]code{meterHelper: w.meterBody(), fillHelper: w.fillBody(), copyHelper: w.copyBody()} {
		bodies.add(appendSized(nil, body)...)
	}
	return bodies.bytes()
}

// names returns a custom section with the names of the functions, for traps to show, or nil if there are none.
func (w *rewriter) names(r *reader) []byte {
	const ofFunctions = 1
	for r.more() {
		id := r.byte()
		content := &reader{rest: r.sized()}
		if id == ofFunctions {
			names := rewriteEach(content, func(r *reader) []byte {
				function := w.function(r)
				name := r.sized()
				return appendSized(function, bytes.ToValidUTF8(name[:min(len(name), maxNameBytes)], nil))
			})
			if content.err == nil {
				return appendSized(append(appendSized(nil, []byte("name")), id), names.bytes())
			}
		}
	}
	return nil
}
