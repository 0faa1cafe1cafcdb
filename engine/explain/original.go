package explain

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/recod/recod/internal/linediff"
	"github.com/recod/recod/rules/spec"
)

const byteOrderMark = "\ufeff"

// original is a rule file that a draft's edits are put into. Its hidden lines stay as they are, and the other lines move around them.
type original struct {
	lines   []string // as they are on disk, with their line ends and any byte order mark
	shown   []string // as the editor has them
	blocks  []block
	lineEnd string // for new lines
}

// block is a run of hidden lines, or one line that has a hidden comment.
type block struct {
	from, to   int // the indexes of its first line and of the line after its last
	isComment  bool
	hasSection bool // it is not only comments
}

func newOriginal(data []byte) (*original, error) {
	o := &original{lines: slices.Collect(strings.Lines(string(data))), lineEnd: "\n"}
	shown := redacted(data)
	switch {
	case shown == nil:
		return nil, errors.New("it cannot be shown, so it must be edited on disk")
	case !utf8.Valid(data) || len(shown) != strings.Count(string(data), "\n")+1:
		return nil, errors.New("patch needs UTF-8 text whose lines end in LF or CRLF")
	}
	o.shown = shown[:len(o.lines)]
	if 2*strings.Count(string(data), "\r\n") > strings.Count(string(data), "\n") {
		o.lineEnd = "\r\n"
	}
	for i, line := range o.shown {
		switch {
		case withoutMarker(line) == line:
		case !isMarker(line):
			o.blocks = append(o.blocks, block{from: i, to: i + 1, isComment: true})
		default:
			if i == 0 || !isMarker(o.shown[i-1]) {
				o.blocks = append(o.blocks, block{from: i})
			}
			b := &o.blocks[len(o.blocks)-1]
			b.to = i + 1
			b.hasSection = b.hasSection || isContent(strings.TrimPrefix(o.lines[i], byteOrderMark))
		}
	}
	return o, nil
}

// edit returns the parts of the file between its blocks, each with the lines that a draft's text has there.
func (o *original) edit(text string) ([]linediff.Part, error) {
	lines, endsInNewline := editorLines(text)
	places, err := o.placeBlocks(lines)
	if err != nil {
		return nil, err
	}
	var parts []linediff.Part
	var result []string
	var hidden []int // the indexes in result of the blocks' lines
	oldAt, draftAt := 0, 0
	// The last part ends at an empty block.
	for i, b := range append(slices.Clip(o.blocks), block{from: len(o.lines), to: len(o.lines)}) {
		isLast := i == len(o.blocks)
		place := len(lines)
		if !isLast {
			place = places[i]
		}
		part := linediff.Part{Old: o.lines[oldAt:b.from], OldAt: oldAt, NewAt: len(result)}
		part.New = o.asOnDisk(oldAt, b.from, lines[draftAt:place], isLast && !endsInNewline)
		parts = append(parts, part)
		result = append(result, part.New...)
		for _, line := range o.lines[b.from:b.to] {
			hidden = append(hidden, len(result))
			result = append(result, line)
		}
		oldAt = b.to
		draftAt = place
		if b.isComment {
			draftAt++
		}
	}
	if o.blocks == nil {
		return parts, nil
	}
	return parts, o.check(strings.Join(result, ""), hidden, text)
}

// placeBlocks returns, for each block, the index of the draft's line that the block goes above. A line that has a hidden comment
// replaces that line instead.
func (o *original) placeBlocks(draft []string) (places []int, _ error) {
	changes := lcs.DiffLines(o.shown, draft)
	earliest := 0
	for _, b := range o.blocks {
		place := max(follow(changes, b.from), earliest)
		if b.isComment {
			place = findLine(draft, withoutMarker(o.shown[b.from]), place, earliest)
			if place < 0 {
				return nil, fmt.Errorf("line %d has a hidden comment, so a patch cannot change, move or delete it; edit that line on disk", b.from+1)
			}
		}
		if b.hasSection {
			place = nextSection(draft, place)
		}
		// A patch cannot put a line above a hidden byte order mark, or below a hidden line that has no line end.
		mustStart := b.from == 0 && strings.HasPrefix(o.lines[0], byteOrderMark)
		mustEnd := !strings.HasSuffix(o.lines[b.to-1], "\n")
		switch {
		case b.isComment:
		case mustEnd:
			place = len(draft)
		case mustStart:
			place = 0
		}
		earliest = place
		if b.isComment {
			earliest++
		}
		if mustStart && hasText(draft[:place]) {
			return nil, errors.New("a patch cannot add lines above line 1, which is hidden and has a byte order mark")
		}
		if mustEnd && hasText(draft[earliest:]) {
			return nil, errors.New("a patch cannot add lines below the last line, which has a hidden comment and no line end")
		}
		places = append(places, place)
	}
	return places, nil
}

