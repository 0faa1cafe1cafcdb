package spec

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The YAML library notices an unclosed quote or bracket only when something later makes no sense, and that error may not mention it.
// But if the text simply ends, the error's context is what was open. So the search parses the text up to a few earlier places, and
// needs no scanner of its own.

// These bound the parses of one search.
const (
	mostProbes, fewestProbes = 40, 4
	probedBytes              = 8 << 20
)

// linesBack is how far above an error the search looks for the end of a quote that has swallowed some lines.
const linesBack = 10

// The contexts of the library's errors.
const (
	inQuote     = "while scanning a quoted scalar"
	inBrackets  = "while parsing a flow sequence"
	inBraces    = "while parsing a flow mapping"
	inSimpleKey = "while scanning a simple key"
)

// unclosedSearch looks for the quote, bracket or brace that caused a syntax error.
type unclosedSearch struct {
	*file
	failure    *yaml.LoadError
	noticed    position // the start of what made no sense
	probesLeft int
}

// findUnclosed returns the position of the quote, bracket or brace whose missing end caused an error, if that was the cause.
func (f *file) findUnclosed(failure *yaml.LoadError) (opening position, found bool) {
	size := 1
	for _, line := range f.lines {
		size += len(line) + 1
	}
	s := unclosedSearch{file: f, probesLeft: min(max(probedBytes/size, fewestProbes), mostProbes)}
	s.setFirstFailure(failure)
	opening, found = s.findQuote()
	if !found {
		return s.findBracket()
	}
	// A quote that runs on turns the next line's closing quotes into opening ones. The first such quote is the cause.
	for {
		earlier, ok := s.runawayQuoteInto(opening.line)
		if !ok {
			return opening, true
		}
		opening = earlier
	}
}

// setFirstFailure sets the error that the search starts from. Inside brackets, the library's scanner runs far ahead of its parser, so
// a scanner's error can hide an earlier one.
func (s *unclosedSearch) setFirstFailure(failure *yaml.LoadError) {
	s.failure = failure
	s.noticed = positionOf(failure.Mark)
	if failure.ContextMsg == inSimpleKey {
		s.noticed = positionOf(failure.ContextMark)
	}
	if failure.Stage != yaml.ScannerStage {
		return
	}
	end := s.noticed
	if failure.ContextMsg == inQuote {
		end = positionOf(failure.ContextMark)
	}
	earlier := s.parseUpTo(end)
	if earlier != nil && (earlier.Mark.Line < end.line || earlier.Mark.Line == end.line && earlier.Mark.Column < end.column) {
		s.setFirstFailure(earlier)
	}
}

func (s *unclosedSearch) findQuote() (position, bool) {
	if s.failure.ContextMsg == inQuote {
		opening := positionOf(s.failure.ContextMark)
		isBadEscape := !strings.HasPrefix(s.failure.Message, "found unexpected")
		return opening, !isBadEscape || s.leavesEntry(opening, s.noticed.line)
	}
	// A quote that has text straight after it was meant to open that text.
	if before := (position{s.noticed.line, s.noticed.column - 1}); before.column > 0 && isQuote(s.runeAt(before)) && s.isText(s.noticed) {
		if opening, ok := s.openAt(before); ok && isQuote(s.runeAt(opening)) {
			return opening, true
		}
	}
	for line := s.noticed.line; line > max(s.noticed.line-linesBack, 1); line-- {
		if opening, ok := s.runawayQuoteInto(line); ok {
			return opening, true
		}
	}
	return position{}, false
}

// runawayQuoteInto returns the quote that is open at the start of a line, if it has run out of its entry by that line.
func (s *unclosedSearch) runawayQuoteInto(line int) (position, bool) {
	if !strings.ContainsAny(s.line(line), `'"`) { // The search is only for quotes that end on the line.
		return position{}, false
	}
	opening, ok := s.openAt(position{line, 1})
	return opening, ok && isQuote(s.runeAt(opening)) && s.leavesEntry(opening, line)
}

func (s *unclosedSearch) findBracket() (position, bool) {
	opening, ok := positionOf(s.failure.ContextMark), true
	if s.failure.ContextMsg != inBrackets && s.failure.ContextMsg != inBraces {
		opening, ok = s.openAt(s.noticed)
	}
	if !ok || isQuote(s.runeAt(opening)) {
		return position{}, false
	}
	met := s.runeAt(s.noticed)
	pair := string([]rune{s.runeAt(opening), met})
	endsDocument := met == 0 || s.noticed.column == 1 && strings.HasPrefix(s.line(s.noticed.line), "---")
	if endsDocument || pair == "[}" || pair == "{]" {
		return opening, true
	}
	for ok && !s.leavesEntry(opening, s.noticed.line) {
		opening, ok = s.openAt(opening)
	}
	return opening, ok
}

// openAt returns the innermost quote, bracket or brace that is open just before a position.
func (s *unclosedSearch) openAt(end position) (position, bool) {
	failure := s.parseUpTo(end)
	if failure == nil || failure.Mark.Line <= end.line {
		return position{}, false
	}
	context := failure.ContextMsg
	return positionOf(failure.ContextMark), context == inQuote || context == inBrackets || context == inBraces
}

// parseUpTo returns the error in the text before a position. It returns nil if there is none, or the search has no parses left.
func (s *unclosedSearch) parseUpTo(end position) *yaml.LoadError {
	if s.probesLeft == 0 || end.line > len(s.lines) {
		return nil
	}
	s.probesLeft--
	last := strings.TrimSuffix(s.line(end.line), string(s.from(end)))
	// The added word fills any place where a value is due. The library would otherwise complain of that, and not name the bracket.
	text := strings.Join(append(s.lines[:end.line-1:end.line-1], last, " x"), "\n")
	var err error
	for decoder := yaml.NewDecoder(strings.NewReader(text)); err == nil; {
		err = decoder.Decode(new(yaml.Node))
	}
	failure, _ := errors.AsType[*yaml.LoadError](err)
	return failure
}

// leavesEntry reports whether any line after an opening, up to the line last, is indented too little to continue the entry that
// has the opening.
func (s *unclosedSearch) leavesEntry(opening position, last int) bool {
	line := s.line(opening.line)
	indent := len(line) - len(strings.TrimLeft(line, " -")) // of the entry's key
	if opening.column == indent+1 {                         // It has no key, so the next lines can start right below it.
		indent--
	}
	for n := opening.line + 1; n <= min(last, len(s.lines)); n++ {
		text := strings.TrimLeft(s.line(n), " ")
		// Between brackets, comments and the closing bracket can be anywhere.
		isExempt := text == "" || !isQuote(s.runeAt(opening)) && strings.ContainsAny(text[:1], "#]}\t")
		if !isExempt && len(s.line(n))-len(text) <= indent {
			return true
		}
	}
	return false
}

// isText reports whether a position has anything but a space, or a sign that can follow a closing quote.
func (f *file) isText(at position) bool { return !strings.ContainsRune("\x00 \t,:]}", f.runeAt(at)) }

// runeAt returns the rune at a position, or 0 if that is past the end of its line.
func (f *file) runeAt(at position) rune {
	if rest := f.from(at); len(rest) > 0 {
		return rest[0]
	}
	return 0
}

func isQuote(r rune) bool { return r == '\'' || r == '"' }
