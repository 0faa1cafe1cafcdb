package modelfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/recod/recod/models/trees"
)

func parseXGBoostUBJSON(data []byte) (*trees.Ensemble, error) {
	c := &ubjsonConverter{in: data}
	c.value(c.next(), 0)
	if c.err == nil && len(c.in) > 0 {
		c.err = errors.New("it has more bytes after its end")
	}
	if c.err != nil {
		return nil, damaged(c.err)
	}
	return parseXGBoostJSON(c.out)
}

// ubjsonConverter turns the part of Universal Binary JSON that XGBoost writes into JSON. It keeps the first error.
type ubjsonConverter struct {
	in, out []byte
	err     error
}

// numberBytes has the size of each type of number, by its marker. UBJSON itself lacks u, m and M, which are unsigned as U is.
var numberBytes = map[byte]int{'i': 1, 'U': 1, 'I': 2, 'u': 2, 'l': 4, 'm': 4, 'L': 8, 'M': 8, 'd': 4, 'D': 8}

var ubjsonWords = map[byte]string{'Z': "null", 'T': "true", 'F': "false"}

func (c *ubjsonConverter) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.in = nil
}

func (c *ubjsonConverter) take(n int) []byte {
	if n > len(c.in) {
		c.fail(errors.New("it is cut short"))
		return nil
	}
	taken := c.in[:n]
	c.in = c.in[n:]
	return taken
}

func (c *ubjsonConverter) next() byte { return byte(c.unsigned(1)) }

// skip reads the next byte if it is the given marker.
func (c *ubjsonConverter) skip(marker byte) bool {
	if len(c.in) == 0 || c.in[0] != marker {
		return false
	}
	c.in = c.in[1:]
	return true
}

func (c *ubjsonConverter) unsigned(size int) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

// length reads the length of a text or an array. No length can exceed the number of bytes that are left.
func (c *ubjsonConverter) length() int {
	size := numberBytes[c.next()]
	n := c.unsigned(size)
	if size == 0 || n > uint64(len(c.in)) {
		c.fail(errors.New("it is cut short, or has a wrong length"))
		return 0
	}
	return int(n)
}

func (c *ubjsonConverter) value(marker byte, depth int) {
	const deepest = 32
	switch {
	case depth > deepest:
		c.fail(errors.New("it is nested too deeply"))
	case numberBytes[marker] > 0:
		c.number(marker)
	case marker == 'S':
		c.text()
	case marker == '[':
		c.array(depth)
	case marker == '{':
		c.object(depth)
	case ubjsonWords[marker] != "":
		c.out = append(c.out, ubjsonWords[marker]...)
	default:
		c.fail(fmt.Errorf("it has the unknown marker %q", marker))
	}
}

func (c *ubjsonConverter) number(marker byte) {
	size := numberBytes[marker]
	n := c.unsigned(size)
	switch {
	case marker == 'd':
		c.float(float64(math.Float32frombits(uint32(n))))
	case marker == 'D':
		c.float(math.Float64frombits(n))
	case strings.IndexByte("UumM", marker) >= 0:
		c.out = strconv.AppendUint(c.out, n, 10)
	default:
		unused := 64 - 8*size
		c.out = strconv.AppendInt(c.out, int64(n)<<unused>>unused, 10)
	}
}

func (c *ubjsonConverter) float(x float64) {
	switch {
	case math.IsNaN(x):
		c.out = append(c.out, jsonNaN...)
	case math.IsInf(x, 1):
		c.out = append(c.out, jsonInfinity...)
	case math.IsInf(x, -1):
		c.out = append(c.out, "-"+jsonInfinity...)
	default:
		c.out = strconv.AppendFloat(c.out, x, 'g', -1, 64)
	}
}

func (c *ubjsonConverter) text() {
	quoted, _ := json.Marshal(string(c.take(c.length()))) // a string can always be marshalled
	c.out = append(c.out, quoted...)
}

func (c *ubjsonConverter) array(depth int) {
	var marker byte // of every element, if the array gives it once
	if c.skip('$') {
		marker = c.next()
	}
	// Elements that take no bytes would let a small file stand for a huge one.
	if !c.skip('#') || marker != 0 && numberBytes[marker] == 0 {
		c.fail(errors.New("it has an array in a form that XGBoost does not write"))
	}
	count := c.length()
	c.out = append(c.out, '[')
	for i := 0; i < count && c.err == nil; i++ {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		if marker == 0 {
			c.value(c.next(), depth+1)
		} else {
			c.number(marker)
		}
	}
	c.out = append(c.out, ']')
}

func (c *ubjsonConverter) object(depth int) {
	c.out = append(c.out, '{')
	for i := 0; c.err == nil && !c.skip('}'); i++ {
		if i > 0 {
			c.out = append(c.out, ',')
		}
		c.text()
		c.out = append(c.out, ':')
		c.value(c.next(), depth+1)
	}
	c.out = append(c.out, '}')
}
