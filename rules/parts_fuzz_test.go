package rules_test

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"go.yaml.in/yaml/v4"
)

// FuzzWrongParts is FuzzLoad for files that are well formed, which changes to bytes seldom are. Each
// four bytes of the input put a wrong part at one place in a valid file.
func FuzzWrongParts(f *testing.F) {
	text, err := os.ReadFile("testdata/everything.yaml")
	if err != nil {
		f.Fatal(err)
	}
	if _, _, err := load(string(text)); err != nil {
		f.Fatal(err)
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		f.Add(binary.LittleEndian.AppendUint64(nil, rng.Uint64()))
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		const mostEdits, editBytes = 8, 4
		var root yaml.Node
		if err := yaml.Unmarshal(text, &root); err != nil {
			t.Fatal(err)
		}
		for i := range min(mostEdits, len(edits)/editBytes) {
			edit := edits[i*editBytes:]
			spoil(root.Content[0], int(binary.LittleEndian.Uint16(edit)), int(binary.LittleEndian.Uint16(edit[2:])))
		}
		spoilt, err := yaml.Marshal(&root)
		if err != nil {
			t.Fatal(err)
		}
		checkLoad(t, string(spoilt))
	})
}

// spoil removes one part of a tree, or replaces it by nonsense or by a part from elsewhere.
func spoil(root *yaml.Node, where, how int) {
	type place struct {
		parent *yaml.Node
		at     int
	}
	var places []place
	for parents := []*yaml.Node{root}; len(parents) > 0; parents = parents[1:] {
		for at, child := range parents[0].Content {
			places = append(places, place{parents[0], at})
			parents = append(parents, child)
		}
	}
	if len(places) == 0 {
		return
	}
	p := places[where%len(places)]
	switch how, choice := how%4, how/4; {
	case how == 0 && p.parent.Kind == yaml.MappingNode:
		key := p.at - p.at%2
		p.parent.Content = slices.Delete(p.parent.Content, key, key+2)
	case how <= 1:
		nonsense := []yaml.Node{
			{Kind: yaml.ScalarNode, Value: "nonsense"}, {Kind: yaml.ScalarNode, Value: "null"}, {Kind: yaml.ScalarNode, Value: "-1"},
			{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle}, {Kind: yaml.SequenceNode}, {Kind: yaml.MappingNode},
		}
		p.parent.Content[p.at] = &nonsense[choice%len(nonsense)]
	default:
		other := places[choice%len(places)]
		p.parent.Content[p.at] = cloneTree(other.parent.Content[other.at])
	}
}

func cloneTree(n *yaml.Node) *yaml.Node {
	clone := *n
	clone.Content = nil
	for _, child := range n.Content {
		clone.Content = append(clone.Content, cloneTree(child))
	}
	return &clone
}
