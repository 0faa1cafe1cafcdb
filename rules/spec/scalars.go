package spec

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/xhit/go-str2duration/v2"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/value"
)

// Parsed reads the single value n with parse. If parse rejects the text, Parsed reports the error `"TEXT" is not
// NEEDED`, so needed is a phrase such as "a number".
func Parsed[T any](n *Node, needed, hint string, parse func(text string) (T, bool)) (T, bool) {
	var zero T
	text, ok := n.Text()
	if !ok {
		return zero, false
	}
	parsed, ok := parse(strings.TrimSpace(text))
	if !ok {
		n.ReportError(fmt.Sprintf("%q is not %s", text, needed), hint)
		return zero, false
	}
	return parsed, true
}

// Int reads a whole number from least to most.
func (n *Node) Int(least, most int) int {
	needed := fmt.Sprintf("a whole number from %d to %d", least, most)
	i, _ := Parsed(n, needed, "write one in that range, in digits", func(text string) (int, bool) {
		i, err := strconv.Atoi(text)
		return i, err == nil && least <= i && i <= most
	})
	return i
}

// Number reads a finite number.
func (n *Node) Number() float64 {
	x, _ := Parsed(n, "a number", "write it with a point, as in 0.5", value.ParseNumber)
	return x
}

// NumberIn reads a number from least to most.
func (n *Node) NumberIn(least, most float64) float64 {
	needed := fmt.Sprintf("a number from %s to %s", value.AppendNumber(nil, least), value.AppendNumber(nil, most))
	x, _ := Parsed(n, needed, "write one in that range, with a point for a fraction", func(text string) (float64, bool) {
		x, ok := value.ParseNumber(text)
		return x, ok && least <= x && x <= most
	})
	return x
}

// Share reads a relative share, such as 90 or 90%. The % sign is ignored.
func (n *Node) Share() float64 {
	x, _ := Parsed(n, "a share", "write a number from 0 up, such as 90", func(text string) (float64, bool) {
		x, ok := value.ParseNumber(strings.TrimSpace(strings.TrimSuffix(text, "%")))
		return x, ok && (x == 0 || 1e-9 <= x && x <= 1e9)
	})
	return x
}

// Flag reads true or false.
func (n *Node) Flag() bool {
	flag, _ := Parsed(n, "a flag", "write true or false", value.ParseFlag)
	return flag
}

// Duration reads a duration, such as 50ms or 7d, that is no shorter than least.
func (n *Node) Duration(least time.Duration) time.Duration {
	needed := "a duration"
	hint := "write a number and a unit, as in 50ms, 10m or 7d"
	if least > 50*time.Millisecond {
		hint = "write a number and a unit, as in 10s, 10m or 7d"
	}
	if least > 0 {
		needed += " of " + least.String() + " or more"
	}
	d, _ := Parsed(n, needed, hint, func(text string) (time.Duration, bool) {
		d, err := str2duration.ParseDuration(strings.ReplaceAll(text, " ", ""))
		return d, err == nil && d >= least
	})
	return d
}

// DurationOrForever is like Duration, and also reads "forever", as value.Forever.
func (n *Node) DurationOrForever(least time.Duration) time.Duration {
	if text, _ := n.Scalar(); strings.EqualFold(text, "forever") {
		return value.Forever
	}
	return n.Duration(least)
}

// Size reads a number of bytes from least to most.
func (n *Node) Size(least, most uint64) uint64 {
	needed := fmt.Sprintf("a size from %s to %s", humanize.IBytes(least), humanize.IBytes(most))
	size, _ := Parsed(n, needed, "write a number and a unit, as in 512MiB or 2GiB", func(text string) (uint64, bool) {
		size, err := humanize.ParseBytes(text)
		return size, err == nil && least <= size && size <= most
	})
	return size
}

// Path reads a path. A relative path is resolved against the directory of the rule file.
func (n *Node) Path() string {
	path, ok := Parsed(n, "a path", "name a file", func(text string) (string, bool) { return text, text != "" })
	if !ok || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(n.Dir(), path)
}

// Dir returns the directory of the file that holds n.
func (n *Node) Dir() string { return filepath.Dir(n.file.name) }

// Choice reads one of the known words, and returns its index, or -1. thing names the value in the error message.
func (n *Node) Choice(thing string, known ...string) int {
	text, ok := n.Text()
	i := slices.Index(known, text)
	if ok && i < 0 {
		n.ReportError(fmt.Sprintf("unknown %s %q", thing, text), suggest.Hint(text, known))
	}
	return i
}

// Type reads the name of one of the allowed types. It returns AnyType if n is nil or invalid.
func (n *Node) Type(allowed ...value.Type) value.Type {
	if i := n.Choice("type", OneOfTypes(allowed...).Choices...); i >= 0 {
		return allowed[i]
	}
	return value.AnyType
}

// Name reads a name that the user chose. The name must be an identifier, and must not be reserved.
func (n *Node) Name(reserved ...string) string {
	name, ok := n.Text()
	switch {
	case !ok:
	case !isIdentifier(name):
		n.ReportError(fmt.Sprintf("%q cannot be a name", name), "use letters, digits and _, and do not start with a digit")
	case slices.Contains(reserved, name):
		n.ReportError(fmt.Sprintf("the name %q is reserved", name), fmt.Sprintf("choose another, such as %q", "my_"+name))
	}
	return name
}

func isIdentifier(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return name != ""
}
