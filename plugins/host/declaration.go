package host

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/recod/recod/internal/suggest"
	"github.com/recod/recod/rules/resource"
	"github.com/recod/recod/rules/spec"
)

// Options are the keys that a plugin of any kind may have.
var Options = []spec.Option{
	{Name: "timeout", Is: spec.Duration, Doc: "the longest time that one call to the plugin may take"},
	{Name: "sha256", Doc: "the SHA-256 digest that the plugin's code must have, in hex"},
}

// Declaration is one entry in the plugins section of the rules.
type Declaration struct {
	Name string
	Key  string // the key that chose the kind, such as wasm
	Config

	kindName string
	timeout  time.Duration
	pin      *resource.Digest // from sha256; nil if the code is not pinned
}

// Declare reads a plugin's declaration. It reports errors to the nodes, and returns nil if there is any.
func Declare(name string, n *spec.Node, kinds []Kind) *Declaration {
	i := slices.IndexFunc(kinds, func(kind Kind) bool { return n.Get(kind.key()) != nil })
	if i < 0 {
		reportNoKind(n, kinds)
		return nil
	}
	kind := kinds[i]
	before := n.ErrorCount()
	o := n.Options(slices.Concat(kind.Options, Options)...)
	d := &Declaration{Name: name, Key: kind.key(), Config: kind.Configure(o), kindName: kind.Name, timeout: o["timeout"].Duration(time.Microsecond)}
	d.pin, _ = spec.Parsed(o["sha256"], "a SHA-256 digest", "write the 64 hex digits that sha256sum prints", parseDigest)
	if n.ErrorCount() > before {
		return nil
	}
	if d.pin != nil && len(d.Files()) == 0 {
		o["sha256"].ReportError("this "+kind.Name+" plugin has no file to pin", "remove sha256")
		return nil
	}
	return d
}

// checkCode returns the digest of the plugin's code, given the digests of its files. It fails if the rules pin other code.
func (d *Declaration) checkCode(files []resource.Digest) (code resource.Digest, err error) {
	if len(files) == 0 {
		return code, nil
	}
	code = files[0]
	name := d.Files()[0]
	if bundle, isBundle := d.Config.(Bundle); isBundle {
		name += " and its modules"
		code, err = bundle.CodeDigest()
	}
	if err == nil && d.pin != nil && *d.pin != code {
		err = suggest.WithHint(fmt.Errorf("the SHA-256 of %s is %s, which is not the one that the rules pin", name, code),
			"if that code is the right one, update sha256 in the rules")
	}
	return code, err
}

// reportNoKind reports the errors in a declaration that chooses no kind.
func reportNoKind(n *spec.Node, kinds []Kind) {
	var keys, examples []string
	var all []spec.Option
	for _, kind := range kinds {
		keys = append(keys, kind.key())
		examples = append(examples, kind.Example)
		all = append(all, kind.Options...)
	}
	var o spec.Options
	if n.IsMap() {
		for i := range all {
			all[i].Required = false // what is required depends on the kind
		}
		o = n.Options(append(all, Options...)...)
	}
	// n.Options has already reported a misspelt key, and returns it under its right name.
	if !slices.ContainsFunc(keys, func(key string) bool { return o[key] != nil }) {
		n.ReportError("a plugin needs one of "+strings.Join(keys, ", "), "write "+strings.Join(examples, " or "))
	}
}

func parseDigest(text string) (*resource.Digest, bool) {
	decoded, err := hex.DecodeString(text)
	if err != nil || len(decoded) != len(resource.Digest{}) {
		return nil, false
	}
	return (*resource.Digest)(decoded), true
}
