package tier

import (
	"math"
	"time"

	"github.com/recod/recod/internal/value"
)

// An event's score is a Unix time that ends in half a millisecond. Logs and loads have whole ones, so
// a build can tell which entries only events have, whatever the clocks say. docs/formats.md specifies it.

func eventScore(milliseconds float64) float64 { return (milliseconds + 0.5) / 1000 }

// IsEvent reports whether an event wrote an entry.
func IsEvent(e value.Entry) bool {
	_, fraction := math.Modf(e.Score * 1000)
	return math.Abs(fraction-0.5) < 0.01 && e.Score > 1e9 // which no 1/n is
}

// prepended scores the id above the rest even where clocks differ: some formats keep no order but that of the scores.
func prepended(old *value.List, id string, at time.Time, keep int) *value.List {
	entries := []value.Entry{{ID: id, Score: eventScore(float64(at.UnixMilli()))}}
	for _, e := range old.Entries {
		if e.ID == id || len(entries) == keep {
			continue
		}
		if e.Score >= entries[0].Score {
			above := min(eventScore(math.Floor(e.Score*1000)+1), math.MaxFloat64)
			entries[0].Score = max(above, math.Nextafter(e.Score, math.MaxFloat64))
		}
		entries = append(entries, e)
	}
	return &value.List{Entries: entries}
}
