package request

import (
	"encoding/json"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/recod/recod/engine/internal/jsontext"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
)

// This file writes a page as JSON, byte for byte as encoding/json writes an engine.Page. It reads the items straight from the
// request's columns, because copying them into maps would cost more than many pages take to rank.

// Format is the form in which a request gives its items.
type Format uint8

// The formats.
const (
	AsItems        Format = iota // in Result.Items
	AsJSON                       // only through Result.JSON
	AsJSONAndItems               // through Result.JSON, and without their fields in Result.Items
)

// beginPage appends a page's JSON up to where its first item goes.
func beginPage(b []byte) []byte { return append(b, `{"items":[`...) }

// appendItems adds the page's items to the open array of items. The rows above may have put items there already.
func (r *Request) appendItems(b []byte) []byte {
	r.prefetchTexts()
	for _, s := range r.page {
		b = append(separate(b), `{"id":`...)
		b = jsontext.AppendString(b, s.IDs.Text(s.row))
		b = jsontext.AppendNumber(append(b, `,"score":`...), s.Scores[s.row])
		b = jsontext.AppendString(append(b, `,"source":`...), s.source())
		if len(r.scene.Fields) > 0 {
			b = append(b, `,"fields":{`...)
			for _, i := range r.scene.FieldsByName {
				b = appendName(b, r.scene.Fields[i].Name)
				b = appendField(b, &s.fields[i], s.row)
			}
			b = append(b, '}')
		}
		b = append(b, '}')
	}
	return b
}

// prefetchTexts reads the first byte of each of the page's texts. They are scattered through the cache's memory, and this short loop
// lets the processor wait for them all at once.
func (r *Request) prefetchTexts() {
	var touched byte
	touch := func(text string) {
		if text != "" {
			touched += text[0]
		}
	}
	for _, s := range r.page {
		touch(s.IDs.Text(s.row))
		for i := range r.scene.Fields {
			if field := &s.fields[i]; field.Texts != nil && field.Fault(s.row) == expression.OK {
				touch(field.Texts[s.row])
			}
		}
	}
	runtime.KeepAlive(touched)
}

// appendField appends the value that copyField would return.
func appendField(b []byte, field *expression.Result, row int32) []byte {
	if field.Fault(row) != expression.OK || field.IsNil(row) {
		return append(b, "null"...)
	}
	switch field.Type {
	case value.TextType:
		return jsontext.AppendString(b, field.Texts[row])
	case value.NumberType:
		return jsontext.AppendNumber(b, field.Nums[row])
	case value.FlagType:
		return strconv.AppendBool(b, field.Nums[row] != 0)
	case value.TimeType:
		return jsontext.AppendTime(b, time.UnixMilli(int64(field.Nums[row])).UTC())
	case value.ListType:
		b = append(b, '[')
		for _, e := range field.At(row).List().Entries() {
			b = jsontext.AppendString(separate(b), e.ID)
		}
		return append(b, ']')
	case value.VectorType:
		b = append(b, '[')
		for _, x := range field.Refs[row].([]float64) {
			b = jsontext.AppendNumber(separate(b), x)
		}
		return append(b, ']')
	}
	encoded, err := json.Marshal(detach(field.Refs[row]))
	if err != nil {
		return append(b, "null"...)
	}
	return append(b, encoded...)
}

// JSON returns Input.Buffer with the whole page appended. rules is the digest of the rules, and id is the page's id.
// The request must have succeeded, in a Format that has JSON.
func (r *Result) JSON(rules, id string) []byte {
	b := r.json
	b = append(b, ']')
	if len(r.Degraded) > 0 {
		b = append(b, `,"degraded":[`...)
		for _, f := range r.Degraded {
			b = jsontext.AppendString(separate(b), f.Name)
		}
		b = append(b, ']')
	}
	if len(r.Rows) > 0 {
		b = appendRows(append(b, `,"rows":`...), r.Rows)
	}
	if len(r.Assignments) > 0 {
		b = appendArms(append(b, `,"experiments":`...), r.Assignments)
	}
	if r.Next != "" {
		b = jsontext.AppendString(append(b, `,"next":`...), r.Next)
	}
	b = strconv.AppendUint(append(b, `,"seed":`...), r.Seed, 10)
	b = jsontext.AppendString(append(b, `,"rules":`...), rules)
	b = jsontext.AppendString(append(b, `,"id":`...), id)
	return append(b, '}')
}

func appendRows(b []byte, rows []Row) []byte {
	b = append(b, '[')
	for _, row := range rows {
		b = jsontext.AppendString(append(separate(b), `{"key":`...), row.Key)
		b = jsontext.AppendString(append(b, `,"title":`...), row.Title)
		b = append(b, `,"ids":[`...)
		for _, id := range row.IDs {
			b = jsontext.AppendString(separate(b), id)
		}
		b = append(b, ']')
		if row.Scene != "" {
			b = jsontext.AppendString(append(b, `,"scene":`...), row.Scene)
		}
		b = append(b, '}')
	}
	return append(b, ']')
}

// appendArms appends an object that has each experiment's arm, in the order of the experiments' names.
func appendArms(b []byte, assignments []Assignment) []byte {
	sorted := append(make([]Assignment, 0, 8), assignments...) // a few fit on the stack
	slices.SortFunc(sorted, func(a, b Assignment) int { return strings.Compare(a.Experiment.Name, b.Experiment.Name) })
	b = append(b, '{')
	for _, a := range sorted {
		b = jsontext.AppendString(appendName(b, a.Experiment.Name), a.Experiment.Arms[a.Arm])
	}
	return append(b, '}')
}

// appendName begins a member of an object.
func appendName(b []byte, name string) []byte {
	return append(jsontext.AppendString(separate(b), name), ':')
}

// separate appends a comma, unless b ends where an array or an object opens.
func separate(b []byte) []byte {
	if last := b[len(b)-1]; last == '[' || last == '{' {
		return b
	}
	return append(b, ',')
}
