package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

// percentFlag is a percentage, written as 20 or 20%.
type percentFlag float64

func (p *percentFlag) String() string { return string(value.AppendNumber(nil, float64(*p))) }
func (*percentFlag) Type() string     { return "percent" }

func (p *percentFlag) Set(text string) error {
	number, hasSign := strings.CutSuffix(text, "%")
	x, ok := value.ParseNumber(number)
	if !ok || x < 0 || x > 100 {
		return errors.New("it must be a percentage from 0 to 100")
	}
	if !hasSign && 0 < x && x <= 1 {
		return fmt.Errorf("write %s%% or %v%%, whichever is meant", number, 100*x)
	}
	*p = percentFlag(x)
	return nil
}

// timeFlag is a time, in any format that a loaded file may use.
type timeFlag struct{ time.Time }

func (t *timeFlag) String() string { return "" }
func (*timeFlag) Type() string     { return "time" }

func (t *timeFlag) Set(text string) (err error) {
	t.Time, err = new(spelling.Times).Parse(text)
	return err
}

// sizeFlag is a number of bytes, written as in 512MiB. It is 0 if the flag is not given.
type sizeFlag int64

func (s *sizeFlag) String() string { return "" }
func (*sizeFlag) Type() string     { return "size" }

func (s *sizeFlag) Set(text string) error {
	const minSize, maxSize = 16 << 20, 1 << 40
	size, err := humanize.ParseBytes(text)
	if err != nil || size < minSize || size > maxSize {
		return errors.New("it must be a size from 16MiB to 1TiB, with its unit, as in 512MiB")
	}
	*s = sizeFlag(size)
	return nil
}
