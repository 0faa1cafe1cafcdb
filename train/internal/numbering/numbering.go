// Package numbering replaces texts by small numbers, which take less memory and can index a slice.
package numbering

import "strings"

// Table gives each distinct text a number, counting from 0 in order of first sight. The zero value is empty.
type Table struct {
	// Texts has the texts by number.
	Texts   []string
	numbers map[string]int32
}

// Of returns the number of a text, and assigns the next number if the text is new.
func (t *Table) Of(text string) int32 {
	number, isKnown := t.numbers[text]
	if !isKnown {
		if t.numbers == nil {
			t.numbers = map[string]int32{}
		}
		text = strings.Clone(text) // The text may be a small part of a long line.
		number = int32(len(t.Texts))
		t.numbers[text] = number
		t.Texts = append(t.Texts, text)
	}
	return number
}
