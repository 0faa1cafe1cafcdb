package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/spec"
)

// withoutSecrets hides each problem whose line may hold a secret, since problems end up in logs.
func withoutSecrets(problems Problems, files []File, catalog plan.Catalog) Problems {
	if len(problems) == 0 {
		return nil
	}
	var names []string
	for _, section := range sections(catalog) {
		names = append(names, section.Name)
	}
	type place struct {
		file string
		line int
	}
	isSecret := map[place]bool{}
	for _, file := range files {
		for _, line := range secretLines(spec.Lines(file.Data), names) {
			isSecret[place{file.Path, line}] = true
		}
	}
	for i, p := range problems {
		if isSecret[place{p.File, p.Line}] {
			problems[i] = p.Hide()
		}
	}
	return problems
}

var (
	firstWord     = regexp.MustCompile(`^\s*["']?(\w+)`)
	flowDocument  = regexp.MustCompile(`^(---)?\s*\{`)
	operatorKey   = regexp.MustCompile(`\b(` + strings.Join(plan.OperatorSections, "|") + `)["']?\s*:`)
	secretSetting = regexp.MustCompile(`(?i)(password|secret|token|api[_-]?key|webhook)\w*["']?\s*[:=]|://\S*@`)
)

// secretLines returns the numbers of the lines that are in an operators' section, or that look like a secret wherever they are.
// It goes by the text, because the file may not be valid YAML. sections are the names of all the top-level sections.
func secretLines(lines, sections []string) (numbers []int) {
	inSection := false
	inFlow := false // The document is one map in braces, so indentation does not show where a section starts or ends.
	topIndent := -1
	for i, line := range lines {
		text := strings.TrimLeft(line, " \t")
		indent := len(line) - len(text)
		if strings.HasPrefix(line, "---") {
			topIndent = -1
			inFlow = flowDocument.MatchString(line)
		} else if topIndent < 0 && text != "" && text[0] != '#' {
			topIndent = indent
			inFlow = inFlow || flowDocument.MatchString(line)
		}
		word := firstWord.FindStringSubmatch(line)
		switch {
		case inFlow:
			inSection = inSection || operatorKey.MatchString(line)
		case word == nil || indent > topIndent:
		case slices.Contains(sections, word[1]):
			inSection = slices.Contains(plan.OperatorSections, word[1])
		default: // This is a misspelt section, or a line that has lost its indentation.
			meant, _ := suggest.Closest(word[1], sections)
			inSection = inSection || slices.Contains(plan.OperatorSections, meant)
		}
		if inSection || secretSetting.MatchString(line) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}
