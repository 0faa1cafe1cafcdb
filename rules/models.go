package rules

import (
	"fmt"
	"slices"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/models"
	"github.com/recod/recod/models/modelfile"
	"github.com/recod/recod/models/trees"
	"github.com/recod/recod/rules/expression"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
	"github.com/recod/recod/value"
)

var modelOptions = []spec.Option{
	{Name: "features", Is: spec.MapOf(spec.Expression), Doc: "an expression for each feature, by name; a text is a category", Required: true},
	{Name: "build", Is: spec.ShortObject("training", trainingOptions), Doc: "how recod build trains the model; use it or file"},
	{Name: "file", Is: spec.Path, Doc: "a LightGBM text model, or an XGBoost model in JSON or UBJSON"},
	{Name: "labels", Is: labelsOption.Is, Doc: "for a model with a file: the labels of the examples that recod build saves"},
	{Name: "scene", Is: spec.Name, Doc: "the scene that gives the model's examples; by default the first scene that runs the model"},
	{Name: "store", Is: spec.Name, Doc: "the store that keeps a built model; by default the first storage of the default tiers"},
}

var modelFormat = resource.Format{Name: "tree model", MaxBytes: limit.ModelFileBytes, Parse: func(data []byte) (any, error) {
	e, err := modelfile.Parse(data)
	if err != nil {
		return nil, err
	}
	return trees.NewScorer(e), nil
}}

// modelDeclaration is a model that is being compiled. Its features are compiled again for each step that runs it, because the
// members of `item` depend on the scene.
type modelDeclaration struct {
	*plan.Model
	name     *spec.Node
	options  spec.Options
	features []spec.Pair
	// isComplete is set once a step has compiled every feature, so that their types are known.
	isComplete bool
	// otherUses are the steps that run the model, apart from the one that gives its examples.
	otherUses []modelUse
}

// loadModels declares the models. finishModels must follow once the scenes are compiled.
func (l *loader) loadModels(pairs []spec.Pair) {
	l.models = map[string]*modelDeclaration{}
	for _, pair := range pairs {
		d := &modelDeclaration{Model: &plan.Model{Name: pair.Key.Name()}, name: pair.Key, options: pair.Value.Options(modelOptions...)}
		if l.sources[d.Name] != nil {
			pair.Key.ReportError("a source has the same name", "rename one of them, since commands such as build and get take either")
		}
		d.declareFeatures()
		o := d.options
		switch {
		case o["file"] != nil:
			o["build"].ReportError(`a model that has "file" does not take "build"`, "remove one of the two")
			o["store"].ReportError("a model that has a file is not stored", "remove it")
			l.loadTraining(d.Model, pair.Value.Defaults(trainingOptions[1:]...), o["labels"])
		case o["build"] != nil:
			o["labels"].ReportError("the labels of a built model belong in its build", "write build: {method: lambdamart, labels: ...}")
			training := o["build"].ShortOptions(trainingOptions...)
			l.loadTraining(d.Model, training, training["labels"])
			l.setModelStore(d)
		case hasOnlyKnownKeys(pair.Value, o):
			pair.Key.ReportError("the model does not say where it comes from", "add build: lambdamart, or file: FILE")
		}
		l.models[d.Name] = d
		l.plan.Models = append(l.plan.Models, d.Model)
	}
}

func (d *modelDeclaration) declareFeatures() {
	n := d.options["features"]
	errorsBefore := d.name.ErrorCount()
	d.features = n.Pairs()
	switch {
	case len(d.features) == 0 && d.name.ErrorCount() == errorsBefore:
		n.ReportError("the model has no features", "write features: {NAME: EXPRESSION}")
	case len(d.features) > limit.ModelFeatures:
		n.ReportError(fmt.Sprintf("the model has more than the limit of %d features", limit.ModelFeatures), "remove some")
		d.features = nil
	}
	for _, pair := range d.features {
		name := pair.Key.String() // A file's features can have any names.
		if d.options["file"] == nil {
			name = pair.Key.Name()
		}
		d.Features = append(d.Features, models.Feature{Name: name})
	}
}

func (l *loader) setModelStore(d *modelDeclaration) {
	switch n := d.options["store"]; {
	case n != nil:
		d.Store = l.store(n)
		if d.Store != nil && d.Store.Cache {
			n.ReportError(d.Store.Name+" is an in-process cache, and cannot keep a model", "name a store that every node can read")
		}
	case l.defaultTiers == nil:
		d.name.ReportError("the model has no store, and there are no default tiers once a remote store is declared", "add store: NAME")
	case len(l.defaultTiers.storage) > 0: // Otherwise the tiers' own error has been reported.
		d.Store = l.defaultTiers.storage[0].Store
	}
}

// Model implements [plan.StageBuilder].
func (s *stageBuilder) Model(n *spec.Node) (*plan.Model, []*plan.Expr) {
	if n.Choice("model", sortedKeys(s.scene.models)...) < 0 {
		return nil, nil
	}
	d := s.scene.models[n.String()]
	s.defaultName = d.Name
	features := s.scene.compileFeatures(d)
	if s.scene.Name == "" {
		return d.Model, features
	}
	use := modelUse{step: n, features: slices.Clone(d.Features)}
	for i := 0; i < len(features) && n.ErrorCount() == 0; i++ { // Rules that have errors are incomplete.
		s.scene.defineFeature(&use.features[i], features[i])
	}
	if named := d.options["scene"]; d.Scene == nil && (named == nil || named.String() == s.scene.Name) {
		d.Scene = s.scene.Scene
		d.Features = use.features
	} else {
		d.otherUses = append(d.otherUses, use)
	}
	return d.Model, features
}

