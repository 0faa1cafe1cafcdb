package importer

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

// These folders hold what NumPy, pandas, PyTorch, Spark and others wrote, each by the write.py that is there too.
const (
	vectors      = "testdata/vectors/"
	sparkVectors = "testdata/spark-vectors/"
)

// bothVectors is what the good files in those folders store.
const bothVectors = "r_7=9 [0.5 -2 0 0.0625 0 0 0 0 0 1 1024]; r_8=9 [0 1 2 3 4 5 6 7 8 9 -1.125]"

func vectorFrom(column string) Options { return Options{Fields: map[string]string{"vec": column}} }

// expectBothVectors loads each file in a folder of vectors, which must have at least the given number of files.
func expectBothVectors(t *testing.T, folder string, files int) {
	t.Helper()
	paths, _ := filepath.Glob(vectors + folder + "/*")
	if len(paths) < files {
		t.Fatalf("there are only %q", paths)
	}
	for _, path := range paths {
		expectOutcome(t, path, loadPath(t, "record", path, Options{}), bothVectors)
	}
}

func TestVectorsAsLibrariesWriteThem(t *testing.T) {
	expectBothVectors(t, "column", 20)
}

func TestSparksVectors(t *testing.T) {
	for _, name := range []string{"parquet", "json", "csv", "pandas.csv"} {
		path := sparkVectors + name
		expectOutcome(t, path, loadPath(t, "record", path, Options{}), bothVectors)
		expectOutcome(t, path, loadPath(t, "record", path, vectorFrom("zeros")), "r_7=9 [0 0]; r_8=9")
		expectOutcome(t, path, loadPath(t, "record", path, vectorFrom("hashed")),
			`error: hashed: the sparse vector's size is "262144", and must be from 0 to 4096`)
	}
	const valuesAlone = "r_7=9 [0.5 -2 0.0625 1 1024]; r_8=9 [0 1 2 3 4 5 6 7 8 9 -1.125]"
	expectOutcome(t, "vec.values", loadPath(t, "record", sparkVectors+"parquet", vectorFrom("vec.values")), valuesAlone)
}

func TestADamagedSparkVectorIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`"(4096,[],[])"`:                             "r_1=9 [0" + strings.Repeat(" 0", 4095) + "]",
		`"(4097,[],[])"`:                             "error: in:1: vec: the sparse vector's size",
		`"(99999999999999999999,[],[])"`:             "error: size",
		`"(3,[0,1],[1.0])"`:                          "error: differ in number: 2 and 1",
		`"(3,[3],[1.0])"`:                            `error: the index "3"`,
		`"(3,[-1],[1.0])"`:                           `error: the index "-1"`,
		`"(3,[1,1],[1.0,2.0])"`:                      `error: the index "1"`,
		`"(3,[1],[NaN])"`:                            "error: element 2 of 3 is blank, null or NaN",
		`{"type":0,"size":-1,"values":[]}`:           "error: size",
		`{"type":0,"indices":[0],"values":[1]}`:      "error: size",
		`{"type":2,"values":[1]}`:                    "error: not one of Spark's vectors",
		`{"type":1}`:                                 "error: not one of Spark's vectors",
		`{"type":1,"values":[1,"Infinity"]}`:         "error: element 2 of 2 is infinite",
		`{"type":1,"size":null,"values":[0.5,1E-4]}`: "r_1=9 [0.5 0.0001]",
	} {
		got, _ := loadText(t, "record", `{"key":1,"vec":`+text+"}", Options{})
		expectOutcome(t, text, got, want)
	}
}

func TestAVectorThatIsNotAllFiniteNumbersIsRefused(t *testing.T) {
	const missing = "vec: element 2 of 2 is blank, null or NaN"
	const infinite = "vec: element 2 of 2 is infinite"
	const nested = "vec: it has arrays inside an array"
	for name, want := range map[string]string{
		"nan.csv":             ":3: " + missing,
		"nan.parquet":         ":2: " + missing,
		"nan.jsonl":           ":2: vec: it has NaN",
		"null.csv":            ":3: " + missing,
		"null.parquet":        ":2: " + missing,
		"null.jsonl":          ":2: " + missing,
		"inf.csv":             ":3: " + infinite,
		"inf.parquet":         ":2: " + infinite,
		"inf.jsonl":           ":2: vec: it has Infinity",
		"ragged.csv":          ":2: " + nested,
		"ragged.jsonl":        ":1: " + nested,
		"ragged.parquet":      ": vec: it is nested",
		"torch-batch.csv":     ":2: " + nested,
		"numpy-truncated.csv": `:3: vec: "[1. 1. 1. ... 1. 1. 1.]" is a list that was cut short`,
		"torch-truncated.csv": `:3: vec: "tensor([1., 1., 1.,  ..., 1., 1., 1.])" is a list that was cut short`,
	} {
		expectOutcome(t, name, loadPath(t, "record", vectors+"refused/"+name, Options{}), "error: "+name+want)
	}
}

func TestTheEdgesOfFloat16(t *testing.T) {
	for bits, want := range map[uint16]cell{ // as NumPy reads them
		0x0001: {text: "0.00000005960464477539063", number: true},
		0x03ff: {text: "0.00006097555160522461", number: true},
		0x0400: {text: "0.00006103515625", number: true},
		0xae66: {text: "-0.0999755859375", number: true},
		0x67ff: {text: "2047", number: true},
		0x6800: {text: "2048", number: true, rounded: true},
		0x7bff: {text: "65504", number: true, rounded: true},
		0xfc00: {text: "-Inf", number: true, rounded: true},
		0x7e00: {},
	} {
		got, err := float16Cell(parquet.FixedLenByteArrayValue(binary.LittleEndian.AppendUint16(nil, bits)))
		if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%#04x is %v, %v; want %v", bits, got, err, want)
		}
	}
}
