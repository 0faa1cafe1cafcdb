package host

import (
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
)

// Options are those that every kind of plugin has.
var Options = []spec.Option{
	{Name: "timeout", Is: spec.Duration, Doc: "the longest that a call may take"},
	{Name: "sha256", Doc: "the digest that the file must have"},
}

// Declaration is one entry of the rules' plugins.
type Declaration struct {
	Name string
	Key  string // that chose its kind
	Config

	timeout time.Duration
	pin     *resource.Digest
}

// Declare reads a declaration. Mistakes go to the nodes, and it returns nil if there is one.
func Declare(name string, n *spec.Node, kinds []Kind) *Declaration {
	var keys []string
	var all []spec.Option
	for _, kind := range kinds {
		keys = append(keys, kind.Options[0].Name)
		all = append(all, kind.Options...)
	}
	i := slices.IndexFunc(keys, func(key string) bool { return n.Get(key) != nil })
	if i < 0 {
		var o spec.Options
		if n.IsMap() {
			for i := range all {
				all[i].Required = false // of which kind, is what is not known
			}
			o = n.Options(append(all, Options...)...)
		}
		if !slices.ContainsFunc(keys, func(key string) bool { return o[key] != nil }) { // a misspelt key is mistake enough
			n.Mistake("a plugin needs one of "+strings.Join(keys, ", "), "write {wasm: FILE} or {command: [PROGRAM, ARGUMENT, ...]}")
		}
		return nil
	}

	before := n.Mistakes()
	o := n.Options(slices.Concat(kinds[i].Options, Options)...)
	d := &Declaration{Name: name, Key: keys[i], Config: kinds[i].Configure(o), timeout: o["timeout"].Duration(time.Microsecond)}
	d.pin, _ = spec.Parsed(o["sha256"], "a SHA-256 digest", "write the 64 hex digits that sha256sum prints", parseDigest)
	if n.Mistakes() > before {
		return nil
	}
	return d
}

func parseDigest(text string) (*resource.Digest, bool) {
	decoded, err := hex.DecodeString(text)
	if err != nil || len(decoded) != len(resource.Digest{}) {
		return nil, false
	}
	return (*resource.Digest)(decoded), true
}
