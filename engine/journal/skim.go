package journal

import "bytes"

// kindOffset is where a line that a Journal has written says whether it is a page.
const kindOffset = len(lineStart + blankTime + `","time":"` + blankTime + `",`)

// appendSkimmed appends a line without a page's items and features. It changes only a whole line that is laid out as appendLine
// does it. The texts that it looks for have quotes that are not escaped, so they cannot be inside a string.
func appendSkimmed(b, line []byte) []byte {
	isPage := len(line) > kindOffset && bytes.HasPrefix(line[kindOffset:], []byte(`"scene":`))
	start := bytes.Index(line, []byte(`},"items":[`))
	if !isPage || start < 0 || !bytes.HasSuffix(line, []byte("}\n")) {
		return append(b, line...)
	}
	_, rest, found := bytes.Cut(line[start:], []byte(`],"page_id":`))
	if !found {
		return append(b, line...)
	}
	b = append(b, line[:start]...)
	b = append(b, `},"page_id":`...)
	if !bytes.HasSuffix(rest, []byte("]}}}}\n")) { // The features come last, and nothing else ends like this.
		return append(b, rest...)
	}
	// An experiment may be named features too, but it comes before the seed.
	seed := max(bytes.Index(rest, []byte(`,"seed":"`)), 0)
	features := bytes.Index(rest[seed:], []byte(`,"features":{`))
	if features < 0 {
		return append(b, rest...)
	}
	return append(append(b, rest[:seed+features]...), "}\n"...)
}

// skimmer is appendSkimmed for lines that have no line feed. It reuses its memory, so each result is valid until the next.
type skimmer struct{ whole, skimmed []byte }

func (s *skimmer) skim(line []byte) []byte {
	s.whole = append(append(s.whole[:0], line...), '\n')
	s.skimmed = appendSkimmed(s.skimmed[:0], s.whole)
	return s.skimmed[:len(s.skimmed)-1]
}
