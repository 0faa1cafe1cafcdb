package experiment

import (
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/rules"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

const siteRules = `
params: {uid: text, passport: {type: text, personal: true}, region: text, seconds: number}
sources:
  hot: {type: list, key: hot}
  seen: {type: list, key: "seen_{params.uid}"}
  account: {type: text, key: "account_{params.passport}"}
  ukey: {value: account ?? params.uid}
  lowered: {value: lower(params.uid), when: params.uid != nil}
events: {watch: [], dislike: [], shown: {prepend: seen}}
journal: {keep: 90d}
experiments:
  e: {by: %s, arms: {%s}, goals: {%s}}
scenes:
  home: {recall: [{from: hot, when: experiments.e != ""}]}
`

const (
	even    = "control: 50, new: 50"
	careful = "control: 90, new: 10"
	watches = "watches: {count: watch}"
	day     = 24 * time.Hour
)

type members = map[string]any

// site writes a journal as docs/formats.md specifies it, on a clock of its own, and judges it.
type site struct {
	*testing.T
	by, goals string
	plan      *plan.Plan
	now       time.Time
	// file is the name of the file that lines go to.
	file  string
	files map[string][]byte
}

func newSite(t *testing.T, by, arms, goals string) *site {
	s := &site{T: t, by: by, goals: goals, now: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), file: "a.jsonl", files: map[string][]byte{}}
	s.deploy(arms)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// deploy changes the arms in the rules.
func (s *site) deploy(arms string) {
	var err error
	s.plan, _, err = rules.Load([]rules.File{{Path: "a.yaml", Data: fmt.Appendf(nil, siteRules, s.by, arms, s.goals)}}, catalog.New())
	s.must(err)
}

func (s *site) wait(d time.Duration) { s.now = s.now.Add(d) }

// write adds a line, a millisecond after the last. Later members replace earlier ones, and nil removes one.
func (s *site) write(all ...members) {
	s.wait(time.Millisecond)
	line := members{"v": 1, "logged": s.now, "time": s.now}
	for _, more := range all {
		maps.Copy(line, more)
	}
	maps.DeleteFunc(line, func(_ string, member any) bool { return member == nil })
	text, err := json.Marshal(line)
	s.must(err)
	s.files[s.file] = append(append(s.files[s.file], text...), '\n')
}

func hashOf(user string) string {
	sum := sha256.Sum256([]byte("e:" + user))
	return hex.EncodeToString(sum[:8])
}

func (s *site) armOf(user string) string {
	e := s.plan.Experiments[0].Experiment
	return e.Arms[e.ArmOf(e.UserOf(value.Value{Text: user}, value.TextType))]
}

// page writes a page that came to the experiment, and returns its arm.
func (s *site) page(user string, changes ...members) string {
	split := s.plan.Experiments[0].Experiment.Split
	s.write(append([]members{{
		"scene": "home", "params": members{"uid": user}, "experiments": members{"e": s.armOf(user)}, "rules": s.plan.Digest,
		"assignments": members{"e": members{"user": hashOf(user), "by": split.By, "arms": split.Arms, "shares": split.Shares}},
	}}, changes...)...)
	return s.armOf(user)
}

func (s *site) event(name, user string, changes ...members) {
	line := members{"event": name, "params": members{"uid": user}, "items": []string{"a"}, "assignments": members{"e": members{"user": hashOf(user)}}}
	s.write(append([]members{line}, changes...)...)
}

// unassigned is the change that makes a line one from before the experiment was declared, or from an older release.
var unassigned = members{"assignments": nil}

func withParams(pairs ...any) members {
	params := members{}
	for pair := range slices.Chunk(pairs, 2) {
		params[pair[0].(string)] = pair[1]
	}
	return members{"params": params}
}

func userIDs(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint("u", i))
	}
	return all
}

func (s *site) visit(users []string) {
	for _, user := range users {
		s.page(user)
	}
}

// save writes the journal's files, and returns their folder.
func (s *site) save() string {
	folder := s.TempDir()
	for name, text := range s.files {
		file, err := os.Create(filepath.Join(folder, name))
		s.must(err)
		var w io.WriteCloser = file
		if strings.HasSuffix(name, ".gz") {
			w = gzip.NewWriter(file)
		}
		_, err = w.Write(text)
		s.must(errors.Join(err, w.Close()))
		_ = file.Close() // It is closed already, unless it is compressed.
	}
	return folder
}

func (s *site) judge(phase int) *Report {
	s.Helper()
	r, err := Judge(s.Context(), s.plan, s.plan.Experiments[0], Options{Journal: journal.Files{s.save()}, Phase: phase})
	s.must(err)
	_, err = json.Marshal(r)
	s.must(err)
	return r
}

func (r *Report) users() (n int) {
	for _, arm := range r.Arms {
		n += arm.Users
	}
	return n
}

// expectWatches checks the number of users, and their total for the goal watches.
func (s *site) expectWatches(r *Report, users int, want float64) {
	s.Helper()
	total := 0.0
	for _, arm := range r.Arms {
		if arm.Users > 0 {
			total += float64(arm.Goals["watches"].Mean) * float64(arm.Users)
		}
	}
	if r.users() != users || !(math.Abs(total-want) < 1e-6) {
		s.Errorf("%d users have %v watches, want %d and %v", r.users(), total, users, want)
	}
}

func (s *site) expectText(got, want string) {
	s.Helper()
	if !strings.Contains(got, want) {
		s.Errorf("got %q, want it to have %q", got, want)
	}
}

// expectPhases checks each phase's share of the arm new, which phase was judged, and that it has a verdict.
func (s *site) expectPhases(r *Report, judged int, want ...float64) {
	s.Helper()
	var got []float64
	for _, p := range r.Phases {
		got = append(got, p.Shares["new"])
	}
	if !slices.Equal(got, want) || r.Phase != judged || r.Withheld != "" {
		s.Errorf("phase %d of %v has %s, want phase %d of %v", r.Phase, got, cmp.Or(r.Withheld, "a verdict"), judged, want)
	}
}
