package examples

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/recod/recod/models"
)

// ownColumns come before the features in a saved file.
var ownColumns = []string{"page", "time", "item", "position", "label"}

// CheckNames returns an error if a feature has the name of one of a saved file's own columns.
func CheckNames(features []models.Feature) error {
	for _, f := range features {
		if slices.Contains(ownColumns, f.Name) {
			return fmt.Errorf("the feature %s cannot be saved, since the file has a column of its own with that name: rename the feature", f.Name)
		}
	}
	return nil
}

// WriteCSV writes a row for each example. A missing value is a blank cell.
func (s *Set) WriteCSV(to io.Writer) error {
	w := csv.NewWriter(to)
	header := slices.Clone(ownColumns)
	for _, f := range s.declared {
		header = append(header, f.Name)
	}
	_ = w.Write(header) // w.Error reports any failed write
	for feature, categories := range s.categories {
		// Marking such a text for spreadsheets would change the category that a model is trained on.
		if at := slices.IndexFunc(categories.Texts, looksLikeFormula); at >= 0 {
			return fmt.Errorf("the feature %s has the text %.40q, which a spreadsheet would run as a formula: save as Parquet",
				s.declared[feature].Name, categories.Texts[at])
		}
	}
	for page, p := range s.Pages {
		for item, id := range s.Items(p) {
			_ = w.Write(s.cells(page, item, id))
		}
	}
	w.Flush()
	return w.Error()
}

func looksLikeFormula(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return text != "" && strings.ContainsRune("=+-@\t\r", rune(text[0])) && err != nil
}

func (s *Set) cells(page, item int, id string) []string {
	p := s.Pages[page]
	at, position := "", ""
	if p.Time != 0 {
		at = time.UnixMilli(p.Time).UTC().Format(time.RFC3339Nano)
	}
	if p.Positions != nil {
		position = strconv.Itoa(int(p.Positions[item]))
	}
	if looksLikeFormula(id) {
		id = "'" + id
	}
	cells := []string{strconv.Itoa(page), at, id, position, strconv.Itoa(int(p.Labels[item]))}
	for feature, f := range s.declared {
		v := s.valueAt(p, item, feature)
		if !v.Nil && !f.IsText {
			v.Text = strconv.FormatFloat(v.Num, 'g', -1, 32)
		}
		cells = append(cells, v.Text)
	}
	return cells
}

// WriteParquet writes a row for each example. A missing value is null.
func (s *Set) WriteParquet(to io.Writer) error {
	const groupRows = 1 << 18 // The writer holds a whole group in memory.
	w := parquet.NewWriter(to, s.schema(), parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows))
	for page := range s.Pages {
		if _, err := w.WriteRows(s.parquetRows(page)); err != nil {
			return errors.Join(err, w.Close())
		}
	}
	return w.Close()
}

// orderedGroup keeps the columns in order, where a parquet.Group would sort them by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) Fields() []parquet.Field { return g.fields }

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name] = parquet.Optional(node)
	g.fields = append(g.fields, parquet.Group{name: g.Group[name]}.Fields()...)
}

func (s *Set) schema() *parquet.Schema {
	g := &orderedGroup{Group: parquet.Group{}}
	text := parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	for i, node := range []parquet.Node{parquet.Int(32), parquet.Timestamp(parquet.Millisecond), text, parquet.Int(32), parquet.Int(32)} {
		g.add(ownColumns[i], node)
	}
	for _, f := range s.declared {
		if f.IsText {
			g.add(f.Name, text)
		} else {
			g.add(f.Name, parquet.Leaf(parquet.FloatType))
		}
	}
	return parquet.NewSchema("examples", g)
}

func (s *Set) parquetRows(page int) (rows []parquet.Row) {
	p := s.Pages[page]
	for item, id := range s.Items(p) {
		var at, position parquet.Value
		if p.Time != 0 {
			at = parquet.Int64Value(p.Time)
		}
		if p.Positions != nil {
			position = parquet.Int32Value(p.Positions[item])
		}
		row := make(parquet.Row, 0, len(ownColumns)+len(s.declared))
		row = append(row, parquet.Int32Value(int32(page)), at, parquet.ByteArrayValue([]byte(id)), position, parquet.Int32Value(int32(p.Labels[item])))
		for feature, f := range s.declared {
			switch v := s.valueAt(p, item, feature); {
			case v.Nil:
				row = append(row, parquet.NullValue())
			case f.IsText:
				row = append(row, parquet.ByteArrayValue([]byte(v.Text)))
			default:
				row = append(row, parquet.FloatValue(float32(v.Num)))
			}
		}
		for column, v := range row {
			const null, present = 0, 1 // the definition levels of an optional column
			row[column] = v.Level(0, present, column)
			if v.IsNull() {
				row[column] = v.Level(0, null, column)
			}
		}
		rows = append(rows, row)
	}
	return rows
}
