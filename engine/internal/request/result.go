package request

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/models"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/value"
)

// Result is the page that a request made, with what went wrong on the way. It shares no memory with the request.
// The result of a request that failed has only Started, Elapsed and Assignments.
type Result struct {
	// Started is false if the request was turned away before it read anything.
	Started bool
	// Elapsed is the time from the start of the request until its page was ready to be copied.
	Elapsed time.Duration

	Items       []Item
	Rows        []Row
	Assignments []Assignment // for each experiment that the request evaluated, if it has a user
	Next        string       // the cursor of the next page; "" if there is none
	Seed        uint64       // of the request, or of its feed

	// Short is true if the page has fewer items than its limit, unless it is the last of several pages of a feed. A page
	// whose rows are scenes is short only if it is empty.
	Short bool
	// Degraded is what the page had to do without, sorted by name.
	Degraded []Failure
	// Undecided counts the items that conditions could not decide. A name can appear more than once.
	Undecided []Drops

	// Samples has the features that the Input asked for. Their items are Candidates for Input.SampleOf, and otherwise Items.
	// On a page whose rows are scenes, a sample has the items of the first row that its model's scene made.
	Samples    []*models.Sample
	Candidates []string

	json []byte // Input.Buffer, with the page's JSON up to the end of its last item
}

// Item is one recommendation.
type Item struct {
	ID    string  `json:"id"`
	Score float64 `json:"score"`
	// Source is the name of the first recall entry that brought the item.
	Source string `json:"source"`
	// Fields holds the scene's fields: each a string, float64, bool, time.Time, []any, map[string]any or nil.
	Fields map[string]any `json:"fields,omitempty"`
}

// Row is a titled part of a page.
type Row struct {
	// Key is the value that the row's items share. It is empty for the row of the items that fit no other row.
	// If the row is a scene, Key is the element of the row's `each`, or else the scene's name.
	Key   string   `json:"key"`
	Title string   `json:"title"`
	IDs   []string `json:"ids"`
	// Scene is set if the row is a scene.
	Scene string `json:"scene,omitempty"`
}

// Drops counts the items that `only` or a filter dropped because it could not decide them.
type Drops struct {
	Name  string
	Items int
}

// Result copies the page out of a request that has run.
func (r *Request) Result() Result {
	result := Result{Started: true, Elapsed: time.Since(r.started), Assignments: r.assignments()}
	if r.isPageOfRows() {
		r.composer.addAssignments(result.Assignments)
		result.Assignments = r.composer.assignments
	}
	if r.err != nil {
		return result
	}
	r.enter(Span{Part: AnswerPart})
	if r.format != AsJSON {
		result.Items = r.items()
	}
	if r.format != AsItems {
		result.json = r.appendItems(r.json)
	}
	r.addSamples(&result)
	r.leave(Span{Part: AnswerPart}, nil)
	result.Rows = r.rows
	result.Next = r.feed.next
	result.Seed = r.machine.Seed
	endsFeed := r.feed.cursor != nil && r.feed.next == ""
	result.Short = len(r.page) < r.limit && !endsFeed
	slices.SortFunc(r.degraded, func(a, b Failure) int { return strings.Compare(a.Name, b.Name) })
	result.Degraded = r.degraded
	result.Undecided = r.undecided
	if r.isPageOfRows() {
		r.composer.complete(&result)
	}
	return result
}

func (r *Request) items() []Item {
	var texts textCopier
	texts.Grow(r.textBytes)
	items := make([]Item, len(r.page))
	for i, s := range r.page {
		items[i] = Item{ID: texts.copy(s.IDs.Text(s.row)), Score: s.Scores[s.row], Source: s.source()}
		if r.format == AsItems && len(r.scene.Fields) > 0 {
			items[i].Fields = r.fieldsAt(s, &texts)
		}
	}
	return items
}

// textCopier copies a page's texts into a few allocations.
type textCopier struct{ strings.Builder }

func (c *textCopier) copy(text string) string {
	start := c.Len()
	c.WriteString(text)
	return c.String()[start:]
}

func (r *Request) fieldsAt(s slot, texts *textCopier) map[string]any {
	fields := make(map[string]any, len(s.fields))
	for i := range r.scene.Fields {
		fields[r.scene.Fields[i].Name] = copyField(&s.fields[i], s.row, texts)
	}
	return fields
}

// copyField returns a field's value at a row, as Item.Fields holds it.
func copyField(field *expression.Result, row int32, texts *textCopier) any {
	switch {
	case field.Fault(row) != expression.OK || field.IsNil(row):
		return nil
	case field.Type == value.TextType:
		return texts.copy(field.Texts[row])
	case field.Type == value.ListType:
		entries := field.At(row).List().Entries()
		ids := make([]any, len(entries))
		for i := range entries {
			ids[i] = texts.copy(entries[i].ID)
		}
		return ids
	}
	return detach(field.At(row).Go(field.Type))
}

// detach copies x out of the arena and the cache. It returns nil for a value that JSON cannot hold.
func detach(x any) any {
	switch x := x.(type) {
	case nil, bool:
		return x
	case string:
		return strings.Clone(x)
	case time.Duration:
		return x.String()
	case time.Time:
		if year := x.Year(); year < 0 || year > 9999 {
			return nil
		}
		return x
	}
	switch v := reflect.ValueOf(x); {
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.CanFloat() && value.Finite(v.Float()):
		return x
	case v.Kind() == reflect.Slice:
		elements := make([]any, v.Len())
		for i := range elements {
			elements[i] = detach(v.Index(i).Interface())
		}
		return elements
	case v.Kind() == reflect.Map:
		members := make(map[string]any, v.Len())
		for key, member := range v.Seq2() {
			members[fmt.Sprint(key)] = detach(member.Interface())
		}
		return members
	}
	return nil
}
