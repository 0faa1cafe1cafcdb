package journal

import (
	"reflect"
	"strings"
	"testing"

	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/value"
)

func TestAVectorParamIsReadBackExactly(t *testing.T) {
	s := newSite(t)
	near := &plan.Param{Name: "near", Type: value.VectorType, Default: value.Missing(value.VectorType)}
	j := Open(Options{DataDir: s.dir, Params: []*plan.Param{near}, Logger: s.logger(), Settings: &plan.Journal{}, Metrics: s.metrics})
	line := event("7", "a")
	line.Params = params{"near": "1,0.30000000000000004,-2e-30"}
	s.must(j.AddEvent(line))
	j.Close()
	var got []params
	for line, err := range Read(s.dir) {
		s.must(err)
		got = append(got, line.Params)
	}
	if want := []params{{"near": []float64{1, 0.30000000000000004, -2e-30}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("the params are %v, want %v", got, want)
	}
}

func TestAParamOfNumbersAndTextsIsRefused(t *testing.T) {
	_, err := Parse(strings.Replace(eventText, `"params":{}`, `"params":{"near":[1,"a"]}`, 1))
	if err == nil || !strings.Contains(err.Error(), "both numbers and texts") {
		t.Errorf("the error is %v", err)
	}
}
