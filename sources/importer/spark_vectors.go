package importer

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/internal/limit"
)

// sparkVectorMembers are the members of the struct in which Spark writes an ml.linalg.Vector, in Spark's order.
var sparkVectorMembers = []string{"type", "size", "indices", "values"}

// The values of the struct's member "type".
const sparkSparse, sparkDense = "0", "1"

// joinSparkVector turns the cells of sparkVectorMembers into an array of numbers. A null struct gives a blank cell.
func joinSparkVector(members []cell) (cell, error) {
	kind := members[0].text
	values := members[3].parts
	switch {
	case allBlank(members):
		return cell{}, nil
	case kind == sparkDense && values != nil:
		return cell{parts: values}, nil
	case kind == sparkSparse && values != nil:
		parts, err := sparseVector{size: members[1].text, indices: members[2].parts, values: values}.expand()
		return cell{parts: parts}, err
	}
	return cell{}, errors.New(`it is not one of Spark's vectors, which have a "type" of 0 or 1 and an array of "values"`)
}

func allBlank(cells []cell) bool {
	return !slices.ContainsFunc(cells, func(x cell) bool { return !x.blank() })
}

// sparseVector is a vector whose elements are 0, except at its indices.
type sparseVector struct {
	size            string
	indices, values []cell
}

// sparseText matches a sparse vector as Spark prints it: (5,[0,3],[1.0,2.0]).
var sparseText = regexp.MustCompile(`^\(\s*(\d+)\s*,\s*\[([^\[\]]*)\]\s*,\s*\[([^\[\]]*)\]\s*\)$`)

// cutSparseText splits a printed sparse vector into its three parts. For other text, ok is false.
func cutSparseText(text string) (v sparseVector, ok bool) {
	match := sparseText.FindStringSubmatch(text)
	if match == nil {
		return v, false
	}
	return sparseVector{size: match[1], indices: splitNumbers(match[2]), values: splitNumbers(match[3])}, true
}

// splitNumbers splits text at its commas. It stops once it has more numbers than any sparse vector may have.
func splitNumbers(text string) (numbers []cell) {
	if !notBlank(text) {
		return nil
	}
	for _, number := range strings.SplitN(text, ",", limit.VectorLength+1) {
		numbers = append(numbers, numberCell(strings.TrimSpace(number)))
	}
	return numbers
}

// expand returns a cell for every element. It checks the size first, because a few bytes can claim any size.
func (v sparseVector) expand() ([]cell, error) {
	size, err := strconv.Atoi(v.size)
	if err != nil || size < 0 || size > limit.VectorLength {
		return nil, fmt.Errorf("the sparse vector's size is %.30q, and must be from 0 to %d", v.size, limit.VectorLength)
	}
	if len(v.indices) != len(v.values) {
		return nil, fmt.Errorf("the sparse vector's indices and values differ in number: %d and %d", len(v.indices), len(v.values))
	}
	elements := slices.Repeat([]cell{numberCell("0")}, size)
	previous := -1
	for i, x := range v.indices {
		index, err := strconv.Atoi(x.text)
		if err != nil || index <= previous || index >= size {
			return nil, fmt.Errorf("the sparse vector has the index %.30q, and its indices must rise from 0 to at most %d", x.text, size-1)
		}
		elements[index] = v.values[i]
		previous = index
	}
	return elements, nil
}
