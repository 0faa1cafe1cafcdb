// Package demo generates the data of a small, invented video site, for the rules in examples/rules/video.
// It has a catalogue, accounts, block lists and a watch log, from which `recod build` makes the rest. It also has visitors.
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

// SourceData is the data of one source, as a CSV file for `recod load`.
type SourceData struct {
	Source string
	CSV    []byte
}

type site struct {
	rng    *rand.Rand
	now    time.Time
	videos []*video
	tastes [][]float64           // by uid less 1, and then by genre
	rows   map[string][][]string // by source
	order  []string              // the sources, in the order of their first rows
}

// watchLog is the key of the watch log in site.rows. No source has this name.
const watchLog = ""

func newSite(now time.Time) *site {
	s := &site{rng: rand.New(rand.NewPCG(2026, 1)), now: now.UTC(), rows: map[string][][]string{}}
	s.makeCatalogue()
	for _, v := range s.videos {
		s.addVideo(v)
	}
	for uid := 1; uid <= Users; uid++ {
		s.addUser(uid)
	}
	return s
}

// Generate returns the data to load, and the watch log to build from. The site is always the same, except that its
// dates are counted back from now.
func Generate(now time.Time) (files []SourceData, log []byte) {
	s := newSite(now)
	for _, source := range s.order {
		var text bytes.Buffer
		_ = csv.NewWriter(&text).WriteAll(s.rows[source]) // writing to a Buffer cannot fail
		if source == watchLog {
			log = text.Bytes()
		} else {
			files = append(files, SourceData{Source: source, CSV: text.Bytes()})
		}
	}
	return files, log
}

// Requests returns a request for each user's home page, one to a line, as `recod diff` reads them.
func Requests() (lines []byte) {
	for uid := 1; uid <= Users; uid++ {
		lines = fmt.Appendf(lines, "home?uid=%d\n", uid)
	}
	return lines
}

// add adds a row to a source's file. header is the file's column names, separated by |.
func (s *site) add(source, header string, cells ...string) {
	if s.rows[source] == nil {
		s.order = append(s.order, source)
		s.rows[source] = [][]string{words(header)}
	}
	s.rows[source] = append(s.rows[source], cells)
}

// choose returns n random films and first episodes. A video is more likely the higher its appeal, and the higher its
// genre is in taste.
func (s *site) choose(n int, taste []float64) []*video {
	var all []*video
	draws := map[*video]float64{}
	for _, v := range s.videos {
		if v.episode <= 1 {
			all = append(all, v)
			draws[v] = s.rng.ExpFloat64() / (taste[v.genre] * v.appeal * v.appeal)
		}
	}
	slices.SortStableFunc(all, func(a, b *video) int { return cmp.Compare(draws[a], draws[b]) })
	return all[:n]
}

func (s *site) addVideo(v *video) {
	s.add("video", "key|title|genre|series|episode|quality|published|regions", v.id, v.title, genres[v.genre].name,
		v.series, strconv.Itoa(v.episode), decimal(v.quality), v.published.Format(time.DateOnly), v.regions)
	if s.rng.IntN(25) == 0 {
		s.add("dirty_videos", "key|item", v.id, cmp.Or(v.next, pick(s.rng, s.videos)).id)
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
		taste[genre] = 1 / float64((rank+1)*(rank+1))
	}
	s.tastes = append(s.tastes, taste)
	at := s.now
	for _, v := range s.choose(15+s.rng.IntN(40), taste) {
		// A series is watched from its start, for a few episodes.
		at = at.Add(-time.Duration(6+s.rng.IntN(48)) * time.Hour)
		for hour := 0; v != nil && (hour == 0 || hour < 4 && s.rng.IntN(4) > 0); hour++ {
			s.add(watchLog, "user|item|time", ukey, v.id, at.Add(time.Duration(hour)*time.Hour).Format(time.RFC3339))
			v = v.next
		}
	}
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func decimal(x float64) string { return strconv.FormatFloat(x, 'f', 4, 64) }
