package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/models"
	"github.com/recod/recod/models/modelfile"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/train/eval"
)

// getModel runs `recod get` for a model.
func (a *app) getModel(ctx context.Context, m *plan.Model, lease *tier.Lease, saveTo string) error {
	switch {
	case m.Scene == nil:
		return fmt.Errorf("no scene runs the model %s: add the step model: %[1]s", m.Name)
	case !m.IsBuilt() && saveTo != "":
		return usagef("%s already comes from a file, so there is nothing to save", m.Name)
	case saveTo != "" && holdsOtherData(saveTo):
		return usagef("--save would replace %s, which is not a model", saveTo)
	case !m.IsBuilt():
		a.printf("model %s: %s, from a file", m.Name, plural(len(m.FromFile.Trees), "tree"))
		a.printImportance(m, m.FromFile)
		return nil
	}
	shelf, err := lease.Shelf(m)
	if err != nil {
		return err
	}
	stored, err := shelf.Read(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", m.Name, err)
	}
	a.printf("model %s: %s, in %s", m.Name, plural(len(stored.Trees), "tree"), m.Store.Name)
	a.printf("  built %s, at %s, by %s from %s", ago(stored.Built), stored.Built.Format(time.RFC3339), stored.Method, describeExamples(stored.Report))
	a.printf("  validated %s", eval.DescribeValidation(stored.Report))
	if stored.Propensities != nil {
		a.printf("  the chance that each position is looked at: %s", strings.Trim(fmt.Sprintf("%.2f", stored.Propensities), "[]"))
	}
	a.printImportance(m, stored.Model)
	if saveTo == "" {
		return nil
	}
	err = replaceFile(saveTo, func(to io.Writer) error {
		_, err := to.Write(modelfile.LightGBMText(stored.Ensemble))
		return err
	})
	if err == nil {
		a.printf("saved it to %s", saveTo)
	}
	return err
}

// holdsOtherData reports whether a path is that of a file which has something in it, and is not a model.
func holdsOtherData(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return false
	}
	if info.Size() > limit.ModelFileBytes {
		return true
	}
	data, err := os.ReadFile(path)
	if err == nil {
		_, err = modelfile.Parse(data)
	}
	return err != nil
}

// printImportance prints each feature's share of the gain of the model's splits, the largest first.
func (a *app) printImportance(declared *plan.Model, model *models.Model) {
	shares := model.Importance(len(declared.Features))
	order := make([]int, len(shares))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(shares[b], shares[a]) })
	rows := [][]string{{"feature", "importance"}}
	for _, i := range order {
		rows = append(rows, []string{show(declared.Features[i].Name), fmt.Sprintf("%.1f%%", 100*shares[i])})
	}
	a.table("  ", rows)
}
