package ruletest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/recod/recod/engine/internal/request"
	"github.com/recod/recod/rules/frame"
	"github.com/recod/recod/rules/plan"
)

var errListed = errors.New("the test lists it as failing")

type failingStep struct{}

func (failingStep) Apply(*frame.Call) error { return errListed }

// idleStep stands in for a built model, since a test must give the same page after every build.
type idleStep struct{}

func (idleStep) Apply(*frame.Call) error { return nil }

// sceneOf returns a copy of a scene for a test, in which the plugins and models that the test lists as failing do fail. No source has to
// exist in the copy, because data that a test does not give is empty.
func sceneOf(t *plan.Test, planned *plan.Scene) *plan.Scene {
	scene := *planned
	scene.SceneRows = nil
	for _, original := range planned.SceneRows {
		row := *original
		row.Scene = sceneOf(t, row.Scene)
		scene.SceneRows = append(scene.SceneRows, &row)
	}
	scene.SourceUses = slices.Clone(scene.SourceUses)
	for i := range scene.SourceUses {
		scene.SourceUses[i].MustExist = false
	}
	scene.Stages = nil
	for _, original := range planned.Stages {
		stage := *original
		switch {
		case stage.Plugin != nil && slices.Contains(t.FailingSteps, stage.Plugin.Name),
			stage.Model != nil && slices.Contains(t.FailingSteps, stage.Model.Name):
			stage.Step = failingStep{}
		case stage.Model != nil && stage.Model.IsBuilt():
			stage.Step = idleStep{}
		}
		scene.Stages = append(scene.Stages, &stage)
	}
	return &scene
}

// failedUserSteps returns a line for each plugin or added step that failed unexpectedly. The page can look right even
// though the step was skipped.
func failedUserSteps(t *plan.Test, degraded []request.Failure) (report []string) {
	for _, f := range degraded {
		ofUser := slices.ContainsFunc(t.Scene.AllStages(), func(s *plan.Stage) bool { return s.UserCode && s.Name == f.Name })
		if _, skipped := errors.AsType[request.SkippedError](f.Err); skipped && ofUser && t.Expect.Degraded == nil && !errors.Is(f.Err, errListed) {
			report = append(report, fmt.Sprintf("the step %s failed; if it should, expect degraded: [%[1]s]", f.Name))
		}
	}
	return report
}
