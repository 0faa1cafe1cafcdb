package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// redacted returns the lines of a file, with the operators' sections and the comments above them left blank. It returns
// nil if it cannot be sure which lines are in those sections.
func redacted(data []byte) []string {
	lines, keys, ok := spec.TopLevel(data)
	if !ok {
		return nil
	}
	for i, key := range keys {
		if key.Column != 1 {
			return nil
		}
		if !slices.Contains(plan.OperatorSections, key.Name) {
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
		for at := from; at < to; at++ {
			if lines[at] != "---" {
				lines[at] = ""
			}
		}
	}
	blankOldSettings(lines)
	return lines
}

var (
	comment          = regexp.MustCompile(`^\s*#`)
	commentedSection = regexp.MustCompile(`^[\s#]*#[\s#]*["']?(stores|plugins|alarms)["']?\s*:`)
	commentedSecret  = regexp.MustCompile(`(?i)(^|\s)#.*(password|secret|token)\w*["']?\s*[:=].*`)
)

// blankOldSettings blanks secrets that have been commented out: an operators' section, to the end of its comment block,
// and any other comment that gives a password, secret or token.
func blankOldSettings(lines []string) {
	inSection := false
	for i, line := range lines {
		inSection = commentedSection.MatchString(line) || inSection && comment.MatchString(line)
		if inSection {
			lines[i] = ""
		} else {
			lines[i] = commentedSecret.ReplaceAllString(line, "")
		}
	}
}
