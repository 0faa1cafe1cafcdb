package journal

import (
	"reflect"
	"strings"
	"testing"
)

func TestSkimmingDropsAPagesItemsAndFeatures(t *testing.T) {
	line, err := Parse(string(appendSkimmed(nil, []byte(pageText))))
	if err != nil || line.Items != nil || line.Samples != nil {
		t.Errorf("the page is %+v, %v", line, err)
	}
}

// FuzzSkim checks that skimming changes nothing else in any line that a Journal writes.
func FuzzSkim(f *testing.F) {
	for _, text := range []string{pageText, rowsText, eventText, assignedText} {
		f.Add(text)
	}
	f.Add(strings.Replace(pageText, `"7"`, `"},\"items\":[],\"page_id\":,\"features\":{"`, 1))
	f.Add(strings.Replace(pageText, `"limit"`, `"assignments":{"a":{"user":"1"},"seed":{"user":"2"},"features":{"user":"3"}},"limit"`, 1))
	f.Fuzz(func(t *testing.T, text string) {
		line, err := Parse(text)
		if err != nil {
			return
		}
		written := encoded(0, line)
		want, _ := Parse(written)
		got, err := Parse(string(appendSkimmed(nil, []byte(written))))
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		if want.IsPage() {
			got.Items, got.Samples = want.Items, want.Samples
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is skimmed as %+v", written, got)
		}
	})
}
