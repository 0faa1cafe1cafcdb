package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// hiddenLine is the marker that the editor has in place of a hidden line, or of a hidden comment at the end of a line.
const hiddenLine = "# (hidden)"

// redacted returns the lines of a file, with markers for the operators' sections and the comments around them. It returns
// nil if it cannot be sure which lines are in those sections.
func redacted(data []byte) []string {
	lines, keys, ok := spec.TopLevel(data)
	if !ok {
		return nil
	}
	// This comes first, because it would take a marker for part of a comment.
	shown := withoutOldSettings(lines)
	for i, key := range keys {
		if key.Column != 1 {
			return nil
		}
		if !isOperatorSection(key) {
			continue
		}
		from := key.Line - 1
		to := len(lines)
		for from > 0 && strings.HasPrefix(lines[from-1], "#") {
			from--
		}
		if i+1 < len(keys) {
			to = keys[i+1].Line - 1
		}
		for to > from && (isBlank(lines[to-1]) || lines[to-1] == "---") {
			to--
		}
		for at := from; at < to; at++ {
			if lines[at] != "---" {
				shown[at] = hiddenLine
			}
		}
	}
	return shown
}

func isOperatorSection(key spec.Key) bool { return slices.Contains(plan.OperatorSections, key.Name) }

var (
	comment          = regexp.MustCompile(`^\s*#`)
	commentedSection = regexp.MustCompile(`^[\s#]*#[\s#]*["']?(` + strings.Join(plan.OperatorSections, "|") + `)["']?\s*:`)
	commentedSecret  = regexp.MustCompile(`(?i)(^|\s)#.*(password|secret|token|api[_-]?key)\w*["']?\s*[:=].*`)
)

// withoutOldSettings returns lines with markers for the secrets that have been commented out: an operators' section, to the end
// of its comment block, and any other comment that gives a password, secret, token or API key.
func withoutOldSettings(lines []string) []string {
	shown := slices.Clone(lines)
	inSection := false
	for i, line := range lines {
		inSection = commentedSection.MatchString(line) || inSection && comment.MatchString(line)
		switch rest := withoutSecretComment(line); {
		case inSection || rest != line && isBlank(rest):
			shown[i] = hiddenLine
		case rest != line:
			shown[i] = rest + " " + hiddenLine
		}
	}
	return shown
}

func withoutSecretComment(line string) string { return commentedSecret.ReplaceAllString(line, "") }

// editorLines splits a text from the editor into lines.
func editorLines(text string) (lines []string, endsInNewline bool) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines, strings.HasSuffix(text, "\n")
}

// isMarker reports whether a line has only a marker.
func isMarker(line string) bool { return strings.TrimSpace(line) == hiddenLine }

// withoutMarker returns a line without the marker that it is, or that it ends with.
func withoutMarker(line string) string {
	if isMarker(line) {
		return ""
	}
	return strings.TrimSuffix(line, " "+hiddenLine)
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

// isContent reports whether a line is neither blank nor a comment.
func isContent(line string) bool { return !isBlank(line) && !comment.MatchString(line) }
