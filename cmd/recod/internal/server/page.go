package server

import (
	"encoding/json"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/recod/recod/engine"
)

// pageWriter formats a page exactly as encoding/json does. encoding/json would take a third as long as making the page.
// pageWriter formats only the values that most pages are made of, and hands the rest to encoding/json.
type pageWriter struct {
	out   []byte
	names []string // of the last item's fields, sorted
}

var pageWriters = sync.Pool{New: func() any { return new(pageWriter) }}

func writePage(w http.ResponseWriter, page *engine.Page) {
	const maxPooledBytes = 1 << 20
	p := pageWriters.Get().(*pageWriter)
	p.out = p.out[:0]
	p.names = p.names[:0]
	p.page(page)
	w.Header()["Content-Type"] = jsonType
	if len(p.out) > maxUnchunked {
		w.Header()["Content-Length"] = []string{strconv.Itoa(len(p.out))}
	}
	_, _ = w.Write(p.out) // it fails only if the client has gone
	if cap(p.out) <= maxPooledBytes {
		pageWriters.Put(p)
	}
}

// maxUnchunked is the longest body for which net/http sets Content-Length by itself.
const maxUnchunked = 2048

func (p *pageWriter) page(page *engine.Page) {
	p.raw(`{"items":[`)
	for i := range page.Items {
		p.comma(i)
		p.item(&page.Items[i])
	}
	p.raw(`]`)
	if len(page.Degraded) > 0 {
		p.raw(`,"degraded":`).marshal(page.Degraded)
	}
	if len(page.Rows) > 0 {
		p.raw(`,"rows":`).marshal(page.Rows)
	}
	if len(page.Experiments) > 0 {
		p.raw(`,"experiments":`).marshal(page.Experiments)
	}
	if page.Next != "" {
		p.raw(`,"next":`).text(page.Next)
	}
	p.raw(`,"seed":`)
	p.out = strconv.AppendUint(p.out, page.Seed, 10)
	p.raw(`,"rules":`).text(page.Rules)
	if page.ID != "" {
		p.raw(`,"id":`).text(page.ID)
	}
	p.raw("}\n")
}

func (p *pageWriter) item(item *engine.Item) {
	p.raw(`{"id":`).text(item.ID)
	p.raw(`,"score":`).number(item.Score)
	p.raw(`,"source":`).text(item.Source)
	if len(item.Fields) > 0 {
		p.raw(`,"fields":`).fields(item.Fields)
	}
	p.raw(`}`)
}

// fields writes an item's fields. Their names are usually those of the item before, but each row of a page can have its own.
func (p *pageWriter) fields(fields map[string]any) {
	start := len(p.out)
	if len(fields) == len(p.names) && p.namedFields(fields) {
		return
	}
	p.out = p.out[:start]
	p.names = slices.AppendSeq(p.names[:0], maps.Keys(fields))
	slices.Sort(p.names)
	p.namedFields(fields)
}

// namedFields writes the fields in p.names. It stops and returns false if the item lacks one.
func (p *pageWriter) namedFields(fields map[string]any) bool {
	p.raw(`{`)
	for i, name := range p.names {
		field, has := fields[name]
		if !has {
			return false
		}
		p.comma(i)
		p.text(name)
		p.raw(`:`)
		switch field := field.(type) {
		case string:
			p.text(field)
		case float64:
			p.number(field)
		default:
			p.marshal(field)
		}
	}
	p.raw(`}`)
	return true
}

func (p *pageWriter) raw(json string) *pageWriter {
	p.out = append(p.out, json...)
	return p
}

func (p *pageWriter) comma(position int) {
	if position > 0 {
		p.raw(`,`)
	}
}

// plain marks the bytes that encoding/json does not escape in a string.
var plain = func() (plain [256]bool) {
	for c := ' '; c <= '~'; c++ {
		plain[c] = !slices.Contains([]rune(`"\<>&`), c)
	}
	return plain
}()

func (p *pageWriter) text(text string) {
	for i := range len(text) {
		if !plain[text[i]] {
			p.marshal(text)
			return
		}
	}
	p.out = append(append(append(p.out, '"'), text...), '"')
}

func (p *pageWriter) number(x float64) {
	if size := math.Abs(x); size >= 1e-6 && size < 1e21 || x == 0 { // encoding/json writes these with no exponent
		p.out = strconv.AppendFloat(p.out, x, 'f', -1, 64)
	} else {
		p.marshal(x)
	}
}

func (p *pageWriter) marshal(x any) {
	encoded, _ := json.Marshal(x) // a page holds nothing that JSON cannot
	p.out = append(p.out, encoded...)
}
