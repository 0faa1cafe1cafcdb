package plugintest

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"
)

// Vector is one of the ABI's test vectors.
type Vector struct {
	Name  string
	Takes struct {
		Now    float64
		Seed   uint64 `json:",string"`
		IDs    []string
		Scores []float64
		Values []Column
	}
	Gives struct {
		Error   string
		Rows    []int32
		Scores  []float64
		Outputs []Column
	}
	Batch, Reply Hex
}

// Column is a named column of a Vector.
type Column struct {
	Name, Type string
	Values     []any
}

// Hex is bytes that JSON holds as hexadecimal text.
type Hex []byte

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hex) UnmarshalText(text []byte) (err error) {
	*h, err = hex.DecodeString(string(text))
	return err
}

// Vectors reads the test vectors, given the path to the root of the module.
func Vectors(t testing.TB, root string) (vectors []Vector) {
	t.Helper()
	text, err := os.ReadFile(root + "/plugins/sdk/testdata/vectors.json")
	if err == nil {
		err = json.Unmarshal(text, &vectors)
	}
	if err != nil || len(vectors) == 0 {
		t.Fatal("reading the vectors: ", err)
	}
	return vectors
}
