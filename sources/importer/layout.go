package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

// column is a column that the importer looks for in a file, with what has been learnt about its format.
type column struct {
	name     string
	flag     string // the command-line flag that chooses another name, for error messages
	typ      value.Type
	required bool
	named    bool   // the user chose the name, with that flag
	field    string // the record's field that it fills, if any

	index    int // in layout.columns, and so in row.cells
	position int // in the file's header, or -1 if the file lacks the column
	numbers  spelling.Numbers
	times    spelling.Times
	lists    spelling.Lists
	ids      IDReading
	hasWords bool // its leading cells are not all whole numbers
	nulls    int  // how many cells held a word for null, such as n/a

	// dimensions are the file's columns that together hold this vector. They are nil unless the table is wide.
	dimensions []dimension

	standIn *column // a column that a file may have in place of this required one

	sparse          bool // a log's column that may first appear in any row, or come from the name of a folder
	spare           bool // the column is only inspected, so an unreadable cell is not an error; see addSpares
	countsUp        bool // the column is a spare whose name suggests ranks
	inFolders       bool // the column's value comes from the name of a part's folder
	sharesSeparator bool // the list separator was given for all fields, and not for this field alone
}

func (c *column) present() bool { return c != nil && c.position >= 0 }

// layout lists the columns to take from a file, and records what reading the file has revealed.
type layout struct {
	source  *plan.Source // nil for a watch log
	columns []*column

	keys, fields       []*column
	item, score, value *column

	// strayKey is the file's key column, for a list whose key has no placeholder. It is read only to check that the
	// file holds a single list.
	strayKey *column
	spares   []*column
	best     Best
	encoding string
	json     *jsonShape // nil unless the latest header was that of JSON Lines

	lastWins, shortRows bool // as in Options

	// What the leading rows show about a list's item column.
	rowPerEntry bool // a key has several rows, or a row has one score
	printsLists bool // a cell is a printed list of several ids

	// What reading the file showed.
	unused          []string // the names of the file's columns that were not used
	orderedBy       string   // an unused column that looks like a list's scores
	headerLine      int      // the line of the latest header that had other lines above it, or 0
	keyIsIndex      bool     // the keys come from a data frame's unnamed index
	repeatedHeaders int
	firstLine       int // the line number that precedes the current part's first line
}

func newLayout(s *plan.Source, o Options) (*layout, error) {
	if err := checkOptions(s, o); err != nil {
		return nil, err
	}
	l := &layout{source: s, encoding: o.Encoding, best: o.Best, lastWins: o.LastWins, shortRows: o.ShortRows}
	if len(o.Keys) == 0 && len(s.Key.Placeholders) > 0 {
		o.Keys = []string{""}
	}
	for _, name := range o.Keys {
		l.keys = append(l.keys, l.add(o, name, "key", "--key COLUMN", value.TextType, true))
	}
	switch s.Schema.Type {
	case value.ListType:
		l.item = l.add(o, o.Item, "item", "--item COLUMN", value.TextType, true)
		l.score = l.addMeasure(o, o.Score, "score", value.NumberType, o.Best != 0, 1)
		if len(l.keys) == 0 && !slices.Contains([]string{normalizeName(o.Item), normalizeName(o.Score)}, "key") {
			l.strayKey = l.add(o, "", "key", "", value.TextType, false)
		}
	case value.RecordType:
		for _, f := range s.Schema.Fields {
			l.addField(o, f)
		}
	default:
		required := s.Schema.Type == value.TextType || len(l.keys) == 0
		l.value = l.addMeasure(o, o.Value, "value", s.Schema.Type, required, maxSpares)
	}
	return l, nil
}

