// Package demo generates the data of a small, invented video site, for the rules in examples/rules/video.
// The lists come from each user's made-up taste, not from any model.
package demo

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"
)

// Users is how many users the site has. Their uids count from 1.
const Users = 300

// File is the data of one source, as `recod load` takes it.
type File struct {
	Source string
	CSV    []byte
}

type site struct {
	rng    *rand.Rand
	now    time.Time
	videos []*video
	rows   map[string][][]string // by source
	order  []string
}

// Generate returns the site. It is always the same one, with its dates counted back from now.
func Generate(now time.Time) []File {
	s := &site{rng: rand.New(rand.NewPCG(2026, 1)), now: now.UTC(), rows: map[string][][]string{}}
	s.makeCatalogue()
	for _, v := range s.videos {
		s.addVideo(v)
	}
	for uid := 1; uid <= Users; uid++ {
		s.addUser(uid)
	}
	s.addHotLists()

	var files []File
	for _, source := range s.order {
		var text bytes.Buffer
		_ = csv.NewWriter(&text).WriteAll(s.rows[source]) // a Buffer takes everything
		files = append(files, File{source, text.Bytes()})
	}
	return files
}

// add adds a row to a source's file, whose header is given with |.
func (s *site) add(source, header string, cells ...string) {
	if s.rows[source] == nil {
		s.order, s.rows[source] = append(s.order, source), [][]string{words(header)}
	}
	s.rows[source] = append(s.rows[source], cells)
}

type scored struct {
	*video
	score float64
}

// best returns the n videos that score highest, with some luck mixed in.
func (s *site) best(n int, score func(*video) float64) []scored {
	var all []scored
	for _, v := range s.videos {
		if x := score(v); x > 0 && v.episode <= 2 {
			all = append(all, scored{v, x * v.appeal * s.rng.Float64()})
		}
	}
	slices.SortStableFunc(all, func(a, b scored) int { return cmp.Compare(b.score, a.score) })
	return all[:min(n, len(all))]
}

func (s *site) addList(source, key string, list []scored) {
	for _, v := range list {
		s.add(source, "key|item|score", key, v.id, decimal(v.score/list[0].score))
	}
}

func (s *site) addVideo(v *video) {
	s.add("video", "key|title|genre|series|episode|quality|published|regions", v.id, v.title, genres[v.genre].name,
		v.series, strconv.Itoa(v.episode), decimal(v.quality), v.published.Format(time.DateOnly), v.regions)
	neighbour := (v.genre + 1 + s.rng.IntN(len(genres)-1)) % len(genres)
	alike := func(other *video) float64 {
		switch {
		case other == v:
			return 0
		case other.genre == v.genre:
			return 1
		case other.genre == neighbour:
			return 0.7
		}
		return 0
	}
	s.addList("similar_offline", v.id, s.best(25, alike))
	live := s.best(4, alike)
	if v.next != nil {
		live = slices.Insert(live, 0, scored{v.next, 2 * live[0].score})
	}
	s.addList("similar_live", v.id, live)
	if s.rng.IntN(25) == 0 {
		s.add("dirty_videos", "key|item", v.id, live[len(live)-1].id)
	}
	if s.rng.IntN(100) == 0 {
		s.add("takedown", "item", v.id)
	}
}

func (s *site) addUser(uid int) {
	ukey := "u" + strconv.Itoa(uid)
	s.add("by_uid", "key|value", strconv.Itoa(uid), ukey)
	s.add("by_passport", "key|value", fmt.Sprintf("user%d@example.com", uid), ukey)
	s.add("by_cookie", "key|value", fmt.Sprintf("yy%04d", uid), ukey)
	if uid%50 == 13 {
		s.add("dirty_user", "key", ukey)
	}

	taste := make([]float64, len(genres))
	for rank, genre := range s.rng.Perm(len(genres)) {
		taste[genre] = 1 / float64(rank+1)
	}
	likes := func(v *video) float64 { return taste[v.genre] }
	at := s.now
	for _, v := range s.best(8+s.rng.IntN(25), likes) {
		if v.episode > 1 {
			continue
		}
		// A series is watched from its start, for a few episodes.
		at = at.Add(-time.Duration(6+s.rng.IntN(72)) * time.Hour)
		episode := v.video
		for hour := range 1 + s.rng.IntN(4) {
			if episode != nil {
				s.add("history", "key|item|score", ukey, episode.id, strconv.FormatInt(at.Unix()+int64(hour)*3600, 10))
				episode = episode.next
			}
		}
		if episode != nil {
			s.add("following", "key|item", ukey, episode.id)
		}
	}
	for _, source := range []string{"collaborative", "matrix", "learned"} {
		s.addList(source, ukey, s.best(50, likes))
	}
}

func (s *site) addHotLists() {
	for i, g := range genres {
		s.add("hot_groups", "item", g.name)
		s.addList("hot", g.name, s.best(30, func(v *video) float64 {
			if v.genre != i {
				return 0
			}
			return v.quality
		}))
	}
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', 4, 64) }
