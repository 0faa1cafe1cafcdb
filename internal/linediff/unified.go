package linediff

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// contextLines is the most unchanged lines that a hunk has on each side.
const contextLines = 3

// Part is a run of lines of a file, before and after an edit. Each line has its line end, except perhaps the file's last.
type Part struct {
	Old, New []string
	// OldAt and NewAt are the numbers of lines that the file has above the part, before and after the edit.
	OldAt, NewAt int
}

// Hunks returns the hunks of a unified diff for a part. They quote no line from outside the part.
//
// go-udiff's own writer is no use here: it cannot limit a hunk's context, and misnumbers a hunk that has none.
func Hunks(p Part) string {
	var out strings.Builder
	for changes := lcs.DiffLines(p.Old, p.New); len(changes) > 0; {
		n := 1
		for n < len(changes) && changes[n].Start-changes[n-1].End <= 2*contextLines {
			n++
		}
		p.writeHunk(&out, changes[:n])
		changes = changes[n:]
	}
	return out.String()
}

func (p Part) writeHunk(out *strings.Builder, changes []lcs.Diff) {
	first, last := &changes[0], &changes[len(changes)-1]
	// patch takes a hunk with less context on one side to be at an end of the file. So both sides get the same.
	context := min(contextLines, first.Start, len(p.Old)-last.End)
	// A hunk that quotes no line would apply anywhere, and more than once. So it rewrites a neighbour, if it has one.
	if context == 0 && first.Start == last.End {
		if first.Start > 0 {
			first.Start--
			first.ReplStart--
		} else if last.End < len(p.Old) {
			last.End++
			last.ReplEnd++
		}
	}
	fmt.Fprintf(out, "@@ -%s +%s @@\n",
		lineRange(p.OldAt+first.Start-context, p.OldAt+last.End+context),
		lineRange(p.NewAt+first.ReplStart-context, p.NewAt+last.ReplEnd+context))
	at := first.Start - context
	for _, change := range changes {
		writeLines(out, " ", p.Old[at:change.Start])
		writeLines(out, "-", p.Old[change.Start:change.End])
		writeLines(out, "+", p.New[change.ReplStart:change.ReplEnd])
		at = change.End
	}
	writeLines(out, " ", p.Old[at:at+context])
}

// lineRange formats the lines from one index up to another. An empty range is named after the line above it.
func lineRange(from, to int) string {
	if from == to {
		return fmt.Sprintf("%d,0", from)
	}
	return fmt.Sprintf("%d,%d", from+1, to-from)
}

func writeLines(out *strings.Builder, prefix string, lines []string) {
	for _, line := range lines {
		out.WriteString(prefix + line)
		if !strings.HasSuffix(line, "\n") {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

// Header returns the two lines that start a file's diff, for patch -p1. path is relative, and has forward slashes.
func Header(path string) string {
	return fmt.Sprintf("--- %s\n+++ %s\n", fileName("a/"+path), fileName("b/"+path))
}

// fileName writes a name as git does. A tab ends a name that has spaces, and a name with stranger characters is quoted as in C.
func fileName(name string) string {
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if b < ' ' || b == '"' || b == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	switch {
	case escaped.Len() > len(name) || strings.HasSuffix(name, " "):
		return `"` + escaped.String() + `"`
	case strings.Contains(name, " "):
		return name + "\t"
	}
	return name
}
