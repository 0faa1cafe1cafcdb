//go:build linux

package bench

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkExperiment judges a journal of 10 million lines. The journal takes 4 GB under TMPDIR.
func BenchmarkExperiment(b *testing.B) {
	s := newSite(b, os.DirFS("rules"), "experiment.yaml")
	writeExperimentJournal(b, filepath.Join(s.data, "journal"), 10_000_000)
	words := s.command("experiment", "ranking", "--json")
	command := exec.CommandContext(b.Context(), words[0], words[1:]...)
	began := time.Now()
	output, err := command.Output()
	took := time.Since(began)
	must(b, err)

	var judged struct {
		Arms map[string]struct {
			Users int
			Goals map[string]struct {
				Verdict         string
				VarianceRemoved float64 `json:"variance_removed"`
			}
		}
		History []struct{}
	}
	must(b, json.Unmarshal(output, &judged))
	watches := judged.Arms["new"].Goals["watches"]
	if watches.Verdict != "better" || watches.VarianceRemoved == 0 || len(judged.History) < 20 {
		b.Errorf("the arms are %+v, after %d looks", judged.Arms, len(judged.History))
	}
	users := 0
	for _, arm := range judged.Arms {
		users += arm.Users
	}
	ended := command.ProcessState
	peak := float64(ended.SysUsage().(*syscall.Rusage).Maxrss) * 1024
	figure := fmt.Sprintf("%.0f s, %.0f s of CPU time and %.0f MB, for %d users", took.Seconds(), (ended.UserTime() + ended.SystemTime()).Seconds(), peak/1e6, users)
	report(b, "judging 10 million lines", "60 s and 1 GB", figure, took < time.Minute && peak < 1e9)
}

// writeExperimentJournal writes four weeks of visits to four nodes. The experiment is declared after the first week.
// A visit is a page of 20 items, its `shown` event, and perhaps a watch and a dislike. A few users make many of the visits.
func writeExperimentJournal(t testing.TB, folder string, lines int) {
	const nodes, users, span = 4, 1_000_000, 28 * 24 * time.Hour
	must(t, os.MkdirAll(folder, 0o700))
	var writers [nodes]*bufio.Writer
	for node := range writers {
		file, err := os.Create(filepath.Join(folder, fmt.Sprintf("node%d.jsonl", node)))
		must(t, err)
		writers[node] = bufio.NewWriter(file)
		defer func() { must(t, errors.Join(writers[node].Flush(), file.Close())) }()
	}
	random := rand.New(rand.NewPCG(1, 1))
	var pages [1000]string
	for i := range pages {
		for range 20 {
			pages[i] += fmt.Sprintf(`,"v%d"`, random.IntN(100_000))
		}
	}
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for written := 0; written < lines; {
		user := int(users * random.Float64() * random.Float64())
		hash := sha256.Sum256(fmt.Appendf(nil, "ranking:a%d", user))
		arm := [...]string{"control", "control", "same", "new"}[hash[0]/64]
		at := start.Add(span / time.Duration(lines) * time.Duration(written)).Format("2006-01-02T15:04:05.000000Z")
		pageID := fmt.Sprintf("%024d", written)
		ofPage, ofEvent, chance := "", "", 0.2+0.1*float64(user%7)
		if written > lines/4 {
			ofEvent = fmt.Sprintf(`,"assignments":{"ranking":{"user":"%x"}}`, hash[:8])
			ofPage = fmt.Sprintf(`,"assignments":{"ranking":{"user":"%x","by":"account","arms":["control","same","new"],"shares":[0.5,0.25,0.25]}},"experiments":{"ranking":%q}`, hash[:8], arm)
			if arm == "new" {
				chance *= 1.05
			}
		}
		write := func(kind, params, items, rest string) {
			_, _ = fmt.Fprintf(writers[random.IntN(nodes)], // Flush reports any failed write
				`{"v":1,"logged":"%s","time":"%[1]s",%s,"params":{"uid":"%d"%s},"items":[%s],"page_id":"%s"%s}`+"\n", at, kind, user, params, items, pageID, rest)
			written++
		}
		items := pages[random.IntN(len(pages))][1:]
		item, _, _ := strings.Cut(items, ",")
		write(`"scene":"home"`, `,"region":"us"`, items, ofPage+`,"seed":"3141592653","rules":"3f9c1a70"`)
		write(`"event":"shown"`, "", items, ofEvent)
		if random.Float64() < chance {
			write(`"event":"watch"`, fmt.Sprintf(`,"seconds":%.1f`, 300*random.ExpFloat64()), item, fmt.Sprintf(`,"event_id":"e%d"%s`, written, ofEvent))
		}
		if random.Float64() < 0.02 {
			write(`"event":"dislike"`, "", item, ofEvent)
		}
	}
}
