package request

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
	"github.com/recod/recod/value"
)

// titleFields are the names of the fields that hold an item's title.
var titleFields = []string{"title", "name"}

// titleSearch is a search for the items that have a title. It ignores case and surrounding space.
type titleSearch struct {
	title string
	// ids has the items that were found: those that were served, then the other candidates, and then the rest of the catalogue.
	ids   []string
	found map[string]bool // the set of ids
	// idInOtherCase is the id of an item that differs from the title only in case, or "".
	idInOtherCase string

	isServed   bool     // an item of the page, or of an earlier page, has the title
	scanned    int      // how many records of the catalogue were read
	isComplete bool     // the scene has a catalogue of titles, and all of it was read
	shortfalls []string // a sentence for each part of the catalogue that was not read
}

// searchTitles finds the items that have a title. A scan of the catalogue loads the stores that serve pages, so there is none if an
// item that was served has the title.
func (t *tracer) searchTitles(title string) *titleSearch {
	search := &titleSearch{title: title, found: map[string]bool{}}
	records := t.itemRecords()
	for _, recaller := range t.recallers() {
		for _, item := range recaller.page {
			search.amongFields(recaller.scene, item)
			search.amongRecords(recaller, records, item)
		}
	}
	search.amongEarlierPages(t, records)
	search.isServed = search.ids != nil
	for _, recaller := range t.recallers() {
		for item := range recaller.candidates {
			search.amongRecords(recaller, records, item)
		}
	}
	if search.isServed {
		return search
	}
	ctx, cancel := context.WithTimeout(t.ctx, limit.TitleSearchTime)
	defer cancel()
	hasTitles := false
	for _, s := range records {
		if fields := titlesOf(s); fields != nil {
			hasTitles = true
			search.amongStored(ctx, t.Request, s, fields)
		}
	}
	search.isComplete = hasTitles && search.shortfalls == nil
	return search
}

// candidates yields every item that a pass of the request merged, including those that it dropped.
func (t *tracer) candidates(yield func(slot) bool) {
	for _, p := range t.passes() {
		for row := 0; len(p.lists) > 0 && row < p.Size(); row++ {
			if !yield(slot{p, int32(row)}) {
				return
			}
		}
	}
}

func isTitle(f value.Field) bool {
	return f.Type == value.TextType && slices.Contains(titleFields, f.Name)
}

// titlesOf returns the fields of a record source that hold titles.
func titlesOf(s *plan.Source) (fields []value.Field) {
	for _, f := range s.Schema.Fields {
		if isTitle(f) {
			fields = append(fields, f)
		}
	}
	return fields
}

// consider notes an item if it has the title.
func (s *titleSearch) consider(id, title string) {
	if strings.EqualFold(strings.TrimSpace(title), s.title) && !s.found[id] {
		s.found[id] = true
		s.ids = append(s.ids, id)
	}
}

func (s *titleSearch) considerRecord(id string, source *plan.Source, record *value.Cell) {
	for i, field := range source.Schema.Fields {
		if isTitle(field) && record.State == value.Found {
			s.consider(id, record.Field(i).Text)
		}
	}
}

func (s *titleSearch) considerID(id string) {
	if s.idInOtherCase == "" && strings.EqualFold(id, s.title) {
		s.idInOtherCase = id
	}
}

// amongFields looks at the fields that a scene returns with an item of its page.
func (s *titleSearch) amongFields(scene *plan.Scene, item slot) {
	for i, field := range scene.Fields {
		result := &item.fields[i]
		if slices.Contains(titleFields, field.Name) && result.Fault(item.row) == expression.OK {
			title, _ := result.At(item.row).Go(result.Type).(string)
			s.consider(item.IDs.Text(item.row), title)
		}
	}
}

// amongRecords looks at the records that a request read for a candidate.
func (s *titleSearch) amongRecords(t *tracer, records []*plan.Source, item slot) {
	id := item.IDs.Text(item.row)
	s.considerID(id)
	for _, source := range records {
		task := t.task(source, item.pass)
		if task.phase != settled {
			continue
		}
		if _, wasRead := t.byTask[task].keyAt[item.row]; wasRead {
			s.considerRecord(id, source, task.cells[item.row])
		}
	}
}

// amongEarlierPages looks at the candidates that earlier pages served. The request dropped those before it read their records.
func (s *titleSearch) amongEarlierPages(t *tracer, records []*plan.Source) {
	var ids []string
	for item := range t.candidates {
		if id := item.IDs.Text(item.row); t.wasServedEarlier(id) {
			ids = append(ids, id)
		}
	}
	if ids == nil {
		return
	}
	t.withStorage(t.storage, func() {
		p := t.askedPassOf(ids...)
		for _, source := range records {
			if titlesOf(source) == nil {
				continue
			}
			t.poll(source, p)
			if task := t.task(source, p); task.err == nil {
				for row, id := range ids {
					s.considerRecord(id, source, task.cells[row])
				}
			}
		}
	})
}

// amongStored scans some fields of a source's stored records, within the limits on a search.
func (s *titleSearch) amongStored(ctx context.Context, r *Request, source *plan.Source, fields []value.Field) {
	fallShort := func(format string, args ...any) {
		s.shortfalls = append(s.shortfalls, "Not every title in "+source.Name+" was searched: "+fmt.Sprintf(format, args...)+".")
	}
	if placeholders := source.Key.Placeholders; len(placeholders) > 1 || strings.TrimSpace(placeholders[0].Text) != "item.id" {
		fallShort("its keys have more than the id of an item")
		return
	}
	damaged := 0
	isCut := false
	err := r.reader.ScanRecords(ctx, source, fields, func(id string, record *value.Cell) bool {
		isCut = s.scanned == limit.TitleSearchRecords || ctx.Err() != nil
		if isCut {
			return false
		}
		s.scanned++
		s.considerID(id)
		if record.State == value.Failed {
			damaged++
			return true
		}
		for i := range fields {
			s.consider(id, record.Field(i).Text)
		}
		return true
	})
	switch {
	case isCut || err != nil && ctx.Err() != nil:
		fallShort("the search gave up after %s records", humanize.Comma(int64(s.scanned)))
	case errors.Is(err, store.ErrCannotScan):
		fallShort("its store cannot list its keys")
	case err != nil:
		fallShort("%v", err)
	case damaged > 0:
		fallShort("%s could not be decoded", english.Plural(damaged, "record", ""))
	}
}

// sentences says which items have the title, and what the search did not cover.
func (s *titleSearch) sentences() (all []string) {
	const maxNamed = 20
	scope := ""
	if s.isServed {
		scope = "Among the candidates, "
	}
	switch n := len(s.ids); {
	case n == 1:
		all = append(all, scope+fmt.Sprintf("%.100q is the title of %s.", s.title, s.ids[0]))
	case n > 1:
		named := slices.Clone(s.ids[:min(n, maxNamed)])
		if n > maxNamed {
			named = append(named, fmt.Sprintf("%d more", n-maxNamed))
		}
		all = append(all, scope+fmt.Sprintf("%d items have the title %.100q: %s. This is about %s.", n, s.title, english.WordSeries(named, "and"), s.ids[0]))
	}
	return append(all, s.shortfalls...)
}