// follow returns the index that a line has after some changes. A line that is gone keeps its place among the lines that replaced it.
func follow(changes []lcs.Diff, line int) int {
	before, _ := slices.BinarySearchFunc(changes, line+1, func(c lcs.Diff, start int) int { return c.Start - start })
	if before == 0 {
		return line
	}
	last := changes[before-1]
	if line < last.End {
		return min(last.ReplStart+line-last.Start, last.ReplEnd)
	}
	return last.ReplEnd + line - last.End
}

// findLine returns the index of a line in a draft, with or without a marker, or -1. It tries likely first, and then searches from earliest.
func findLine(draft []string, line string, likely, earliest int) int {
	matches := func(candidate string) bool { return withoutMarker(candidate) == line }
	if likely < len(draft) && matches(draft[likely]) {
		return likely
	}
	if at := slices.IndexFunc(draft[earliest:], matches); at >= 0 {
		return earliest + at
	}
	return -1
}

// nextSection returns the first place, from the given one, at which a hidden section takes no line from the section above it.
func nextSection(draft []string, place int) int {
	for at := place; at < len(draft); at++ {
		line := draft[at]
		switch {
		case !isContent(line):
		case strings.HasPrefix(line, "---") || !strings.ContainsAny(line[:1], " \t-]},"):
			return place
		default:
			place = at + 1
		}
	}
	return place
}

// hasText reports whether any of a draft's lines is more than a marker.
func hasText(draft []string) bool {
	return slices.ContainsFunc(draft, func(line string) bool { return !isMarker(line) })
}

// asOnDisk returns the draft's lines that replace the file's lines from one index up to another, without markers, and with line
// ends. A line that is unchanged keeps its own line end.
func (o *original) asOnDisk(from, to int, draft []string, lacksLastEnd bool) []string {
	var lines []string
	for _, line := range draft {
		if !isMarker(line) {
			lines = append(lines, withoutMarker(line))
		}
	}
	ends := slices.Repeat([]string{o.lineEnd}, len(lines))
	changes := lcs.DiffLines(o.shown[from:to], lines)
	for i, old := range o.lines[from:to] {
		at := follow(changes, i)
		if at < len(lines) && lines[at] == o.shown[from+i] && strings.HasSuffix(old, "\n") {
			ends[at] = old[len(strings.TrimRight(old, "\r\n")):]
		}
	}
	for i := range lines {
		if i < len(lines)-1 || !lacksLastEnd {
			lines[i] += ends[i]
		}
	}
	if from == 0 && to > 0 && len(lines) > 0 && strings.HasPrefix(o.lines[0], byteOrderMark) {
		lines[0] = byteOrderMark + lines[0]
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}

// check returns an error unless the patched file has the draft's rules and the original's operator sections, and still hides the
// lines at the given indexes.
func (o *original) check(patched string, hidden []int, draft string) error {
	_, drafted, ok := spec.TopLevel([]byte(draft))
	if !ok {
		return errors.New("it has hidden lines, and the draft is not a valid YAML map; fix its errors first")
	}
	if at := slices.IndexFunc(drafted, isOperatorSection); at >= 0 {
		return fmt.Errorf("a draft cannot declare %s; edit that section on disk", drafted[at].Name)
	}
	_, before, _ := spec.TopLevel([]byte(strings.Join(o.lines, "")))
	_, after, ok := spec.TopLevel([]byte(patched))
	operators, others := splitSections(after)
	oldOperators, _ := splitSections(before)
	if !ok || !slices.EqualFunc(operators, oldOperators, spec.Key.SameAs) || !slices.EqualFunc(others, drafted, spec.Key.SameAs) {
		return errors.New("with its hidden lines put back, it would not mean what the draft does; edit it on disk")
	}
	shown := redacted([]byte(patched))
	isShown := func(at int) bool { return withoutMarker(shown[at]) == shown[at] }
	if len(shown) != strings.Count(patched, "\n")+1 || slices.ContainsFunc(hidden, isShown) {
		return errors.New("the console would then show a line that is hidden now; edit it on disk")
	}
	return nil
}

// splitSections separates the operator sections from the others.
func splitSections(keys []spec.Key) (operators, others []spec.Key) {
	for _, key := range keys {
		if isOperatorSection(key) {
			operators = append(operators, key)
		} else {
			others = append(others, key)
		}
	}
	return operators, others
}
