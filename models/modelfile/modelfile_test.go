package modelfile_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/recod/recod/models"
	"github.com/recod/recod/models/modelfile"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/value"
)

// fixtures returns the files that match a pattern. CI sets RECOD_MODEL_FIXTURES to a folder that it has just written.
func fixtures(t testing.TB, pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(cmp.Or(os.Getenv("RECOD_MODEL_FIXTURES"), "testdata"), pattern))
	if len(paths) == 0 {
		t.Fatalf("no fixture matches %s", pattern)
	}
	return paths
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// want is what a library answered. Contributions has every tenth row, with the expected score last.
type want struct {
	Rows          [][]any
	Predictions   []float64
	Contributions [][]float64
}

func (w *want) columns() (features []value.Column) {
	for i := range w.Rows[0] {
		c := value.Column{Type: value.NumberType}
		for _, row := range w.Rows {
			switch x := row[i].(type) {
			case string:
				c.Type = value.TextType
				c.Texts = append(c.Texts, x)
			case float64:
				c.Nums = append(c.Nums, x)
			default:
				c.Nums = append(c.Nums, math.NaN())
			}
		}
		features = append(features, c)
	}
	return features
}

func expectAnswers(t *testing.T, data []byte, wantPath string) {
	var w want
	if err := json.Unmarshal(read(t, wantPath), &w); err != nil {
		t.Fatal(err)
	}
	e, err := modelfile.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	features := w.columns()
	var declared []models.Feature
	for i, f := range e.Features {
		declared = append(declared, models.Feature{Name: f.Name, IsText: features[i].Texts != nil})
	}
	m, err := models.Bind(trees.NewScorer(e), declared)
	if err != nil {
		t.Fatal(err)
	}
	tolerance := 1e-12
	if e.Float32 {
		tolerance = 2e-6
	}
	rows := value.Heap.Sequence(len(w.Rows))
	scores := make([]float64, len(rows))
	m.Score(scores, m.Columns(value.Heap, features, rows), rows)
	for row, score := range scores {
		if !(math.Abs(score-w.Predictions[row]) <= tolerance) {
			t.Errorf("%v scores %v, want %v", w.Rows[row], score, w.Predictions[row])
		}
	}
	for i, theirs := range w.Contributions {
		ours, expected := m.Explain(features, int32(10*i))
		ours = append(ours, expected)
		for feature := range theirs {
			if !(math.Abs(ours[feature]-theirs[feature]) <= tolerance) {
				t.Fatalf("%v has the contributions %v, want %v", w.Rows[10*i], ours, theirs)
			}
		}
	}
}

func TestScoresAndContributionsAreThoseOfTheLibraries(t *testing.T) {
	for _, library := range []string{"lightgbm", "xgboost2", "xgboost3"} {
		for _, path := range fixtures(t, library+"/*.want") {
			t.Run(library+"/"+filepath.Base(path), func(t *testing.T) { expectAnswers(t, read(t, strings.TrimSuffix(path, ".want")), path) })
		}
	}
}

func TestATextModelCanBeSavedOnWindows(t *testing.T) {
	for _, name := range []string{"lightgbm/pandas.txt", "xgboost3/ndcg.json"} {
		path := fixtures(t, name)[0]
		text := bytes.ReplaceAll(read(t, path), []byte("\n"), []byte("\r\n"))
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
		expectAnswers(t, utf16, path+".want")
		expectAnswers(t, append([]byte("\ufeff"), text...), path+".want")
	}
}

func TestAWrittenModelGivesTheSameAnswers(t *testing.T) {
	for _, name := range []string{"lambdarank.txt", "binary.txt", "pandas.txt", "stump.txt"} {
		path := fixtures(t, "lightgbm/"+name)[0]
		e, err := modelfile.Parse(read(t, path))
		if err != nil {
			t.Fatal(err)
		}
		expectAnswers(t, modelfile.LightGBMText(e), path+".want")
	}
}

func TestWhatIsNotSupportedIsRefused(t *testing.T) {
	for pattern, reason := range map[string]string{
		"*/refused-linear.txt":  "has linear trees",
		"*/refused-linear.json": `has the booster "gblinear"`,
		"*/refused-classes.*":   "a model of many classes",
		"*/refused-hinge.json":  `has the objective "binary:hinge"`,
		"*/refused-ordered.txt": "which features its pandas categories belong to",
		"*/refused-names.json":  "categories that are not ASCII",
		"lightgbm/*.want":       "not a LightGBM text model",
	} {
		for _, path := range fixtures(t, pattern) {
			if _, err := modelfile.Parse(read(t, path)); err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s: got %v, want %q", path, err, reason)
			}
		}
	}
}

func TestAFileThatIsCutShortIsRefused(t *testing.T) {
	for _, name := range []string{"lightgbm/binary.txt", "xgboost3/ndcg.json", "xgboost3/logistic.ubj"} {
		data := read(t, fixtures(t, name)[0])
		for length := 0; length < len(data)-len("\npandas_categorical:null\n\n"); length += 17 {
			if _, err := modelfile.Parse(data[:length]); err == nil {
				t.Fatalf("%s was read from its first %d bytes", name, length)
			}
		}
	}
}

func TestADamagedTreeIsRefused(t *testing.T) {
	for _, c := range []struct{ name, old, damage string }{
		{"lightgbm/binary.txt", "left_child=", "left_child=0 0 0 0 0 0 0\nold="},
		{"lightgbm/binary.txt", "split_feature=", "split_feature=9"},
		{"lightgbm/binary.txt", "leaf_value=", "leaf_value=1 "},
		{"lightgbm/binary.txt", "\nTree=2", "\n"},
		{"xgboost3/ndcg.json", `"left_children":[1`, `"left_children":[0`},
		{"xgboost3/ndcg.json", `"split_indices":[`, `"split_indices":[0,`},
	} {
		data := bytes.Replace(read(t, fixtures(t, c.name)[0]), []byte(c.old), []byte(c.damage), 1)
		if _, err := modelfile.Parse(data); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%s with %q: got %v", c.name, c.damage, err)
		}
	}
}

// FuzzParse checks that whatever is read can be scored, and that the fast path then agrees with a walk.
func FuzzParse(f *testing.F) {
	for _, name := range []string{"lightgbm/binary.txt", "lightgbm/pandas.txt", "xgboost2/ndcg.json", "xgboost3/dart.json", "xgboost3/pandas.ubj"} {
		f.Add(read(f, fixtures(f, name)[0]), 1.5)
	}
	f.Fuzz(func(t *testing.T, data []byte, x float64) {
		e, err := modelfile.Parse(data)
		if err != nil {
			return
		}
		var row []float64
		var columns []trees.Column
		for range e.Features {
			row = append(row, x)
			columns = append(columns, trees.Column{x})
		}
		s := trees.NewScorer(e)
		score := []float64{0}
		s.Score(score, columns, []int32{0})
		if want := e.Link.Apply(e.Raw(row)); score[0] != want || !value.Finite(want) {
			t.Errorf("the score is %v, and a walk gives %v", score[0], want)
		}
		e.Contributions(row)
	})
}
