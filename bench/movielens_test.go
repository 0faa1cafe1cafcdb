package bench

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

var movieLens = flag.String("movielens", "", "the absolute path of MovieLens ml-latest-small, unpacked; by default data of its shape is generated")

// These are the sizes of ml-latest-small, whose users are numbered from 1.
const (
	movieUsers = 610
	movieCount = 9742
)

// buildMovies loads the catalogue, and builds from the ratings.
func (s *site) buildMovies() {
	dir := *movieLens
	if dir == "" {
		dir = generateMovies(s.t)
	}
	s.run("load", "movie", filepath.Join(dir, "movies.csv"), "--key", "movieId")
	s.run("build", filepath.Join(dir, "ratings.csv"), "--user", "userId", "--item", "movieId", "--time", "timestamp")
}

// generateMovies returns a directory with the two files of MovieLens, which are the same every time. There are about
// 100,000 ratings. A few films get most of them, and each user prefers one genre, so a model has something to learn.
func generateMovies(t testing.TB) string {
	const genres, firstTime, years, day = 19, 1e9, 15, 86_400
	rng := rand.New(rand.NewPCG(3, 3))
	movies := []byte("movieId,title,genres\n")
	for id := range movieCount {
		movies = fmt.Appendf(movies, "%d,The Film Number %[1]d (%d),Genre%d|Genre%d\n", id, 1950+rng.IntN(68), id%genres, rng.IntN(genres))
	}
	ratings := []byte("userId,movieId,timestamp\n")
	for user := 1; user <= movieUsers; user++ {
		favourite, at, rated := rng.IntN(genres), firstTime+rng.IntN(years*365*day), map[int]bool{}
		for count := 20 + int(145*rng.ExpFloat64()); len(rated) < count; {
			id := int((movieCount - genres) * math.Pow(rng.Float64(), 4))
			if rng.IntN(2) == 0 {
				id += favourite - id%genres
			}
			if rated[id] {
				continue
			}
			rated[id] = true
			at += 60
			if rng.IntN(15) == 0 { // a new visit
				at += 10 * day
			}
			ratings = fmt.Appendf(ratings, "%d,%d,%d\n", user, id, at)
		}
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "movies.csv"), movies, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "ratings.csv"), ratings, 0o600))
	return dir
}
