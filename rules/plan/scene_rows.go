package plan

import (
	"slices"

	"github.com/recod/recod/rules/expression"
)

// SceneRow is one row of a page whose rows are scenes. With Each, it stands for a row for each element of a list.
type SceneRow struct {
	// Gate belongs to the page's scene. It has the row's `when`, and the sources of Each and Params.
	*Gate
	Scene *Scene
	// Each gives a list, or is nil.
	Each *Expr
	// MostRows is how many rows this one may stand for. The rows that have Each share evenly what the limit on rows leaves.
	MostRows int
	// Params replace the request's own for this row.
	Params []RowParam
	// OwnSearches has the nearest sources whose results depend on Params.
	OwnSearches []*Source
	// Title is nil if the title is the row's key. It is evaluated with the row's params, and needs the sources in TitleNeeds.
	Title      *expression.Template
	TitleNeeds []*Source
	// Limit is the length of the row, or 0 for that of its scene.
	Limit int
	// Optional leaves the row out if its scene is refused. Otherwise the page is refused too.
	Optional bool
}

// RowParam is the value that a row gives to a param.
type RowParam struct {
	*Param
	Value *Expr
}

// WithRowScenes returns the scenes of a scene's rows, each once, and then the scene itself.
func (s *Scene) WithRowScenes() (all []*Scene) {
	for _, row := range s.SceneRows {
		if !slices.Contains(all, row.Scene) {
			all = append(all, row.Scene)
		}
	}
	return append(all, s)
}

// AllStages returns the stages of a scene, or of its rows' scenes.
func (s *Scene) AllStages() (all []*Stage) {
	for _, scene := range s.WithRowScenes() {
		all = append(all, scene.Stages...)
	}
	return all
}