// modelUse is a step that runs a model, with the features as they are defined at that step.
type modelUse struct {
	step     *spec.Node
	features []models.Feature
}

// checkOtherUses refuses a step that would give a built model other columns than it is trained on.
func (d *modelDeclaration) checkOtherUses() {
	for _, use := range d.otherUses {
		for i, f := range use.features {
			if f.Definition != d.Features[i].Definition {
				use.step.ReportError(fmt.Sprintf("the feature %s means something else here than where %s trains the model", f.Name, d.Scene.Name),
					"it reads the recall or an earlier step, which differs; give this step a model of its own")
				break
			}
		}
	}
}

// compileFeatures compiles a model's features at this point in the scene, and sets their types.
func (b *sceneBuilder) compileFeatures(d *modelDeclaration) (all []*plan.Expr) {
	for i, pair := range d.features {
		e := b.compileFeature(pair.Value, "models."+d.Name+"."+d.Features[i].Name)
		all = append(all, e)
		if e == nil {
			continue
		}
		isText := e.Type == value.TextType
		if d.isComplete && d.Features[i].IsText != isText {
			pair.Value.ReportError("this is text in one scene, and a number in another", "give each scene a model of its own")
		}
		d.Features[i].IsText = isText
		if isText && d.IsBuilt() && pair.Value.ErrorCount() == 0 && b.mayHoldUserID(e) {
			pair.Value.ReportError("this text is made from a user's id, and recod erase cannot remove an id from a model",
				"give a number or a flag, or a stored fact about the user")
		}
	}
	d.isComplete = d.isComplete || all != nil && !slices.Contains(all, nil)
	return all
}

func (b *sceneBuilder) compileFeature(n *spec.Node, place string) *plan.Expr {
	e := b.perItem().compile(n, place, value.AnyType)
	switch {
	case e == nil || e.Type == value.NumberType || e.Type == value.FlagType || e.Type == value.TextType:
		return e
	case e.Type == value.AnyType: // The type is known only at run time.
		return b.perItem().compileWith(n, expression.Options{Place: place, Want: value.NumberType, KeepNil: true})
	case e.Type == value.TimeType:
		n.ReportError("a feature cannot be a time", "use its age, as in age_days(video.published)")
	default:
		n.ReportError("a feature cannot be a "+e.Type.String(), "give a number, a flag or a text, such as len(LIST) or first(LIST)")
	}
	return nil
}

// mayHoldUserID reports whether an expression reads a user's id, other than to choose a key.
func (b *sceneBuilder) mayHoldUserID(e *plan.Expr) bool {
	personal := b.plan.PersonalParams()
	isPersonal := func(p *plan.Param) bool { return slices.Contains(personal, p) }
	known := b.plan.SourceInputs()
	// An expression is searched once, however many names lead to it.
	pending := []*plan.Expr{e}
	for i := 0; i < len(pending); i++ {
		if slices.ContainsFunc(known.Of(pending[i].Program).Direct, isPersonal) {
			return true
		}
		for _, v := range pending[i].Variables {
			switch at := v.Address; {
			case at.Space == plan.SourceSpace && b.plan.Sources[at.Index].Personal:
				return true
			case at.Space == plan.ItemNamed && v.Type != value.NumberType && v.Type != value.FlagType:
				pending = b.appendInputsOf(pending, at.Index)
			}
		}
	}
	return false
}

// appendInputsOf appends the inputs of the steps that set the item.NAME in a slot, unless it has them.
func (b *sceneBuilder) appendInputsOf(all []*plan.Expr, slot int) []*plan.Expr {
	for _, stage := range b.Stages {
		for _, input := range stage.Inputs {
			if slices.Contains(stage.Defines, slot) && input.Expr != nil && !slices.Contains(all, input.Expr) {
				all = append(all, input.Expr)
			}
		}
	}
	return all
}

// finishModels checks each model's scene, and matches its features with those of its file.
func (l *loader) finishModels() {
	for _, m := range l.plan.Models {
		d := l.models[m.Name]
		isSound := d.name.ErrorCount() == 0
		if scene := lookUp(d.options["scene"], l.plan.Scene); scene != nil && scene != m.Scene {
			d.options["scene"].ReportError(scene.Name+" does not run the model", "add the step model: "+m.Name)
		}
		if m.Scene == nil { // The features are compiled into a scene that is thrown away, only to report their errors.
			b := l.newScene("")
			b.hasUnknownMembers = true
			b.compileFeatures(d)
			d.name.WarnAt(0, "no scene runs the model", "add the step model: "+m.Name)
		}
		if m.Scene != nil && m.IsBuilt() && isSound {
			d.checkOtherUses()
		}
		m.Signature = models.Signature(m.Features)
		if file, ok := d.options["file"].File(modelFormat); ok && d.isComplete {
			var err error
			m.FromFile, err = models.Bind(file.Value.(*trees.Scorer), m.Features)
			d.options["file"].Report(err)
		}
	}
}
