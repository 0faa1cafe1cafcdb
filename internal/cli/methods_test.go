package cli

import (
	"fmt"
	"strings"
	"testing"
)

// newYear is 1 January 2024, as a Unix time.
const newYear = 1_704_067_200

// rowsOf returns n rows of a log, with no header.
func rowsOf(n int, row func(i int) (user, item string, at int64)) string {
	var rows strings.Builder
	for i := range n {
		user, item, at := row(i)
		fmt.Fprintf(&rows, "%s,%s,%d\n", user, item, at)
	}
	return rows.String()
}

const logHeader = "user,item,time\n"

func TestAHistoryIsWholeByDefault(t *testing.T) {
	s := emptySite(t, keyed("history", "history"))
	s.save("more.yaml", `scenes: {unseen: {recall: [{from: '["v0", "v11999", "new"]'}], never: [history], timeout: 1m}}`)
	s.build(logHeader + rowsOf(12_000, func(i int) (string, string, int64) { return "ann", fmt.Sprint("v", i), newYear + int64(i) }))
	s.expectList("unseen", "ann", "new")
}
