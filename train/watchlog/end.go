package watchlog

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Strays are watches by a few users that come after a long gap at the end of the log, as from a wrong clock.
// If strays set the end of the log, every other watch would fade, or fall outside a window.
const (
	minStrayGap = 24 * time.Hour
	// Long gaps are normal in a quiet log. So the gap must also be longer than the period in which this many other
	// users had their last watch.
	paceUsers     = 10
	maxStrayUsers = 10  // and at most one user in twenty
	maxStrayShare = 0.1 // of all counted watches
)

// findEnd sets End to the time of the latest counted watch that is not a stray, and sets Strays.
func (l *Log) findEnd() {
	var timelines [][]int64 // for each user, the times of the counted watches
	watches := 0
	for user := range l.Users {
		if _, times := l.Counted(user); len(times) > 0 {
			timelines = append(timelines, times)
			watches += len(times)
		}
	}
	last := func(times []int64) int64 { return times[len(times)-1] }
	slices.SortFunc(timelines, func(a, b []int64) int { return cmp.Compare(last(b), last(a)) })

	// Only the users who watched last can have strays. The gap lies after the last watch of anyone else.
	suspects := min(max(len(timelines)/20, 1), maxStrayUsers)
	othersEnd := int64(math.MinInt64)
	var tail []int64
	if suspects < len(timelines) {
		othersEnd = last(timelines[suspects])
		tail = append(tail, othersEnd)
	}
	for _, times := range timelines[:suspects] {
		first, _ := slices.BinarySearch(times, othersEnd+1)
		tail = append(tail, times[first:]...)
	}
	slices.Sort(tail)

	usualGap := minStrayGap.Milliseconds()
	if earlier := min(suspects+paceUsers, len(timelines)/2); earlier > suspects {
		usualGap = max(usualGap, othersEnd-last(timelines[earlier]))
	}
	l.End = last(tail)
	for i := max(len(tail)-int(maxStrayShare*float64(watches)), 1); i < len(tail); i++ {
		if tail[i]-tail[i-1] > usualGap {
			l.End = tail[i-1]
			l.Strays = len(tail) - i
			return
		}
	}
}

// clampToNow moves the times that are after now to now or just before, and keeps their order. times is sorted. A watch
// from the future would otherwise outweigh current watches, and stay above later events in a history.
func clampToNow(times []int64, now int64) {
	for end := len(times); end > 0 && times[end-1] > now; now-- {
		for at := times[end-1]; end > 0 && times[end-1] == at; end-- {
			times[end-1] = now
		}
	}
}