// add adds a column. given is the name that the user chose, or "", and usual is the default name.
func (l *layout) add(o Options, given, usual, flag string, t value.Type, required bool) *column {
	c := &column{
		name:     cmp.Or(given, usual),
		flag:     flag,
		typ:      t,
		required: required || given != "",
		named:    given != "",
		index:    len(l.columns),
		position: -1,
		numbers:  spelling.Numbers{Mark: o.DecimalMark},
		times:    spelling.Times{Order: o.DateOrder, Unit: o.TimeUnit},
		lists:    spelling.Lists{Separator: o.ListSeparators[""]},
		ids:      o.IDs,
	}
	l.columns = append(l.columns, c)
	return c
}

func (l *layout) addField(o Options, f value.Field) {
	given := o.Fields[f.Name]
	if given == "" && f.Type == value.VectorType && slices.Contains(o.Columns, f.Name+anyNumber) {
		given = f.Name + anyNumber
	}
	c := l.add(o, given, f.Name, "--field "+f.Name+"=COLUMN", f.Type, false)
	c.field = f.Name
	c.times.Calendar = true
	if separator, ok := o.ListSeparators[f.Name]; ok {
		c.lists.Separator = separator
	} else {
		c.sharesSeparator = c.lists.Separator != "" && c.lists.Separator != spelling.NoSeparator
	}
	l.fields = append(l.fields, c)
}

// addMeasure adds the measure: the column of a list's scores, or of a source's values. If the measure is optional and
// the user did not name it, addMeasure also adds the given number of spare columns.
func (l *layout) addMeasure(o Options, given, usual string, t value.Type, required bool, spares int) *column {
	flag := "--" + usual + " COLUMN"
	if given == noColumn && !required {
		c := l.add(o, "", "", flag, t, false)
		c.named = true
		return c
	}
	if given == "" && !required {
		l.addSpares(o, spares)
	}
	return l.add(o, given, usual, flag, t, required)
}

// measure returns the name of the column of scores or values, or "" if the file has none.
func (l *layout) measure() string {
	if c := cmp.Or(l.score, l.value); c.present() {
		return c.name
	}
	return ""
}

// wantsVector reports whether a vector field is read from the column with this name.
func (l *layout) wantsVector(name string) bool {
	return slices.ContainsFunc(l.fields, func(c *column) bool {
		return c.typ == value.VectorType && normalizeName(c.name) == normalizeName(name)
	})
}

func (l *layout) positions() (all []int) {
	for _, c := range l.columns {
		all = append(all, c.position)
	}
	return all
}

func checkOptions(s *plan.Source, o Options) error {
	t := s.Schema.Type
	placeholders := len(s.Key.Placeholders)
	switch {
	case len(o.Keys) > 0 && placeholders == 0:
		return fmt.Errorf("the key %q of %s has no placeholder, so --key has no use", s.Key.Text, s.Name)
	case len(o.Keys) > 1 && len(o.Keys) != placeholders:
		return fmt.Errorf("the key %q has %d placeholders: give --key once, or once for each", s.Key.Text, placeholders)
	case (o.Item != "" || o.Score != "" || o.Best != 0) && t != value.ListType:
		return fmt.Errorf("--item, --score and --best are for a list, and %s is of type %s", s.Name, t)
	case o.Value != "" && (t == value.ListType || t == value.RecordType):
		return fmt.Errorf("--value is for a text or a flag, and %s is of type %s", s.Name, t)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(o.Fields)), slices.Sorted(maps.Keys(o.ListSeparators))) {
		if name != "" && s.Schema.FieldIndex(name) < 0 {
			return fmt.Errorf("%s has no field %q: %s", s.Name, name, suggest.Hint(name, s.Schema.FieldNames()))
		}
	}
	return nil
}

// normalizeName returns a column's name in a standard form for matching, so that "Release Date" becomes release_date.
func normalizeName(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff'
	})
	return strings.Join(words, "_")
}

