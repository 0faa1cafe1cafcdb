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

// sizeFlag reads a number of bytes, as in 512MiB. It is 0 until it is given.
type sizeFlag int64

func (s *sizeFlag) String() string { return "" }
func (*sizeFlag) Type() string     { return "size" }

func (s *sizeFlag) Set(text string) error {
	const least, most = 16 << 20, 1 << 40
	size, err := humanize.ParseBytes(text)
	if err != nil || size < least || size > most {
		return errors.New("it is a size from 16MiB to 1TiB, with its unit, as in 512MiB")
	}
	*s = sizeFlag(size)
	return nil
}
