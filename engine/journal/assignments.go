package journal

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/recod/recod/rules/plan"
)

// Assignment says who a line's user is in one experiment.
type Assignment struct {
	Experiment string
	User       plan.UserHash
	// Split is how a page's node divided the users. It is nil for an event. Lines share it, so it must not be changed.
	Split *plan.Split
}

// userStart is how every assignment begins.
const userStart = `{"user":"`

func appendUser(b []byte, user plan.UserHash) []byte {
	var bytes [8]byte
	binary.BigEndian.PutUint64(bytes[:], uint64(user))
	return hex.AppendEncode(b, bytes[:])
}

func appendAssignments(b []byte, assignments []Assignment) []byte {
	b = append(b, '{')
	for _, a := range assignments {
		b = append(appendName(b, a.Experiment), userStart...)
		b = append(appendUser(b, a.User), '"')
		if a.Split != nil {
			b = appendText(appendName(b, "by"), a.Split.By)
			b = appendTexts(appendName(b, "arms"), a.Split.Arms)
			b = appendArray(appendName(b, "shares"), a.Split.Shares, appendFloat)
		}
		b = append(b, '}')
	}
	return append(b, '}')
}

func (p *parser) assignments() (all []Assignment) {
	for name := range p.members {
		if !p.json.Null() {
			all = append(all, p.assignment(name))
		}
	}
	return all
}

func (p *parser) assignment(experiment string) Assignment {
	a := Assignment{Experiment: experiment}
	split := &p.split
	*split = plan.Split{Arms: split.Arms[:0], Shares: split.Shares[:0]}
	for name := range p.members {
		switch name {
		case "user":
			user, err := strconv.ParseUint(p.text(), 16, 64)
			p.check(err)
			a.User = plan.UserHash(user)
		case "by":
			split.By = p.text()
		case "arms":
			for range p.elements {
				split.Arms = append(split.Arms, p.text())
			}
		case "shares":
			for range p.elements {
				share, err := p.json.Float()
				p.check(err)
				split.Shares = append(split.Shares, share)
			}
		}
	}
	isOutOfRange := func(share float64) bool { return share <= 0 || share > 1 }
	if len(split.Arms) != len(split.Shares) || slices.ContainsFunc(split.Shares, isOutOfRange) {
		p.check(errors.New("an assignment needs a share, above 0 and at most 1, for each of its arms"))
	}
	if len(split.Arms) > 0 {
		a.Split = p.sharedSplit(split)
	}
	return a
}

// sharedSplit returns a copy of a split that refers to no line's memory. A file has few splits, so lines share the copies.
func (p *parser) sharedSplit(split *plan.Split) *plan.Split {
	const maxShared = 64
	if at := slices.IndexFunc(p.splits, split.Equal); at >= 0 {
		return p.splits[at]
	}
	shared := &plan.Split{By: strings.Clone(split.By), Shares: slices.Clone(split.Shares)}
	for _, arm := range split.Arms {
		shared.Arms = append(shared.Arms, strings.Clone(arm))
	}
	if len(p.splits) < maxShared {
		p.splits = append(p.splits, shared)
	}
	return shared
}
