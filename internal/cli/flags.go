package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/internal/value"
)

// percentFlag reads 20 or 20%.
type percentFlag float64

func (p *percentFlag) String() string { return string(value.AppendNumber(nil, float64(*p))) }
func (*percentFlag) Type() string     { return "percent" }

func (p *percentFlag) Set(text string) error {
	number, marked := strings.CutSuffix(text, "%")
	x, ok := value.ParseNumber(number)
	if !ok || x < 0 || x > 100 {
		return errors.New("it is a percentage, from 0 to 100")
	} else if !marked && 0 < x && x <= 1 {
		return fmt.Errorf("write %s%% or %v%%, whichever is meant", number, 100*x)
	}
	*p = percentFlag(x)
	return nil
}

// timeFlag reads a time, in any of the spellings of a file.
type timeFlag struct{ time.Time }

func (t *timeFlag) String() string { return "" }
func (*timeFlag) Type() string     { return "time" }

func (t *timeFlag) Set(text string) (err error) {
	t.Time, err = new(spelling.Times).Parse(text)
	return err
}
