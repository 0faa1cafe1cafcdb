package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/recod/recod/internal/linediff"
)

// EditedFile is one file of a draft.
type EditedFile struct {
	Path string `json:"path"`
	// Base is the editable text that the edits began from, and Text is the result of the edits.
	Base string `json:"base"`
	Text string `json:"text"`
	// Conflict is set if the edits cannot be carried over to the active file, or there is no such file.
	Conflict bool `json:"conflict,omitempty"`
}

// Rebase carries a draft's edits over to the active files. It returns every active file, and then the edited files that are gone.
func (r Rules) Rebase(draft []EditedFile) ([]EditedFile, error) {
	edited := map[string]EditedFile{}
	for _, file := range draft {
		if _, isRepeated := edited[file.Path]; isRepeated {
			return nil, fmt.Errorf("the draft has the file %.200q twice", file.Path)
		}
		edited[file.Path] = file
	}
	var all []EditedFile
	for _, file := range r.Editable() {
		all = append(all, edited[file.Path].rebased(file.Path, string(file.Data)))
		delete(edited, file.Path)
	}
	for _, file := range draft {
		if _, isGone := edited[file.Path]; isGone && file.Text != file.Base {
			file.Conflict = true
			all = append(all, file)
		}
	}
	return all, nil
}

// rebased returns the file with its edits applied to the editable text of the active file.
func (f EditedFile) rebased(path, active string) EditedFile {
	unedited := EditedFile{Path: path, Base: active, Text: active}
	f.Conflict = false
	switch {
	case f.Text == f.Base:
		return unedited
	case f.Base == active:
		return f
	case f.isSavedAs(active):
		return unedited
	}
	merged, ok := linediff.Merge(f.Base, f.Text, active)
	if !ok {
		f.Conflict = true
		return f
	}
	f.Text = merged
	if f.isSavedAs(active) {
		return unedited
	}
	f.Base = active
	return f
}

// isSavedAs reports whether an editable text has the file's edits and no others. Markers and blank lines may differ, since a patch
// ignores what was done to the markers.
func (f EditedFile) isSavedAs(active string) bool {
	text := paragraphsOf(f.Text)
	saved := paragraphsOf(active)
	// A comment that was typed beside a hidden section, or that names a secret, is itself hidden once it has been saved.
	hidesMore := strings.Count(active, hiddenLine) > strings.Count(f.Base, hiddenLine)
	return slices.EqualFunc(text, saved, func(a, b paragraph) bool {
		if hidesMore && b.hasMarker {
			return withoutSecretComment(a.content) == b.content && isSubsequence(b.comments, a.comments)
		}
		return a.content == b.content && slices.Equal(a.comments, b.comments)
	})
}

// paragraph is a line of YAML with the comments above it. The last paragraph of a text has only comments.
type paragraph struct {
	comments  []string
	content   string
	hasMarker bool
}

func paragraphsOf(text string) []paragraph {
	lines, _ := editorLines(text)
	all := []paragraph{{}}
	for _, line := range lines {
		last := &all[len(all)-1]
		visible := withoutMarker(line)
		last.hasMarker = last.hasMarker || visible != line
		if isContent(visible) {
			last.content = visible
			all = append(all, paragraph{})
		} else if !isBlank(visible) {
			last.comments = append(last.comments, visible)
		}
	}
	return all
}

// isSubsequence reports whether all has the lines of some, in their order.
func isSubsequence(some, all []string) bool {
	for _, line := range all {
		if len(some) > 0 && some[0] == line {
			some = some[1:]
		}
	}
	return len(some) == 0
}
