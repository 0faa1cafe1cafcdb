package model

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/rivo/uniseg"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/floats"

	"github.com/recod/recod/internal/limit"
)

// A content vector is a random projection of an item's terms, weighted by how rare they are. Each term has a fixed direction that comes
// from its hash. So the vector of a new item needs no training, even if its terms are new too. Stored vectors depend on the
// directions, so those must never change.

// Content is one field of an item: its distinct terms, and how much the field counts.
type Content struct {
	Terms  []string
	Weight float64
}

// Term returns a word or a tag in the form that is compared: without case, and with full-width letters as plain ones.
func Term(text string) string { return cases.Fold().String(norm.NFKC.String(text)) }

// unspaced are the scripts that put no spaces between words, and that Unicode therefore splits at every character.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}

// Words returns the distinct terms of a text. In a script without spaces, those are each character and each pair of neighbours.
func Words(text string) (terms []string) {
	previous := "" // the last word, if it was a character of such a script
	for rest, state := Term(text), -1; rest != ""; {
		var word string
		word, rest, state = uniseg.FirstWordInString(rest, state)
		first, _ := utf8.DecodeRuneInString(word)
		if strings.ContainsFunc(word, func(r rune) bool { return unicode.In(r, unicode.Letter, unicode.Number) }) {
			terms = append(terms, word)
		}
		if !unicode.In(first, unspaced...) {
			word = ""
		} else if previous != "" {
			terms = append(terms, previous+word)
		}
		previous = word
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}

const (
	vocabularyVersion = 1
	// A vocabulary is read for each write of a record, so it keeps only the commonest terms. The others all count as rare.
	mostTerms, longestTerm = 10_000, 48
)

// The bounds of a field's weight.
const (
	LeastFieldWeight   = 0.001
	HighestFieldWeight = 1000
)

// ContentField names a field of the catalogue that vectors are made from, and says how much it counts.
type ContentField struct {
	Name   string  `json:"name"`
	Weight float64 `json:"weight"`
}

// Vocabulary is all that the stored vectors were made by: the options, and what a build learnt about the catalogue's terms.
// Without Counts, every term has the same weight.
// docs/formats.md specifies its JSON.
type Vocabulary struct {
	Version int `json:"version"`
	// Length is that of the vectors.
	Length int            `json:"length"`
	Fields []ContentField `json:"fields"`
	Items  int            `json:"items"`
	// Counts has the number of items that have each common term.
	Counts map[string]int `json:"counts"`
}

// NewVocabulary returns a vocabulary that has counted no items.
func NewVocabulary(length int, fields []ContentField) Vocabulary {
	return Vocabulary{Version: vocabularyVersion, Length: length, Fields: fields, Counts: map[string]int{}}
}

// CountTerms returns the vocabulary of some items.
func CountTerms(length int, fields []ContentField, items iter.Seq[[]Content]) Vocabulary {
	v := NewVocabulary(length, fields)
	for item := range items {
		v.Items++
		var terms []string
		for _, field := range item {
			terms = append(terms, field.Terms...)
		}
		slices.Sort(terms)
		for _, term := range slices.Compact(terms) {
			v.Counts[term]++
		}
	}
	maps.DeleteFunc(v.Counts, func(term string, count int) bool { return count == 1 || len(term) > longestTerm })
	commonFirst := func(a, b string) int { return cmp.Or(v.Counts[b]-v.Counts[a], strings.Compare(a, b)) }
	terms := slices.SortedFunc(maps.Keys(v.Counts), commonFirst)
	for _, term := range terms[min(len(terms), mostTerms):] {
		delete(v.Counts, term)
	}
	return v
}

// ParseVocabulary reads a stored vocabulary.
func ParseVocabulary(data []byte) (v Vocabulary, _ error) {
	err := json.Unmarshal(data, &v)
	isImpossible := func(count int) bool { return count < 0 || count > v.Items }
	hasBadWeight := func(f ContentField) bool { return f.Weight < LeastFieldWeight || f.Weight > HighestFieldWeight }
	switch {
	case v.Version > vocabularyVersion:
		return v, fmt.Errorf("the stored vocabulary is in format %d, and this recod reads format %d: use a newer recod", v.Version, vocabularyVersion)
	case err != nil || v.Length < 1 || v.Length > limit.VectorLength || v.Items < 0,
		len(v.Fields) == 0 || slices.ContainsFunc(v.Fields, hasBadWeight),
		slices.ContainsFunc(slices.Collect(maps.Values(v.Counts)), isImpossible):
		return v, errors.New("the stored vocabulary is damaged: `recod build` makes it again")
	}
	return v, nil
}

// Vector returns an item's vector, whose norm is 1. It returns nil if the item has no terms.
func (v Vocabulary) Vector(item []Content) []float64 {
	vector := make([]float64, v.Length)
	for _, field := range item {
		rarities := make([]float64, len(field.Terms))
		for i, term := range field.Terms {
			rarities[i] = math.Log(1 + (float64(v.Items)+1)/float64(max(v.Counts[term], 1)))
		}
		// A long title must not drown a single genre.
		scale := field.Weight / floats.Norm(rarities, 2)
		for i, term := range field.Terms {
			addDirection(vector, term, scale*rarities[i])
		}
	}
	size := floats.Norm(vector, 2)
	if size == 0 {
		return nil
	}
	floats.Scale(1/size, vector)
	return vector
}

// addDirection adds to each number of a vector either weight or its negative, as a term's hash decides.
func addDirection(vector []float64, term string, weight float64) {
	signs := rand.NewPCG(xxhash.Sum64String(term), 0)
	for part := range slices.Chunk(vector, 64) {
		bits := signs.Uint64()
		for i := range part {
			part[i] += weight * float64(2*int(bits>>i&1)-1)
		}
	}
}
