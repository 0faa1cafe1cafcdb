package spelling

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/recod/recod/internal/limit"
)

// Element is one value of a list. Its Text is empty for a null.
type Element struct {
	Text string
	// Quoted is true if the element was in quotes, and so is text and not a number.
	Quoted bool
}

var (
	errCutShort  = errors.New("is a list that was cut short when it was printed: export it whole, as JSON or Parquet")
	errMalformed = errors.New(`is in brackets, but is not a flat list: write a|b or ["a", "b"]`)
	errTooLong   = fmt.Errorf("has more than the limit of %d entries", limit.ListEntries)
)

// envelope describes what a program prints around the elements of a list.
type envelope struct {
	open  func(text string) (inside string, ok bool)
	words bool // the program prints text without quotes
}

var envelopes = []envelope{
	// JSON, Python, NumPy, DuckDB, Spark and SQL
	{openSquareBrackets, true},
	// PostgreSQL, and Python's sets
	{openByPattern(`(?s)^(?:\[-?\d+:-?\d+\]=)?\{(.*)\}$`), true},
	// Scala
	{openByPattern(`(?s)^(?:WrappedArray|ArraySeq|ArrayBuffer|List|Vector)\((.*)\)$`), true},
	// Python's tuples and empty sets, and R
	{openByPattern(`(?s)^(?:c|list|set|frozenset)?\((.*)\)$`), false},
	{openByPattern(`^(?:character|numeric|integer|logical)\(0()\)$`), false},
	// Python's other containers
	{openByPattern(`(?s)^(?:array|tensor|frozenset|set|Index|DenseVector)\([\[{](.*)[\]}](?:,\s+\w+=[^\]]*)?\)$`), false},
	// pandas' own arrays
	{openByPattern(`(?s)^<\w+Array>\s+\[(.*)\]\s+Length: [^|]*$`), false},
}

// openSquareBrackets opens the commonest envelope. A pattern would take longer over a vector than parsing its numbers.
func openSquareBrackets(text string) (inside string, ok bool) {
	inside, opens := strings.CutPrefix(strings.TrimPrefix(text, "ARRAY"), "[")
	inside, closes := strings.CutSuffix(inside, "]")
	return inside, opens && closes
}

// openByPattern returns a function that opens an envelope. The pattern's one group captures the elements.
func openByPattern(pattern string) func(text string) (inside string, ok bool) {
	compiled := regexp.MustCompile(pattern)
	return func(text string) (string, bool) {
		match := compiled.FindStringSubmatch(text)
		if match == nil {
			return "", false
		}
		return match[1], true
	}
}

var (
	// quotedStart matches the start of a list of quoted text, whether or not the list has an end.
	quotedStart = regexp.MustCompile(`^(?:\w*\()?[\[{(]\s*(?:np\.str_\()?[bu]?['"]`)
	// constructor matches what Python prints before a scalar, as in np.str_('a').
	constructor = regexp.MustCompile(`^(?:np\.\w+|Decimal|UUID)\(`)
	// keywords are the words that every program prints without quotes.
	keywords = strings.Fields("... … true false True False TRUE FALSE NULL null None NA <NA>")

	sqlNulls = []string{"NULL", "null"}
	// pythonNulls mean null, except in a list that has other unquoted words, where they are ordinary words too.
	pythonNulls = []string{"None", "nan", "NaN", "<NA>"}
)

// isLiteral reports whether text with no quotes is a number or a keyword, and so not a word.
func isLiteral(text string) bool {
	_, err := strconv.ParseFloat(text, 64) // also accepts nan and inf
	return err == nil || slices.Contains(keywords, text)
}

// PrintedList reads a list as a program prints it, such as ["a", "b"], {a,b} or c("a", "b"). For other text, such as
// a|b or (no genres listed), ok is false. An error means that text is a list, but cannot be read.
func PrintedList(text string) (elements []Element, ok bool, err error) {
	if !strings.ContainsAny(text, "[{(") {
		return nil, false, nil
	}
	elements, ok, err = unwrap(text)
	if !ok && quotedStart.MatchString(text) && !strings.Contains(text, "|") {
		ok = true
		err = errMalformed
	}
	if err != nil {
		return nil, true, fmt.Errorf("%.60q %w", text, err)
	}
	return elements, ok, nil
}

// unwrap reads text as a list in the first envelope that matches it.
func unwrap(text string) (elements []Element, ok bool, err error) {
	for _, e := range envelopes {
		inside, matches := e.open(text)
		if !matches {
			continue
		}
		// NumPy has only spaces between elements, and never leaves text without quotes.
		elements, err = scanElements(inside, ' ', false)
		if errors.Is(err, errMalformed) {
			elements, err = scanElements(inside, ',', e.words)
		}
		if errors.Is(err, errMalformed) && postgresArray.MatchString(text) {
			elements, err = postgresElements(inside)
		}
		if errors.Is(err, errMalformed) && (!e.words || closesEarly(inside)) {
			return nil, false, nil
		}
		// Parentheses alone make a tuple only with a comma, so (1995) is text.
		if text[0] == '(' && len(elements) > 0 && !strings.Contains(text, ",") {
			return nil, false, nil
		}
		clearNulls(elements, e.words)
		return elements, true, err
	}
	return nil, false, nil
}

// PostgreSQL's arrays need their own patterns, because it does not quote an element that has brackets or apostrophes.
var (
	postgresElement = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^\s{}",\\]+`)
	postgresArray   = regexp.MustCompile(fmt.Sprintf(`^\{(?:%[1]s)(?:,(?:%[1]s))*\}$`, postgresElement))
)

