package cli

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/recod/recod/engine/catalog"
	"github.com/recod/recod/rules"
)

func TestTheReferenceIsThatOfTheOptions(t *testing.T) {
	if _, stdout, _ := (&site{t: t}).run("", "schema", "--markdown"); stdout != readDoc(t, "docs/reference.md") {
		t.Error("run: go run ./cmd/recod schema --markdown > docs/reference.md")
	}
}

// ruleExamples returns every rule file of the examples, and every example in the docs.
func ruleExamples(t *testing.T) (texts []string) {
	for _, pattern := range []string{"examples/*/*.yaml", "examples/rules/*/*.yaml", "docs/*.md"} {
		paths, _ := fs.Glob(os.DirFS(root), pattern)
		for _, path := range paths {
			if strings.HasSuffix(path, ".yaml") && filepath.Dir(path) != filepath.Join("examples", "deploy") { // Those are for Compose and Kubernetes.
				texts = append(texts, readDoc(t, path))
			}
			for _, block := range yamlBlock.FindAllStringSubmatch(readDoc(t, path), -1) {
				texts = append(texts, block[1])
			}
		}
	}
	return texts
}

// asJSON gives maps keys of text, as an editor does, and calls visit with each.
func asJSON(x any, visit func(map[string]any)) any {
	object := map[string]any{}
	switch x := x.(type) {
	case []any:
		for i := range x {
			x[i] = asJSON(x[i], visit)
		}
		return x
	case map[any]any:
		for key, member := range x {
			object[fmt.Sprint(key)] = asJSON(member, visit)
		}
	case map[string]any:
		for key, member := range x {
			object[key] = asJSON(member, visit)
		}
	case fmt.Stringer: // a date
		return x.String()
	default:
		return x
	}
	visit(object)
	return object
}

func TestTheSchemaAgreesWithTheChecker(t *testing.T) {
	_, printed, _ := (&site{t: t}).run("", "schema")
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(printed))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", document) != nil {
		t.Fatal(err)
	}
	schema, refused := compiler.MustCompile("schema.json"), 0
	for _, text := range ruleExamples(t) {
		var tree any
		var objects []map[string]any
		if err := yaml.Unmarshal([]byte(text), &tree); err != nil {
			t.Fatal(err)
		}
		tree = asJSON(tree, func(object map[string]any) { objects = append(objects, object) })
		if err := schema.Validate(tree); err != nil {
			t.Errorf("%v\nin\n%s", err, text)
			continue
		}
		// Where the checker knows every key that a map can have, so must the schema.
		for _, object := range objects {
			keys := slices.Sorted(maps.Keys(object))
			object["qqqqqq"] = "x"
			changed, _ := json.Marshal(tree)
			_, _, err := rules.Load([]rules.File{{Data: changed}}, catalog.New())
			if strings.Contains(fmt.Sprint(err), "unknown key ") {
				refused++
				if schema.Validate(tree) == nil {
					t.Errorf("the schema allows any key beside %q", keys)
				}
			}
			delete(object, "qqqqqq")
		}
	}
	if refused < 200 {
		t.Errorf("only %d maps were tried", refused)
	}
}