// match sets the position of each column from a header. It returns how many columns it found, and an error if the
// header is ambiguous or lacks a required column.
func (l *layout) match(header []string) (found int, err error) {
	names := make([]string, len(header))
	l.json = nil
	for i, name := range header {
		names[i] = normalizeName(name)
	}
	for _, c := range l.spares {
		c.name = ""
	}
	l.adoptRank(names)
	for _, c := range l.columns {
		c.dimensions = nil
		c.position = -1
		if c.name != "" {
			c.position = slices.Index(names, normalizeName(c.name))
		}
	}
	err = l.matchDimensions(header)
	l.adoptIndex(header)
	for _, c := range l.columns {
		switch {
		case c.name == "":
		case c.present() && names[c.position] != "" && slices.Contains(names[c.position+1:], names[c.position]):
			found++
			err = cmp.Or(err, fmt.Errorf("there are two columns named %q: %w", c.name, errAmbiguousHeader))
		case c.present():
			found++
		case c.inFolders, c.standIn != nil && slices.Contains(names, c.standIn.name):
		case c.required && err == nil:
			err = fmt.Errorf("there is no column %q among %.200q: name the right one with %s", c.name, header, c.flag)
		}
	}
	if err == nil && l.fields != nil && !slices.ContainsFunc(l.fields, (*column).present) {
		err = fmt.Errorf("none of the fields %q is among the columns %.200q: name them with --field NAME=COLUMN",
			l.source.Schema.FieldNames(), header)
	}
	l.unused = nil
	var unused []int
	for _, i := range l.freePositions(header) {
		if names[i] != "" {
			l.unused = append(l.unused, strings.TrimSpace(header[i]))
			unused = append(unused, i)
		}
	}
	if err == nil {
		l.matchSpares(header, unused)
	}
	return found, err
}

// freePositions returns the positions in a header that no column reads.
func (l *layout) freePositions(header []string) (free []int) {
	taken := make([]bool, len(header))
	for _, c := range l.columns {
		if c.present() {
			taken[c.position] = true
		}
		for _, d := range c.dimensions {
			taken[d.position] = true
		}
	}
	for position := range header {
		if !taken[position] {
			free = append(free, position)
		}
	}
	return free
}

var errAmbiguousHeader = errors.New("rename or remove one")

// notes returns Summary.Notes. location formats a line number as a file and line.
func (l *layout) notes(location func(line int) string) (notes []string) {
	for _, c := range l.fields {
		switch {
		case !c.present() && !c.inFolders:
			notes = append(notes, fmt.Sprintf("there is no column %q, so that field keeps its stored value; %s", c.name, l.adviseColumn(c)))
		case c.dimensions != nil && !c.named:
			notes = append(notes, fmt.Sprintf("%s were read as %s", describeRun(c.dimensions), c.field))
		case c.nulls > 0:
			notes = append(notes, fmt.Sprintf("%q is n/a, null or the like in %s, so the default is used there", c.name, english.Plural(c.nulls, "record", "")))
		}
	}
	if l.keyIsIndex {
		notes = append(notes, "the column with no name was read as the keys")
	}
	if len(l.unused) > 0 {
		note := fmt.Sprintf("these columns were not used: %.200q", l.unused)
		if l.score != nil && !l.score.present() {
			note += "; with no --score, lists keep the order of the file"
		} else if l.value != nil && !l.value.present() {
			note += "; with no --value, every flag is true"
		}
		notes = append(notes, note)
	}
	if l.headerLine > 0 {
		notes = append(notes, fmt.Sprintf("the header is at %s; what is above it was skipped", location(l.headerLine)))
	}
	if l.repeatedHeaders > 0 {
		notes = append(notes, fmt.Sprintf("%d repeats of the header were skipped", l.repeatedHeaders))
	}
	return notes
}

// adviseColumn says how to read a field that has no column from the file's unused columns.
func (l *layout) adviseColumn(c *column) string {
	if runs := likelyVectors(l.unused); c.typ == value.VectorType && len(runs) > 0 {
		return fmt.Sprintf("use %s to read it from %s", runFlag(c.field, runs[0]), describeRun(runs[0]))
	}
	return fmt.Sprintf("use %s to read it from another column", c.flag)
}
