package importer

import (
	"testing"

	"github.com/recod/recod/internal/spelling"
)

func TestANumberInATimeField(t *testing.T) {
	expectLoads(t, []loadCase{
		{"record", `{"key":1,"at":1813}`, Options{}, "r_1=9 1813-01-01 00:00:00 +0000 UTC"},
		{"record", "key,at\n1,800\n", Options{}, "error: in:2: at: 800 could be a year, a day number or a Unix time, so its unit is in doubt: say which with --times"},
		{"record", "key,at\n1,45322\n", Options{TimeUnit: spelling.ExcelDays}, "r_1=9 2024-01-31 00:00:00 +0000 UTC"},
	})
}
