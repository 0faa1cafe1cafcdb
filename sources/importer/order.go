package importer

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/recod/recod/value"
)

// Best says which end of a column of scores comes first in a list.
type Best uint8

// The ends. With the zero value, the column's name decides.
const (
	HighestFirst Best = iota + 1
	LowestFirst
)

// These match the names of columns, as normal spells them.
var (
	// rankName is a name under which whole numbers are places, with 1 the best.
	rankName = regexp.MustCompile(`^(rank|ranking|rnk|position|pos|order|sort_?order|display_?order|ordinal|place|rn|row_?num(ber)?|排名|名次)$`)
	// lowName is a name under which the lowest may be the best, as in item_rank, or the worst, as in page_rank.
	lowName = regexp.MustCompile(`(rank|ranking|position|order|distance)$|(^|_)(rnk|pos|dist|priority)$|^rank_`)
	// counterName is a name under which numbers may count the rows from either end.
	counterName = regexp.MustCompile(`(^|_)(index|idx|seq|sequence)$`)
	// highName is a name under which the highest is the best.
	highName = regexp.MustCompile(
		`(score|rating|weight|similarity|prediction|probability|relevance|popularity|timestamp)$|(^|_)(sim|prob|count|views|plays)$|` +
			`^(time|ts|date)$|^(watch|view|play|event)(ed)?_?(at|time|date)$`)
)

// adoptRank lets a column named rank stand in for the scores, in a header that has none.
func (l *layout) adoptRank(names []string) {
	if l.score == nil || l.score.named || l.score.name != "score" && l.score.name != "rank" {
		return
	}
	l.score.name = "score"
	isTaken := slices.ContainsFunc(l.columns, func(c *column) bool { return normal(c.name) == "rank" })
	if !isTaken && !slices.Contains(names, "score") && slices.Contains(names, "rank") {
		l.score.name = "rank"
	}
}

// bestScore returns which end of the score column is the best, or 0 if that is in doubt.
func (l *layout) bestScore() Best {
	name := normal(l.score.name)
	switch {
	case l.best != 0:
		return l.best
	case l.score.typ == value.TimeType:
		return HighestFirst
	case rankName.MatchString(name):
		return LowestFirst
	case !highName.MatchString(name) && (lowName.MatchString(name) || counterName.MatchString(name)):
		return 0
	}
	return HighestFirst
}

// merit reads a score cell as a number that is higher for a better entry.
func (e *encoder) merit(x cell) (float64, error) {
	score, err := needed(e.score, x)
	if err != nil {
		return 0, err
	}
	if e.score.typ == value.TimeType {
		score.Num /= 1000 // as if the column had Unix times
	}
	if e.direction == 0 {
		e.direction = e.bestScore()
	}
	isPlace := score.Num >= 0 && score.Num == math.Trunc(score.Num)
	if e.direction == 0 || e.direction == LowestFirst && e.best == 0 && !isPlace {
		return 0, fmt.Errorf("%s: %.60s could be a rank, whose lowest is the best, or a score: say which with --best lowest or --best highest",
			e.score.name, x.text)
	}
	if e.direction == LowestFirst {
		return -score.Num, nil
	}
	return score.Num, nil
}

// mayOrder reports whether a column with this name looks meant to order a list.
func mayOrder(name string) bool {
	return rankName.MatchString(name) || lowName.MatchString(name) || highName.MatchString(name)
}

// scoreCell returns a row's score or, if the file has none, its cell in the unused column that looks like scores.
func (l *layout) scoreCell(r row) cell {
	if !l.score.present() && len(l.spares) > 0 {
		return r.cells[l.spares[0].index]
	}
	return r.cells[l.score.index]
}

// spareMerit is merit for a cell of that unused column. It is NaN if the cell is no number or time.
func (l *layout) spareMerit(x cell) float64 {
	if l.score.present() || x.text == "" {
		return math.NaN()
	}
	c := l.spares[0]
	merit, err := c.number(x)
	if err != nil {
		at, err := c.times.Parse(x.text)
		if err != nil {
			return math.NaN()
		}
		return float64(at.UnixMilli())
	}
	if c.countsUp {
		return -merit
	}
	return merit
}

// checkFileOrder refuses a list that would keep the order of the file against an unused column of scores.
func (g *grouper) checkFileOrder() error {
	var key string
	var previous float64
	for r, err := range g.sorted.all {
		if err != nil {
			return err
		}
		line, payload := cutLine(r.payload)
		if len(payload) == 0 {
			continue
		}
		merit, _ := cutMerit(payload)
		if string(r.key) != key {
			key = string(r.key)
		} else if merit > previous {
			return atLine(line, "the rows are not in the order of the column %[1]q: give --score %[1]q to sort by it, or --score none to keep them as they are",
				g.orderedBy)
		}
		previous = merit
	}
	return nil
}
