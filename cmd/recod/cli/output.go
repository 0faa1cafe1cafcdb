package cli

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"
	"github.com/xhit/go-str2duration/v2"

	"github.com/recod/recod/rules/plan"
)

// printf writes a line of results to standard output.
func (a *app) printf(format string, args ...any) { _, _ = fmt.Fprintf(a.stdout, format+"\n", args...) }

// notef writes a line that is not a result to standard error.
func (a *app) notef(format string, args ...any) { _, _ = fmt.Fprintf(a.stderr, format+"\n", args...) }

// logger returns a logger for short commands, which leaves the time out of each line.
func (a *app) logger() *slog.Logger { return commandLogger(a.stderr) }

// table prints rows in aligned columns. text/tabwriter would take a Chinese character for one column.
func (a *app) table(indent string, rows [][]string) {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	for _, row := range rows {
		line := indent
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]+2-uniseg.StringWidth(cell))
		}
		a.printf("%s", strings.TrimRight(line, " "))
	}
}

// show formats a value for a terminal. Text with control characters is quoted, so that the terminal does not act on them.
func show(x any) string {
	switch x := x.(type) {
	case nil:
		return "-"
	case string:
		if strings.ContainsFunc(x, unicode.IsControl) {
			return strconv.Quote(x)
		}
		return x
	case time.Time:
		return x.Format(time.RFC3339)
	}
	text, _ := json.Marshal(x)
	return string(text)
}

func plural(n int, thing string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, thing, "")
}

func duration(d time.Duration) string {
	if d >= plan.Forever {
		return "forever"
	}
	const day = 24 * time.Hour
	if d >= day && d%day == 0 { // as it is usually written, where the library would write 30d as 4w2d
		return fmt.Sprint(int64(d/day), "d")
	}
	return str2duration.String(d)
}

func ago(t time.Time) string { return duration(max(time.Since(t), 0).Round(time.Second)) + " ago" }

func percent(share float64) string { return humanize.FtoaWithDigits(100*share, 4) + "%" }

// brief formats a duration to three significant digits.
func brief(d time.Duration) string {
	unit := time.Duration(1)
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit).String()
}
