package cli

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/recod/recod/engine/journal"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/importer"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/build"
	"github.com/recod/recod/train/eventlog"
	"github.com/recod/recod/train/examples"
	"github.com/recod/recod/value"
)

// registerJournal adds the flag that takeLog reads.
func (f *logFlags) registerJournal(flags *pflag.FlagSet) {
	flags.BoolVar(&f.journal, "journal", false, "read the journal in --data or in the rules' topic, or the journals in the folders given, in place of LOG")
}

// takeLog takes the log from the leading arguments of a command, and returns the other arguments. If the log is made of
// journals, path is empty, and takeLog sets f.journal and f.journalPaths.
func (a *app) takeLog(f *logFlags, args []string) (path string, rest []string, err error) {
	switch {
	case f.journal:
	case len(args) == 0:
		return "", nil, usagef("name a log, or give --journal")
	case !journal.IsAt(args[0]):
		return args[0], args[1:], nil
	}
	f.journal = true
	for ; len(args) > 0 && namesJournal(args[0]); args = args[1:] {
		f.journalPaths = append(f.journalPaths, args[0])
	}
	if r := f.read; r.User+r.Item+r.Time+r.Event != "" || r.NoTime {
		return "", nil, usagef("--user, --item, --time, --no-time and --event describe a file's columns, and cannot go with a journal")
	}
	return "", args, nil
}

// namesJournal reports whether an argument is the path of a journal. No name in the rules has a separator in it.
func namesJournal(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return journal.IsAt(arg) || journal.IsAt(journal.Folder(arg)) || strings.ContainsAny(name, `/.\`)
}

// journalAt returns the journals at some paths. With no paths, it returns the rules' topic, or else the journal in --data.
func (a *app) journalAt(p *plan.Plan, paths []string) (journal.Source, error) {
	if paths != nil {
		return journal.Files(paths), nil
	}
	if _, err := os.Stat(journal.Folder(a.dataDir)); errors.Is(err, os.ErrNotExist) && !p.Journal.IsTopic() {
		return nil, fmt.Errorf("%s has no journal: give the rules a journal section and serve them, or check --data", a.dataDir)
	}
	return journal.SourceOf(p.Journal, a.dataDir, func(warning string) { a.notef("warning: %s", warning) }), nil
}

// checkJournal tries the journal's topic, if it has one.
func (a *app) checkJournal(ctx context.Context, p *plan.Plan) error {
	if !p.Journal.IsTopic() {
		return nil
	}
	note, err := journal.CheckTopic(ctx, p.Journal)
	if note != "" {
		a.notef("note: %s", note)
	}
	return err
}

// readJournals reads the events of f's journals. If f.read.Pages is set, each page is also an event named [eventlog.Page].
func (a *app) readJournals(ctx context.Context, p *plan.Plan, f logFlags, bar *progress) (log *eventlog.Log, err error) {
	source, err := a.journalAt(p, f.journalPaths)
	if err != nil {
		return nil, err
	}
	f.read.Until = f.until.Time
	f.read.Now = time.Now()
	reader := &journalReader{identity: eventlog.IdentityIn(p), pages: f.read.Pages, served: f.served, thinning: f.thinning, bar: bar}
	var summary importer.Summary
	err = a.withStores(p, func(p *plan.Plan, lease *tier.Lease) error {
		if reader.identity.Key != nil {
			reader.runner, err = runner.Connect(p, lease, runner.WithoutSharedCaches)
			if err != nil {
				return err
			}
			defer reader.runner.Wait()
		}
		log, summary, err = eventlog.Gather(reader.events(ctx, source), f.read, p.Params)
		return err
	})
	bar.clear()
	if err != nil {
		return nil, err
	}
	for _, note := range summary.Notes {
		a.notef("note: %s", note)
	}
	if reader.anonymous > 0 && len(build.Buildable(p)) > 0 {
		a.notef("note: only counters learn from the %s with no user", plural(reader.anonymous, "event"))
	}
	if log.Len() == 0 {
		return nil, fmt.Errorf("the journal in %s has no events to use", source)
	}
	return log, nil
}

// journalReader turns the lines of journals into the events of a log.
type journalReader struct {
	identity eventlog.Identity
	// runner evaluates the key of identity.Key. It is nil if a param is the user's id.
	runner   *runner.Runner
	pages    bool
	served   map[*plan.Model]*examples.Set
	thinning examples.Thinning
	bar      *progress

	anonymous int // events that had no user
}

func (r *journalReader) events(ctx context.Context, source journal.Source) iter.Seq2[eventlog.Event, error] {
	const linesPerReport = 4096
	return func(yield func(eventlog.Event, error) bool) {
		lines := 0
		for line, err := range source.Read(ctx) {
			if err != nil {
				yield(eventlog.Event{}, err)
				return
			}
			if lines%linesPerReport == 0 {
				r.bar.counting("reading", lines, -1)
			}
			lines++
			if line.IsPage() && (!r.pages || r.thinning != nil && !r.thinning.Keeps(line.Scene, line.PageID, len(line.Items))) {
				continue
			}
			r.addFeatures(line)
			e, err := r.eventOf(ctx, line)
			if e.User == "" && !line.IsPage() {
				r.anonymous++
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// addFeatures keeps the features that a page was served with, for each model that still computes them in the same way.
func (r *journalReader) addFeatures(line *journal.Line) {
	for m, set := range r.served {
		for _, sample := range line.Samples {
			if sample.Model != m.Name || sample.Signature != m.Signature || !set.Wants(line.PageID) {
				continue
			}
			if items := line.ItemsOf(m.Scene.Name); items != nil {
				page := examples.Page{ID: strings.Clone(line.PageID), Time: line.Time.UnixMilli()}
				page.Positions = value.Heap.Sequence(len(items))
				set.Add(page, items, sample)
			}
		}
	}
}

func (r *journalReader) eventOf(ctx context.Context, line *journal.Line) (e eventlog.Event, err error) {
	e = eventlog.Event{Name: line.Event, Items: line.Items, Time: line.Time.UnixMilli(), PageID: line.PageID, Params: line.Params}
	if line.IsPage() {
		e.Name = eventlog.Page
		e.Scene = line.Scene
	}
	if r.runner != nil {
		e.User, err = r.keyPart(ctx, line.Params)
		return e, err
	}
	for _, param := range r.identity.Params {
		// Read as text, a number is written as it is in a key.
		asText := plan.Param{Type: value.TextType}
		if v, ok, _ := asText.Parse(value.Heap, line.Params[param.Name]); ok {
			e.User = v.Text
			break
		}
	}
	return e, nil
}

// keyPart returns what some params fill the key of the users' lists with, or "" if they do not fill it.
func (r *journalReader) keyPart(ctx context.Context, params map[string]any) (string, error) {
	declared := map[string]any{} // The rules may have lost a param since the line was written.
	for _, param := range r.runner.Plan.Params {
		declared[param.Name] = params[param.Name]
	}
	req, err := r.runner.Begin(runner.Input{Params: declared, IgnoreTimeouts: true})
	if err != nil {
		return "", fmt.Errorf("a line of the journal does not suit the rules: %w", err)
	}
	defer req.Release()
	keyParts, err := req.KeyParts(ctx, r.identity.Key, "")
	if err != nil {
		return "", fmt.Errorf("finding a user from the key of %s: %w", r.identity.Key.Name, err)
	}
	return strings.Join(keyParts, ""), nil
}
