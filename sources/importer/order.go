package importer

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/recod/recod/value"
)

// Best says whether the highest or the lowest score comes first in a list.
type Best uint8

// The values of Best. With the zero value, the column's name decides.
const (
	HighestFirst Best = iota + 1
	LowestFirst
)

// These patterns match the results of normalizeName.
var (
	// rankName matches a column whose whole numbers are ranks, with 1 the best.
	rankName = regexp.MustCompile(`^(rank|ranking|rnk|position|pos|order|sort_?order|display_?order|ordinal|place|rn|row_?num(ber)?|排名|名次)$`)
	// lowName matches a column whose lowest value may be the best, as in item_rank, or the worst, as in page_rank.
	lowName = regexp.MustCompile(`(rank|ranking|position|order|distance)$|(^|_)(rnk|pos|dist|priority)$|^rank_`)
	// counterName matches a column whose numbers may count the rows from either end.
	counterName = regexp.MustCompile(`(^|_)(index|idx|seq|sequence)$`)
	// highName matches a column whose highest value is the best.
	highName = regexp.MustCompile(
		`(score|rating|weight|similarity|prediction|probability|relevance|popularity|timestamp)$|(^|_)(sim|prob|count|views|plays)$|` +
			`^(time|ts|date)$|^(watch|view|play|event)(ed)?_?(at|time|date)$`)
)

// adoptRank uses a column named rank for the scores, if the header has no column named score.
func (l *layout) adoptRank(names []string) {
	if l.score == nil || l.score.named || l.score.name != "score" && l.score.name != "rank" {
		return
	}
	l.score.name = "score"
	isTaken := slices.ContainsFunc(l.columns, func(c *column) bool { return normalizeName(c.name) == "rank" })
	if !isTaken && !slices.Contains(names, "score") && slices.Contains(names, "rank") {
		l.score.name = "rank"
	}
}

// bestScore returns whether the highest or the lowest score is the best, or 0 if the column's name is ambiguous.
func (l *layout) bestScore() Best {
	name := normalizeName(l.score.name)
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
	score, err := parseRequired(e.score, x)
	if err != nil {
		return 0, err
	}
	if e.score.typ == value.TimeType {
		score.Num /= 1000 // milliseconds to Unix seconds
	}
	if e.direction == 0 {
		e.direction = e.bestScore()
	}
	isRank := score.Num >= 0 && score.Num == math.Trunc(score.Num)
	if e.direction == 0 || e.direction == LowestFirst && e.best == 0 && !isRank {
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

// scoreCell returns a row's score cell. If the file has no scores, it returns the cell of the spare column that looks
// like scores.
func (l *layout) scoreCell(r row) cell {
	if !l.score.present() && len(l.spares) > 0 {
		return r.cells[l.spares[0].index]
	}
	return r.cells[l.score.index]
}

// spareMerit returns the merit of a cell in the spare column that looks like scores, or NaN if the cell holds no number
// or time.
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

// checkFileOrder returns an error if a list would keep the order of the file, although an unused column that looks like
// scores gives another order.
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
