package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

// workload is the data of the standard scene. Each user has three lists of 100 scored videos and a history
// of 100, and there is one hot list of 100. So a request merges 400 entries.
type workload struct {
	users, videos int
	idBytes       int // 0 for v0, v1...
}

const (
	listLength = 100
	interests  = 1000 // a user's lists all come from so many videos, and so overlap as real ones do
	categories = 20
)

var (
	userLists = []string{"collaborative", "matrix", "learned", "history"}
	allLists  = append([]string{"hot"}, userLists...)
)

func scaled(times float64) workload {
	return workload{users: int(2_000 * times * *scale), videos: int(10_000 * times * *scale), idBytes: *idBytes}
}

func (w workload) String() string {
	text := fmt.Sprintf("%d videos, %d users", w.videos, w.users)
	if w.idBytes > 0 {
		text += fmt.Sprintf(", ids of %d bytes", w.idBytes)
	}
	return text
}

// write returns a directory with a CSV file for each source, which are the same every time.
func (w workload) write(t testing.TB) string {
	if w.videos < interests || w.idBytes != 0 && w.idBytes < 8 {
		t.Fatal("-scale is at least 0.1, and -id-bytes at least 8")
	}
	rng := rand.New(rand.NewPCG(1, 1))
	ids, files := w.ids(), map[string][]byte{"video": []byte("key,category,quality\n"), "hot": []byte("item,score\n")}
	for _, id := range ids {
		files["video"] = fmt.Appendf(files["video"], "%s,c%d,%.6f\n", id, rng.IntN(categories), rng.Float64())
	}
	for _, id := range sample(rng, ids, listLength) {
		files["hot"] = fmt.Appendf(files["hot"], "%s,%.6f\n", id, rng.Float64())
	}
	for _, source := range userLists {
		files[source] = []byte("key,item,score\n")
	}
	for user := range w.users {
		pool := sample(rng, ids, interests)
		for _, source := range userLists {
			for _, id := range sample(rng, pool, listLength) {
				files[source] = fmt.Appendf(files[source], "%d,%s,%.6f\n", user, id, rng.Float64())
			}
		}
	}
	dir := t.TempDir()
	for source, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, source+".csv"), text, 0o600))
	}
	return dir
}

// ids draws on a generator of its own, so that their length changes nothing else.
func (w workload) ids() []string {
	const alphabet = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	rng, ids := rand.New(rand.NewPCG(2, 2)), make([]string, w.videos)
	for i := range ids {
		id := make([]byte, w.idBytes)
		for at := range id {
			id[at] = alphabet[rng.IntN(len(alphabet))]
		}
		ids[i] = string(id)
		if w.idBytes == 0 {
			ids[i] = fmt.Sprint("v", i)
		}
	}
	return ids
}

// sample shuffles n of the ids to the front, and returns those.
func sample(rng *rand.Rand, ids []string, n int) []string {
	for i := range n {
		j := i + rng.IntN(len(ids)-i)
		ids[i], ids[j] = ids[j], ids[i]
	}
	return ids[:n]
}
