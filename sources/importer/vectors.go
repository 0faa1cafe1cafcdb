package importer

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

var errNestedVector = errors.New("it has arrays inside an array, and a vector is one flat array of numbers: flatten it before you export it")

// nestedStart matches the start of a printed array of arrays, as in [[1, 2]], tensor([[1, 2]]) or [array([1, 2])].
var nestedStart = regexp.MustCompile(`^[^\[]*\[[^\]]*\[`)

func (c *column) parseVector(x cell) (value.Value, error) {
	parts, err := c.vectorElements(x)
	if err != nil {
		return value.Value{}, err
	}
	vector := make([]float64, len(parts))
	for i, part := range parts {
		vector[i], err = c.number(part)
		if err != nil {
			return value.Value{}, c.explainElement(x, parts, i, err)
		}
	}
	return value.Value{Ref: vector}, nil
}

// vectorElements returns a cell for each number of a vector, whether the vector's cell is an array or text.
func (c *column) vectorElements(x cell) ([]cell, error) {
	if x.parts != nil || x.number {
		return c.elements(x)
	}
	if sparse, ok := cutSparseText(x.text); ok {
		return sparse.expand()
	}
	elements, printed, err := c.lists.ParseVector(x.text)
	if _, isDoubt := errors.AsType[*spelling.SeparatorError](err); isDoubt {
		return nil, c.adviseSeparator(err)
	}
	if err != nil && nestedStart.MatchString(x.text) {
		return nil, errNestedVector
	}
	parts := cellsOf(elements, printed)
	for i, part := range parts {
		parts[i].text = withoutTensor(part.text)
	}
	return parts, err
}

// withoutTensor returns the number in tensor(0.5), which is how PyTorch prints an element. Other text is unchanged.
func withoutTensor(text string) string {
	if rest, ok := strings.CutPrefix(text, "tensor("); ok {
		return strings.TrimSuffix(rest, ")")
	}
	return text
}

// explainElement says why parts[i], an element of the vector in x, cannot be stored. err is the error from parsing it.
func (c *column) explainElement(x cell, parts []cell, i int, err error) error {
	if nestedStart.MatchString(x.text) {
		return errNestedVector
	}
	element := fmt.Sprintf("element %d of %d", i+1, len(parts))
	if len(c.dimensions) == len(parts) {
		element = fmt.Sprintf("the column %.60q", c.dimensions[i].name)
	}
	text := parts[i].text
	if text == "" || isMissing(text) {
		return fmt.Errorf("%s is blank, null or NaN, and a vector can hold only finite numbers", element)
	}
	if number, _ := strconv.ParseFloat(text, 64); math.IsInf(number, 0) {
		return fmt.Errorf("%s is infinite, and a vector can hold only finite numbers", element)
	}
	return fmt.Errorf("%s: %w", element, err)
}
