package events

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/internal/memory"
	"github.com/recod/recod/internal/requestid"
	"github.com/recod/recod/rules/plan"
)

// An error that is the event's own fault wraps one of these. Nothing has been changed.
var (
	// ErrUnknown means that the rules have no event of that name.
	ErrUnknown = errors.New("unknown event")
	// ErrInvalid means that something that the event carries, or lacks, is wrong.
	ErrInvalid = errors.New("invalid event")
	// ErrNoKey is the kind of ErrInvalid for an event whose params fill no action's key, as for an anonymous visitor.
	ErrNoKey = fmt.Errorf("%w: no key", ErrInvalid)
)

// maxLead is how far ahead of this node's clock an event's time may be. Such an event is taken to happen now.
const maxLead = 5 * time.Minute

// prepared is a valid event, with its times filled in and its actions evaluated.
type prepared struct {
	Event
	planned     *plan.Event
	changes     []request.Change
	isLate      bool
	assignments []request.Assignment
}

// prepare checks an event and evaluates its actions. It changes nothing. in has the seed, and any assumptions.
// If identify is true, prepare also finds the event's user in each experiment.
func (r *Recorder) prepare(ctx context.Context, event Event, in runner.Input, identify bool) (*prepared, error) {
	planned, err := r.runner.Plan.Event(event.Name)
	if err != nil {
		return nil, fault.New(ErrUnknown, err)
	}
	p := &prepared{Event: event, planned: planned}
	// The request is released before the event waits for storage, so that the wait takes no memory from pages.
	err = r.evaluate(ctx, p, in, identify)
	isEventsFault := !request.IsFailure(err) && !memory.IsRefusal(err) && ctx.Err() == nil
	if err != nil && isEventsFault {
		return nil, fault.New(ErrInvalid, err)
	}
	return p, err
}

func (r *Recorder) evaluate(ctx context.Context, p *prepared, in runner.Input, identify bool) error {
	if p.Now.IsZero() {
		p.Now = time.Now()
	}
	in.Params = p.Params
	in.Now = p.Now
	in.IgnoreTimeouts = true
	req, err := r.runner.Begin(in)
	if err != nil {
		return err
	}
	defer req.Release()
	for _, check := range [...]func() error{p.checkItems, p.checkTime, p.checkIDs} {
		if err := check(); err != nil {
			return err
		}
	}
	items := p.Items
	if items == nil { // No action needs an item, and each is applied once.
		items = []string{""}
	}
	changes, err := req.Changes(ctx, p.planned, items)
	if err != nil {
		return err
	}
	p.changes = changes.All
	if len(changes.All) == 0 && len(changes.Unfilled) > 0 && r.runner.Plan.Journal == nil {
		s := changes.Unfilled[0].Source
		return fault.New(ErrNoKey, fmt.Errorf("cannot change %s: the params give no value to a placeholder in its key %q", s.Name, s.Key.Text))
	}
	if identify {
		p.assignments = req.Identify()
	}
	return r.checkChanges(p.changes)
}

// checkItems trims the items, as ids are trimmed when a watch log is read, and checks them.
func (p *prepared) checkItems() error {
	if p.Items == nil && p.planned.NeedsItem() {
		return errors.New("item is required")
	}
	if len(p.Items) > limit.EventItems {
		return fmt.Errorf("the event has %d items; the limit is %d", len(p.Items), limit.EventItems)
	}
	p.Items = slices.Clone(p.Items)
	for i, item := range p.Items {
		p.Items[i] = strings.TrimSpace(item)
		if p.Items[i] == "" {
			return errors.New("item is required, and cannot be blank")
		}
		if err := checkID("item", p.Items[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *prepared) checkTime() error {
	switch {
	case p.Time.After(p.Now.Add(maxLead)):
		return fmt.Errorf("time is %s, which is more than %.0f minutes in the future", p.Time.UTC().Format(time.RFC3339), maxLead.Minutes())
	case p.Time.IsZero() || p.Time.After(p.Now):
		p.Time = p.Now
	case p.Time.Before(p.Now) && p.Time.UnixMilli() <= 0:
		return fmt.Errorf("time is %s, and must be after the start of 1970", p.Time.UTC().Format(time.RFC3339))
	default:
		p.isLate = p.Time.Before(p.Now)
	}
	return nil
}

func (p *prepared) checkIDs() error {
	return errors.Join(checkID("event_id", p.ID), checkID("page_id", p.PageID), requestid.Check(p.RequestID))
}

func checkID(name, id string) error {
	if len(id) > limit.IDBytes || !utf8.ValidString(id) || strings.ContainsFunc(id, unicode.IsControl) {
		return fmt.Errorf("%s must be UTF-8 text of at most %d bytes, with no control characters", name, limit.IDBytes)
	}
	return nil
}

// checkChanges returns an error if a list cannot hold one of the ids that it is to get.
func (r *Recorder) checkChanges(changes []request.Change) error {
	for _, change := range changes {
		for i := 0; i < len(change.Names) && change.Field == nil; i++ {
			id := change.Names[i]
			if change.IDs != nil {
				if err := checkID(change.IDs.Text, id); err != nil {
					return err
				}
			}
			if !change.Inserts() {
				continue
			}
			if err := r.editors[change.Source].Check(id); err != nil {
				return fmt.Errorf("%s cannot hold the item: %w", change.Source.Name, err)
			}
		}
	}
	return nil
}

// Unrecorded returns the names of what an event carries that neither an action nor the journal records.
func Unrecorded(p *plan.Plan, planned *plan.Event, event Event) (names []string) {
	if p.Journal != nil {
		return nil
	}
	for _, param := range p.Params {
		if given := event.Params[param.Name]; given != nil && given != "" && !slices.Contains(planned.Params, param) {
			names = append(names, param.Name)
		}
	}
	if len(event.Items) > 0 && !planned.NeedsItem() {
		names = append(names, "item")
	}
	if event.PageID != "" {
		names = append(names, "page_id")
	}
	return names
}
