package watchlog

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Strays are a few users' watches that come after a gap at the end of the log, as from a wrong clock.
// Were the log to end with them, every other watch would fade, or fall outside a window.
const (
	leastStrayGap = 24 * time.Hour
	// Gaps are usual in a quiet log, so this one must also outlast the time in which so many users were last seen.
	paceUsers      = 10
	mostStrayUsers = 10 // and one in twenty
	mostStrayShare = 0.1
)

// findEnd sets End to the time of the latest counted watch that is not a stray.
func (l *Log) findEnd() {
	var timelines [][]int64 // of each user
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
	suspects := min(max(len(timelines)/20, 1), mostStrayUsers)
	others := int64(math.MinInt64)
	var tail []int64
	if suspects < len(timelines) {
		others = last(timelines[suspects])
		tail = append(tail, others)
	}
	for _, times := range timelines[:suspects] {
		first, _ := slices.BinarySearch(times, others+1)
		tail = append(tail, times[first:]...)
	}
	slices.Sort(tail)

	usualGap := leastStrayGap.Milliseconds()
	if earlier := min(suspects+paceUsers, len(timelines)/2); earlier > suspects {
		usualGap = max(usualGap, others-last(timelines[earlier]))
	}
	l.End = last(tail)
	for i := max(len(tail)-int(mostStrayShare*float64(watches)), 1); i < len(tail); i++ {
		if tail[i]-tail[i-1] > usualGap {
			l.End = tail[i-1]
			l.Strays = len(tail) - i
			return
		}
	}
}

// pullBack moves those of a user's times that are after now to just before it, and keeps their order.
// A watch that is ahead of the clock would otherwise outweigh present ones, and stay above later events.
func pullBack(times []int64, now int64) {
	for end := len(times); end > 0 && times[end-1] > now; now-- {
		for at := times[end-1]; end > 0 && times[end-1] == at; end-- {
			times[end-1] = now
		}
	}
}
