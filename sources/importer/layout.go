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

// column is one that a source needs, or can use.
type column struct {
	name     string
	flag     string // that names another column instead
	typ      value.Type
	required bool
	named    bool   // by that flag
	field    string // the record's field that it fills, if any

	index    int // in the layout, and so in a row's cells
	position int // in the file's header, or -1
	numbers  spelling.Numbers
	times    spelling.Times
	lists    spelling.Lists
	ids      IDReading
	hasWords bool // its leading cells are not all whole numbers
	nulls    int  // cells such as n/a

	spare           bool // it is only watched, so a cell that cannot be read is no mistake
	countsUp        bool // it is a spare whose name suggests ranks
	inFolders       bool // the name of a part's folder gives its value
	sharesSeparator bool // its list separator was given for every field, and not for it alone
}

func (c *column) present() bool { return c != nil && c.position >= 0 }

// layout is what is taken from a file.
type layout struct {
	source  *plan.Source // nil for a log
	columns []*column

	keys, fields       []*column
	item, score, value *column

	// strayKey is a key column for a list that has only one key.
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
	unused          []string // columns
	orderedBy       string   // an unused column that looks like a list's scores
	headerLine      int      // of the latest header that has titles above it
	repeatedHeaders int
	firstLine       int // what the present part's lines are counted from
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
		if len(l.keys) == 0 && !slices.Contains([]string{normal(o.Item), normal(o.Score)}, "key") {
			l.strayKey = l.add(o, "", "key", "", value.TextType, false)
		}
	case value.RecordType:
		for _, f := range s.Schema.Fields {
			l.addField(o, f)
		}
	default:
		required := s.Schema.Type == value.TextType || len(l.keys) == 0
		l.value = l.addMeasure(o, o.Value, "value", s.Schema.Type, required, mostSpares)
	}
	return l, nil
}

func (l *layout) add(o Options, given, usual, flag string, t value.Type, required bool) *column {
	c := &column{
		name: cmp.Or(given, usual), flag: flag, typ: t, required: required || given != "", named: given != "",
		index: len(l.columns), position: -1, ids: o.IDs,
		numbers: spelling.Numbers{Mark: o.DecimalMark}, times: spelling.Times{Order: o.DateOrder, Unit: o.TimeUnit},
		lists: spelling.Lists{Separator: o.ListSeparators[""]},
	}
	l.columns = append(l.columns, c)
	return c
}

func (l *layout) addField(o Options, f value.Field) {
	c := l.add(o, o.Fields[f.Name], f.Name, "--field "+f.Name+"=COLUMN", f.Type, false)
	c.field = f.Name
	c.times.Calendar = true
	if separator, ok := o.ListSeparators[f.Name]; ok {
		c.lists.Separator = separator
	} else {
		c.sharesSeparator = c.lists.Separator != "" && c.lists.Separator != spelling.NoSeparator
	}
	l.fields = append(l.fields, c)
}

// addMeasure adds the column of scores or values, which decides what the rows mean.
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

// normal is a column's name without what people vary: "Release Date" is release_date.
func normal(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool {
		return unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff'
	})
	return strings.Join(words, "_")
}

// match finds the columns in a header. It returns how many it found, and an error if they will not do.
func (l *layout) match(header []string) (found int, err error) {
	names := make([]string, len(header))
	l.json = nil
	for i, name := range header {
		names[i] = normal(name)
	}
	for _, c := range l.spares {
		c.name = ""
	}
	l.adoptRank(names)
	for _, c := range l.columns {
		c.position = slices.Index(names, normal(c.name))
		switch {
		case c.name == "":
			c.position = -1
		case c.present() && slices.Contains(names[c.position+1:], names[c.position]):
			found = found + 1
			err = cmp.Or(err, fmt.Errorf("there are two columns named %q: %w", c.name, errAmbiguousHeader))
		case c.present():
			found++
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
	for i, name := range header {
		if names[i] != "" && !slices.ContainsFunc(l.columns, func(c *column) bool { return c.position == i }) {
			l.unused = append(l.unused, strings.TrimSpace(name))
			unused = append(unused, i)
		}
	}
	if err == nil {
		l.matchSpares(header, unused)
	}
	return found, err
}

var errAmbiguousHeader = errors.New("rename or remove one")

func (l *layout) notes(place func(line int) string) (notes []string) {
	for _, c := range l.fields {
		if !c.present() && !c.inFolders {
			notes = append(notes, fmt.Sprintf("there is no column %q, so that field stays as it is stored; %s names another", c.name, c.flag))
		} else if c.nulls > 0 {
			notes = append(notes, fmt.Sprintf("%q is n/a, null or the like in %s, where it has the default", c.name, english.Plural(c.nulls, "record", "")))
		}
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
		notes = append(notes, fmt.Sprintf("the header is at %s; what is above it was skipped", place(l.headerLine)))
	}
	if l.repeatedHeaders > 0 {
		notes = append(notes, fmt.Sprintf("%d repeats of the header were skipped", l.repeatedHeaders))
	}
	return notes
}