func postgresElements(inside string) ([]Element, error) {
	tokens := postgresElement.FindAllString(inside, limit.ListEntries+1)
	if len(tokens) > limit.ListEntries {
		return nil, errTooLong
	}
	elements := make([]Element, len(tokens))
	for i, token := range tokens {
		elements[i].Text = token
		if token[0] != '"' {
			continue
		}
		unquoted, _, ok := cutQuoted(token, false)
		if !ok {
			return nil, errMalformed
		}
		elements[i] = unquoted
	}
	return elements, nil
}

// closesEarly reports whether the opening bracket is closed before the end, as in [a]|[b]. inside is the text between
// the first bracket and the last.
func closesEarly(inside string) bool {
	at := strings.IndexAny(inside, `[]{}'"`)
	return at >= 0 && (inside[at] == ']' || inside[at] == '}')
}

// clearNulls empties the Text of each element that stands for null.
func clearNulls(elements []Element, mayHaveWords bool) {
	mayBePythonNull := func(e Element) bool { return slices.Contains(pythonNulls, e.Text) }
	isWord := func(e Element) bool { return !e.Quoted && !isLiteral(e.Text) }
	// The search for words comes second, because it parses every number.
	hasPythonNulls := slices.ContainsFunc(elements, mayBePythonNull) && !slices.ContainsFunc(elements, isWord)
	for i, e := range elements {
		isPythonNull := hasPythonNulls && mayBePythonNull(e)
		isRNull := !mayHaveWords && e.Text == "NA"
		if !e.Quoted && (slices.Contains(sqlNulls, e.Text) || isPythonNull || isRNull) {
			elements[i].Text = ""
		}
	}
}

// scanElements reads the inside of a list whose separator is a comma or a space. words allows text without quotes.
func scanElements(rest string, separator byte, words bool) ([]Element, error) {
	elements := []Element{}
	for rest = strings.TrimSpace(rest); rest != ""; {
		e, after, ok := cutElement(rest, separator)
		switch {
		case !ok || !e.Quoted && !words && !isLiteral(e.Text):
			return nil, errMalformed
		case !e.Quoted && (e.Text == "..." || e.Text == "…"):
			return nil, errCutShort
		case len(elements) == limit.ListEntries:
			return nil, errTooLong
		}
		elements = append(elements, e)

		rest = strings.TrimSpace(after)
		separated := len(rest) < len(after)
		if separator == ',' {
			rest, separated = strings.CutPrefix(rest, ",")
			rest = strings.TrimSpace(rest)
		}
		if !separated && rest != "" {
			return nil, errMalformed
		}
	}
	return elements, nil
}

// cutElement reads the element that text starts with.
func cutElement(text string, separator byte) (e Element, rest string, ok bool) {
	call := ""
	if text[0] > '9' { // skips the pattern for each number of a vector
		call = constructor.FindString(text)
	}
	if call == "" {
		return cutScalar(text, separator)
	}
	e, rest, ok = cutScalar(text[len(call):], ')')
	if ok {
		rest, ok = strings.CutPrefix(rest, ")")
	}
	return e, rest, ok
}

func cutScalar(text string, end byte) (e Element, rest string, ok bool) {
	for _, prefix := range []string{"", "u", "b"} {
		if after, found := strings.CutPrefix(text, prefix); found && after != "" && (after[0] == '\'' || after[0] == '"') {
			return cutQuoted(after, prefix == "b")
		}
	}
	length, ok := bareLength(text, end)
	return Element{Text: strings.TrimSpace(text[:length])}, text[length:], ok
}

// bareLength returns the length of the unquoted element at the start of text. The element may contain brackets, as Up
// (2009) does, but not a nested list.
func bareLength(text string, end byte) (length int, ok bool) {
	depth := 0
	for i, b := range []byte(text) {
		switch {
		case depth == 0 && (b == end || end == ' ' && b < ' '):
			return i, true
		case b == ',' || i == 0 && (b == '[' || b == '{'):
			return i, false
		case b == '(' || b == '[' || b == '{':
			depth++
		case b == ')' || b == ']' || b == '}':
			depth--
		}
		if depth < 0 {
			return i, false
		}
	}
	return len(text), depth == 0
}

// cutQuoted reads the quoted element at the start of text. A quote within the element is either escaped with a
// backslash or doubled. isBytes marks a Python bytes literal.
func cutQuoted(text string, isBytes bool) (e Element, rest string, ok bool) {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '\\', text[i] == quote && i+1 < len(text) && text[i+1] == quote:
			i++
		case text[i] == quote:
			unquoted := unquote(text[:i+1], isBytes)
			return Element{Text: unquoted, Quoted: true}, text[i+1:], utf8.ValidString(unquoted)
		}
	}
	return Element{}, "", false
}

func unquote(quoted string, isBytes bool) string {
	quote := quoted[0]
	var fromJSON string // only JSON has \/ and surrogate pairs
	if quote == '"' && json.Unmarshal([]byte(quoted), &fromJSON) == nil {
		return fromJSON
	}
	var text []byte
	for rest := quoted[1 : len(quoted)-1]; rest != ""; {
		r, _, after, err := strconv.UnquoteChar(rest, quote)
		switch {
		case rest[0] == quote: // a doubled quote
			text = append(text, quote)
			after = rest[min(2, len(rest)):]
		case err != nil: // a backslash that escapes nothing
			text = append(text, rest[0])
			after = rest[1:]
		case isBytes && rest[0] == '\\':
			text = append(text, byte(r))
		default:
			text = utf8.AppendRune(text, r)
		}
		rest = after
	}
	return string(text)
}
