package data

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// Patch changes the fields of a record that a body names, or adds and removes the entries of a list. No concurrent write
// is lost, and repeating a patch changes nothing more.
func (s *Source) Patch(ctx context.Context, key string, body []byte) error {
	keyPart, err := s.writtenKeyPart(key)
	if err != nil {
		return err
	}
	switch {
	case s.bare.Type == value.RecordType:
		return s.patchRecord(ctx, keyPart, body)
	case s.bare.HasCounters():
		return faultf(ErrInvalid, "%s is a counter, whose ids are added and removed by events: send an event, or PUT all the counts", s.source.Name)
	case s.bare.Type == value.ListType:
		return s.patchList(ctx, keyPart, body)
	}
	return faultf(ErrInvalid, "%s is a %s, and PATCH changes only a record or a list: use PUT", s.source.Name, s.bare.Type)
}

func (s *Source) patchRecord(ctx context.Context, keyPart string, body []byte) error {
	cell, omitted, err := parseValue(s.bare, body)
	if err == nil {
		err = checkRequired(s.bare, cell, omitted)
	}
	if err != nil {
		return fault.New(ErrInvalid, err)
	}
	err = s.writer.PatchRecord(ctx, keyPart, cell, omitted)
	if errors.Is(err, tier.ErrAbsent) {
		return faultf(ErrNotFound, "%s has no record under the key %.100q: PUT the whole record", s.source.Name, s.source.Key.Key(keyPart))
	}
	return classify(err)
}

// errNoChange ends a patch that only removes entries from a list that does not exist.
var errNoChange = errors.New("there is nothing to change")

func (s *Source) patchList(ctx context.Context, keyPart string, body []byte) error {
	patch, err := parseListPatch(body)
	if err != nil {
		return fault.New(ErrInvalid, err)
	}
	err = s.writer.EditList(ctx, keyPart, func(old *value.List) (*value.List, error) {
		switch {
		case old != nil:
			return patch.apply(old)
		case s.mustExist(keyPart):
			return nil, faultf(ErrConflict, "the block list %s does not exist, and a patch would make a list that lacks what it blocked: "+
				"PUT or load the whole list", s.source.Name)
		case patch.add.Len() == 0:
			return nil, errNoChange
		}
		return patch.apply(value.Empty)
	})
	if refused, ok := errors.AsType[fault.Error](err); ok {
		return refused // without the name of the store, which is not at fault
	}
	if errors.Is(err, errNoChange) {
		return nil
	}
	return classify(err)
}

// mustExist reports whether some scene, through any source, takes the absence of a key for the loss of a block list.
func (s *Source) mustExist(keyPart string) bool {
	readsKey := func(other *plan.Tier) bool {
		return slices.ContainsFunc(s.source.Storage, func(own *plan.Tier) bool {
			return own.Overlaps(other) && other.Key.CanProduce(own.Key.Key(keyPart))
		})
	}
	for _, scene := range s.plan.Scenes {
		for i, use := range scene.SourceUses {
			if use.MustExist && slices.ContainsFunc(s.plan.Sources[i].Storage, readsKey) {
				return true
			}
		}
	}
	return false
}

// listPatch is a change to the entries of a list.
type listPatch struct {
	add, remove *value.List
	scored      bool // the entries of add were given scores
}

var plainList = value.NewSchema(value.ListType, nil)

func parseListPatch(body []byte) (p listPatch, _ error) {
	checked, err := checkedJSON(body)
	if err != nil {
		return p, err
	}
	members, err := parseObject(checked, "member", []string{"add", "remove"})
	if err != nil {
		return p, err
	}
	p.add, err = parseEntries("add", members["add"])
	if err != nil {
		return p, err
	}
	p.remove, err = parseEntries("remove", members["remove"])
	if err != nil {
		return p, err
	}
	for _, e := range p.add.Entries() {
		if p.remove.Find(e.ID, e.Hash) >= 0 {
			return p, fmt.Errorf("%.100q is in both add and remove", e.ID)
		}
	}
	p.scored = hasScores(members["add"])
	return p, nil
}

// parseEntries reads a member of a list's patch. A member that is missing or null has no entries.
func parseEntries(name string, member json.RawMessage) (*value.List, error) {
	if member == nil || string(member) == "null" {
		return value.Empty, nil
	}
	cell, _, err := parseValue(plainList, member)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return cell.List(), nil
}

// apply returns the patched list. An entry with a score goes before the first entry that has a lower score. An id with
// no score stays where it is, or else goes last.
func (p listPatch) apply(old *value.List) (*value.List, error) {
	patched := value.Heap.NewList(old.Len() + p.add.Len())
	var waiting []value.Entry
	if p.scored {
		waiting = value.Heap.BestFirst(p.add).Entries()
	}
	for _, e := range old.Entries() {
		if p.remove.Find(e.ID, e.Hash) >= 0 || p.scored && p.add.Find(e.ID, e.Hash) >= 0 {
			continue
		}
		for len(waiting) > 0 && waiting[0].Score > e.Score {
			patched.Add(waiting[0])
			waiting = waiting[1:]
		}
		patched.Add(e)
	}
	for _, e := range waiting {
		patched.Add(e)
	}
	if !p.scored {
		appendUnscored(patched, p.add)
	}
	if patched.Len() > limit.ListEntries {
		return nil, faultf(ErrInvalid, "the list would have more than the limit of %d entries", limit.ListEntries)
	}
	return patched, nil
}

// appendUnscored adds the ids that a list lacks. Each scores 1/n at rank n, as in a list that was loaded without scores,
// but no more than the entry before it.
func appendUnscored(to, ids *value.List) {
	for _, e := range ids.Entries() {
		e.Score = 1 / float64(to.Len()+1)
		if to.Len() > 0 {
			e.Score = min(e.Score, to.Entries()[to.Len()-1].Score)
		}
		to.Add(e)
	}
}
