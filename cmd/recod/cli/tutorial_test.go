package cli

import (
	"regexp"
	"strings"
	"testing"
)

func TestTheTutorial(t *testing.T) {
	t.Parallel()
	followPage(t, readDoc(t, "docs/tutorial.md"), containsExcerpt)
}

// containsExcerpt reports whether printed contains the excerpt, in which … stands for any text.
func containsExcerpt(printed, excerpt string) bool {
	pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(excerpt)), "…", "(?s:.*)")
	return regexp.MustCompile(pattern).MatchString(printed)
}
