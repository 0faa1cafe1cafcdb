package importer

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestALogWithNoTimeColumn(t *testing.T) {
	const refusal = "name the right one with --time COLUMN, or give --no-time"
	for _, c := range []struct {
		file    string
		options LogOptions
		want    string
	}{
		{"user,item\nann,a\n", LogOptions{}, "ann a 0"},
		{"user,item,rating,Play Count\nann,a,5,2\n", LogOptions{}, "ann a 0"},
		{`{"user":"ann","item":"a"}`, LogOptions{}, "ann a 0"},
		{"user,item,rating,timestamp\nann,a,5,1\n", LogOptions{}, refusal},
		{"user,item,date_id\nann,a,20240101\n", LogOptions{}, refusal},
		{"user,item,Zeitpunkt\nann,a,1\n", LogOptions{SkipBlank: true}, refusal},
		{`{"user":"ann","item":"a","watched_at":1}`, LogOptions{}, refusal},
		{"user,item,ts\nann,a,1\n", LogOptions{NoTime: true}, "ann a 0"},
		{"user,item,time\nann,a,junk\n", LogOptions{NoTime: true}, "ann a 0"},
		{"user,item\nann,a\n", LogOptions{Time: "ts"}, `there is no column "ts"`},
		{"user,item\nann,a\n", LogOptions{Until: time.Unix(9, 0)}, "--until needs a column of times"},
	} {
		if got := readLog(Stream("in", strings.NewReader(c.file)), c.options); !strings.Contains(got, c.want) {
			t.Errorf("%q with %+v: got %s, want %s", c.file, c.options, got, c.want)
		}
	}
}

func TestThePartsOfALogAllHaveTimesOrNone(t *testing.T) {
	const timed, untimed = "user,item,time\nann,a,1\n", "user,item\nann,b\n"
	for _, parts := range [][]string{{timed, untimed}, {untimed, timed}} {
		dir := t.TempDir()
		for i, name := range []string{"1.csv", "2.csv"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(parts[i]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		in, _ := Path(dir)
		if got := readLog(in, LogOptions{}); !strings.Contains(got, "time: the value is missing") {
			t.Errorf("%q: got %s", parts, got)
		}
	}
}

func TestAMissingIDIsNoUser(t *testing.T) {
	const refusal = "in:2: user: the value is missing; --skip-blank skips such rows"
	for missing, mayBeReal := range map[string]bool{"NaN": true, "None": true, "#N/A": true, "undefined": true, "NULL": false, `\N`: false} {
		file := "user,item,time\n" + missing + ",a,1\nNan Li,b,2\n"
		log := func() Input { return Stream("in", strings.NewReader(file)) }
		if got := readLog(log(), LogOptions{}); !strings.HasPrefix(got, refusal) || strings.Contains(got, "--ids text") != mayBeReal {
			t.Errorf("%s: got %s", missing, got)
		}
		if got := readLog(log(), LogOptions{SkipBlank: true}); got != "Nan Li b 2000" {
			t.Errorf("%s with --skip-blank: got %s", missing, got)
		}
		_, err := ReadLog(log(), LogOptions{}, Options{IDs: TextIDs}, func(*LogRow) error { return nil })
		if (err == nil) != mayBeReal {
			t.Errorf("%s with --ids text: got %v", missing, err)
		}
	}
}
