package eventlog

import (
	"reflect"
	"testing"
)

func TestEachEventKeepsItsOwnVectorParam(t *testing.T) {
	var c Collector
	reused := []float64{0, 0.5}
	for i := range 2 {
		reused[0] = float64(i)
		if err := c.Add(Event{Name: Watch, User: "ann", Time: int64(i), Items: []string{"a"}, Params: map[string]any{"near": reused}}); err != nil {
			t.Fatal(err)
		}
	}
	var got []any
	for e := range c.Finish().Events() {
		got = append(got, e.Params["near"])
	}
	if want := []any{[]float64{0, 0.5}, []float64{1, 0.5}}; !reflect.DeepEqual(got, want) {
		t.Errorf("the vectors are %v, want %v", got, want)
	}
}
