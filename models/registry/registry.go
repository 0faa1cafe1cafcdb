// Package registry keeps built models in a store, where nodes pick them up. docs/formats.md specifies the keys.
package registry

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/models"
	"github.com/recod/recod/models/modelfile"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/store"
)

const (
	formatVersion = 1
	// keptModels bounds the models that are kept for nodes which still have earlier rules.
	keptModels = 8
	partBytes  = 256 << 10
)

// ErrNotBuilt means that storage has no model of some name.
var ErrNotBuilt = errors.New("the model has not been built yet: `recod build` trains it, and publishes it if it helps")

// errChanged means that the stored models were trained by rules that have since changed.
var errChanged = errors.New("`recod build` must train the model again")

var errDamaged = errors.New("a part of the stored model is lost or damaged: `recod build` trains it again")

// PageKind is the kind of page that a model's examples come from.
type PageKind string

// The kinds of page. Their values are stored, and are shown to users.
const (
	Visit      PageKind = "visit"
	LoggedPage PageKind = "logged page"
	ServedPage PageKind = "served page"
)

// Report says how a model was built.
type Report struct {
	Built    time.Time `json:"built"`
	Method   string    `json:"method"`
	Scene    string    `json:"scene"`
	From     PageKind  `json:"from"`
	Pages    int       `json:"pages"`
	Examples int       `json:"examples"`
	// MostExamples is the limit that the rules set.
	MostExamples int `json:"most_examples"`
	// NDCG and NDCGWithout are the scene's scores on the validation pages, with the model and without it.
	NDCG            float64 `json:"ndcg"`
	NDCGWithout     float64 `json:"ndcg_without"`
	ValidationPages int     `json:"validation_pages"`
	// AtStep means that the scores are instead for the model's own order, and for the order in which the items came to its step.
	AtStep bool `json:"at_step,omitempty"`
	// Propensities has the estimated chance that users look at each of the first positions. It is nil unless the pages were shown.
	Propensities []float64 `json:"propensities,omitempty"`
}

// header lists the stored models of one name, the latest first.
type header struct {
	Version int     `json:"version"`
	Models  []entry `json:"models"`
}

type entry struct {
	Report
	Features []models.Feature `json:"features"`
	// Output is the [plan.Model.Output] of the rules.
	Output string `json:"output"`
	// Slot is in the keys of the parts.
	Slot   int    `json:"slot"`
	Parts  int    `json:"parts"`
	SHA256 string `json:"sha256"`
}

// Shelf is where one build has stored the models of one name.
type Shelf struct {
	Declared *plan.Model
	Store    store.Store
	// Prefix starts the shelf's keys.
	Prefix string
}

// Stored is a model that has been read from its shelf.
type Stored struct {
	*models.Model
	Report
}

const headerName = "header"

func partName(slot, part int) string { return fmt.Sprintf("%d:%d", slot, part) }

func (s Shelf) headerKey() store.Key { return store.Key{Name: s.Prefix + headerName} }

func (s Shelf) readHeader(ctx context.Context) (header, error) {
	h := header{Version: formatVersion}
	result := store.ReadAll(ctx, s.Store, s.headerKey())[0]
	if !result.Found {
		return h, result.Err
	}
	err := json.Unmarshal(result.Bytes, &h)
	if h.Version != formatVersion {
		return h, fmt.Errorf("the stored model is in format %d, and this recod reads format %d: use a newer recod", h.Version, formatVersion)
	}
	if err != nil {
		return h, fmt.Errorf("the key %q is damaged, so remove it: %w", s.headerKey().Name, err)
	}
	return h, nil
}

// Next returns the content of the shelf that is to follow this one, by the end of each key. It has an ensemble that was trained on
// the declared features. It also has the latest model of each other version of the rules, which some nodes may still have.
func (s Shelf) Next(ctx context.Context, e *trees.Ensemble, report Report) (map[string][]byte, error) {
	earlier, err := s.readHeader(ctx)
	if err != nil {
		return nil, err
	}
	text := modelfile.LightGBMText(e)
	if len(text) > limit.ModelFileBytes {
		return nil, fmt.Errorf("the model is larger than the limit of %d MiB: give it fewer trees or leaves", limit.ModelFileBytes>>20)
	}
	content := map[string][]byte{}
	h := header{Version: formatVersion}
	add := func(e entry, text []byte) {
		e.Slot = len(h.Models)
		e.Parts = 0
		for part := range slices.Chunk(text, partBytes) {
			content[partName(e.Slot, e.Parts)] = part
			e.Parts++
		}
		h.Models = append(h.Models, e)
	}
	add(entry{Report: report, Features: s.Declared.Features, Output: s.Declared.Output(), SHA256: digestOf(text)}, text)
	for _, e := range earlier.Models {
		if len(h.Models) == keptModels || slices.ContainsFunc(h.Models, e.hasSameRules) {
			continue
		}
		text, err := s.readText(ctx, e)
		if err == nil {
			add(e, text)
		} else if !errors.Is(err, errDamaged) {
			return nil, err
		}
	}
	content[headerName], err = json.Marshal(h)
	return content, err
}

func (e entry) hasSameRules(other entry) bool {
	return e.Output == other.Output && models.Signature(e.Features) == models.Signature(other.Features)
}

func digestOf(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }

// Read returns the latest model that suits the rules.
func (s Shelf) Read(ctx context.Context) (*Stored, error) {
	h, err := s.readHeader(ctx)
	if err != nil {
		return nil, err
	}
	if len(h.Models) == 0 {
		return nil, ErrNotBuilt
	}
	at := slices.IndexFunc(h.Models, func(e entry) bool { return s.checkSuits(e) == nil })
	if at < 0 {
		return nil, s.checkSuits(h.Models[0])
	}
	e := h.Models[at]
	text, err := s.readText(ctx, e)
	if err != nil {
		return nil, err
	}
	ensemble, err := modelfile.Parse(text)
	if err != nil {
		return nil, err
	}
	model, err := models.Bind(trees.NewScorer(ensemble), s.Declared.Features)
	if err != nil {
		return nil, err
	}
	return &Stored{model, e.Report}, nil
}

// checkSuits returns an error unless the rules expect a model's kind of score, and still compute each of its features as they did.
// They may have gained others.
func (s Shelf) checkSuits(e entry) error {
	if wanted := s.Declared.Output(); e.Output != wanted {
		return fmt.Errorf("the stored model is by %s, and the rules now ask for %s, so %w", e.Output, wanted, errChanged)
	}
	for _, f := range e.Features {
		at := slices.IndexFunc(s.Declared.Features, func(d models.Feature) bool { return d.Name == f.Name })
		if at < 0 {
			return fmt.Errorf("the rules no longer have the feature %s, so %w", f.Name, errChanged)
		}
		if s.Declared.Features[at].Definition != f.Definition {
			return fmt.Errorf("the feature %s, or something that it reads, has changed, so %w", f.Name, errChanged)
		}
	}
	return nil
}

func (s Shelf) readText(ctx context.Context, e entry) (text []byte, _ error) {
	for part := range min(e.Parts, limit.ModelFileBytes/partBytes) {
		result := store.ReadAll(ctx, s.Store, store.Key{Name: s.Prefix + partName(e.Slot, part)})[0]
		if result.Err != nil {
			return nil, result.Err
		}
		text = append(text, result.Bytes...)
	}
	if digestOf(text) != e.SHA256 {
		return nil, errDamaged
	}
	return text, nil
}
