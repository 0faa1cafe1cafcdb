package spelling

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/recod/recod/value"
)

// ErrDecimalMark is the error for a number whose point or comma could be either a decimal mark or a thousands
// separator.
var ErrDecimalMark = errors.New("the decimal mark is ambiguous")

// Numbers reads the numbers of one column.
type Numbers struct {
	// Mark is the decimal mark, '.' or ',', or 0 until the column shows it.
	Mark byte
	// CommaLikely is set for a file that has semicolons between its cells. It matters only while Mark is unknown. With
	// CommaLikely, 1,234 is a fraction and 1.234 is an error. Without it, the reverse holds.
	CommaLikely bool

	assumed     byte   // the mark that was assumed for an ambiguous number, or 0
	assumedFrom string // that number, for the error if the column later contradicts it
}

// grouped holds, for each thousands separator, the pattern of a number that uses it.
var grouped = map[byte]*regexp.Regexp{
	',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?$`),
	'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$`),
}

var (
	spaced     = regexp.MustCompile(`^[-+]?\d{1,3}([ '’\x{a0}\x{202f}]\d{3})+([.,]\d*)?$`)
	dropSpaces = strings.NewReplacer(" ", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
)

// Learn sets Mark, if it is not yet known and text is valid with only one of the two marks.
func (n *Numbers) Learn(text string) {
	if n.Mark != 0 || !strings.ContainsAny(text, ".,") {
		return
	}
	_, byPoint := parseWithMark(text, '.')
	_, byComma := parseWithMark(text, ',')
	switch {
	case byComma && !byPoint:
		n.Mark = ','
	case byPoint && !byComma:
		n.Mark = '.'
	}
}

// Parse reads a finite number.
func (n *Numbers) Parse(text string) (float64, error) {
	n.Learn(text)
	if n.assumed != 0 && n.Mark != 0 && n.Mark != n.assumed {
		return 0, fmt.Errorf("%w: %q and the earlier %q use different ones", ErrDecimalMark, text, n.assumedFrom)
	}
	mark := n.Mark
	if mark == 0 {
		mark = '.'
		if strings.Contains(text, ",") {
			mark = ','
		}
	}
	x, ok := parseWithMark(text, mark)
	if !ok {
		if _, ok := parseWithMark(text, otherMark(mark)); ok {
			return 0, fmt.Errorf("%w: %q does not use %q, as the rest of its column does", ErrDecimalMark, text, mark)
		}
		return 0, fmt.Errorf("%.60q is not a number", text)
	}
	if n.Mark == 0 && strings.IndexByte(text, mark) >= 0 {
		if (mark == ',') != n.CommaLikely {
			return 0, fmt.Errorf("%w: %q could be a fraction or thousands", ErrDecimalMark, text)
		}
		n.assumed = mark
		n.assumedFrom = text
	}
	return x, nil
}

func otherMark(mark byte) byte { return '.' + ',' - mark }

// parseWithMark parses text as a number whose decimal mark is mark. It accepts thousands separators and a % sign.
func parseWithMark(text string, mark byte) (float64, bool) {
	if mark == '.' {
		if x, ok := value.ParseNumber(text); ok {
			return x, true
		}
	}
	text, percent := strings.CutSuffix(strings.Replace(text, "−", "-", 1), "%")
	text = strings.TrimSpace(text)
	if strings.ContainsAny(text, " '’\u00a0\u202f") && spaced.MatchString(text) {
		text = dropSpaces.Replace(text)
	}
	if thousands := otherMark(mark); strings.IndexByte(text, thousands) >= 0 {
		if !grouped[thousands].MatchString(text) {
			return 0, false
		}
		text = strings.ReplaceAll(text, string(thousands), "")
	}
	if percent {
		text += "e-2"
	}
	return value.ParseNumber(strings.Replace(text, ",", ".", 1))
}
