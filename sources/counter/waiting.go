package counter

import (
	"math"

	"github.com/recod/recod/value"
)

// A stored list remembers more ids than it shows. Those ids are "waiting", with their exact counts. So an id that is added to
// often enough climbs into a full list, although no single addition would get it there.
//
// The waiting ids are grouped into bands, each of counts that are within a factor of two. The bands share the room equally, and each
// drops the ids that were added to longest ago. The flood of ids that come once thus pushes out only its own kind, and the
// further an id has climbed, the longer it can wait. This is the multi-queue policy of caches.

// bands is how many bands there are below the last count that is shown. The lowest also has every smaller count.
const bands = 24

// waitingRoom returns how many ids can wait in a list that shows keep ids. A short list needs more than its own length, since few
// of the additions go to the ids that it shows. But there can be such a list for every item, so it cannot have many more.
func waitingRoom(keep int) int { return max(keep, min(16*keep, 512), 128) }

// arrange returns a list as it is stored: its keep largest counts in order, and then the waiting ids.
// recent has the ids that were added to most recently first, and the waiting ids keep that order.
func arrange(a *value.Arena, recent *value.List, keep int) *value.List {
	counts := a.Nums(recent.Len())
	for i, e := range recent.Entries() {
		counts[i] = e.Score
	}
	var ranking value.Ranking
	ranking.Start(a, a.Sequence(len(counts)), counts)
	shown := ranking.First(min(keep, len(counts)))
	if len(counts) <= keep {
		return a.Pick(recent, shown)
	}
	const notWaiting = -1
	bandOf := a.Ints(len(counts))
	clear(bandOf)
	for _, at := range shown {
		bandOf[at] = notWaiting
	}
	var sizes [bands]int
	top := magnitude(counts[shown[keep-1]])
	for at, count := range counts {
		if bandOf[at] != notWaiting {
			bandOf[at] = int32(min(max(top-magnitude(count), 0), bands-1))
			sizes[bandOf[at]]++
		}
	}
	room := shareRoom(sizes, waitingRoom(keep))
	positions := a.Ints(len(counts))[:keep]
	copy(positions, shown)
	for at, band := range bandOf {
		if band != notWaiting && room[band] > 0 {
			room[band]--
			positions = append(positions, int32(at))
		}
	}
	return a.Pick(recent, positions)
}

// magnitude returns about the base-2 logarithm of a count. It rounds to the nearest, so that 1 and a slightly faded 1 are alike.
func magnitude(count float64) int {
	if count <= 0 {
		return math.MinInt32
	}
	_, exponent := math.Frexp(count * math.Sqrt2)
	return exponent
}

// shareRoom returns how many of its ids each band keeps. What a small band does not need goes to the others.
func shareRoom(sizes [bands]int, total int) (room [bands]int) {
	for before := -1; total > 0 && total != before; {
		before = total
		share := max(total/bands, 1)
		for band, size := range sizes {
			given := min(share, size-room[band], total)
			room[band] += given
			total -= given
		}
	}
	return room
}
