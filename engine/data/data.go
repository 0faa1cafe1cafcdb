// Package data reads and writes the stored values of a source, for the data API and for `recod load`.
package data

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/recod/recod/engine/internal/fault"
	"github.com/recod/recod/engine/runner"
	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/rules/plan"
	"github.com/recod/recod/sources/tier"
	"github.com/recod/recod/value"
)

// The errors of a request that is at fault. Any other error means that a store has failed.
var (
	// ErrInvalid reports a key, a value or a file that cannot be stored.
	ErrInvalid = errors.New("the request is invalid")
	// ErrNotFound reports a source or a value that does not exist.
	ErrNotFound = errors.New("it does not exist")
	// ErrConflict reports a valid request that would lose data, given what is stored.
	ErrConflict = errors.New("the request conflicts with the stored value")
)

func faultf(class error, format string, args ...any) error {
	return fault.New(class, fmt.Errorf(format, args...))
}

// classify gives a writer's error its class, if the request is at fault.
func classify(err error) error {
	switch {
	case tier.IsRefusal(err):
		return fault.New(ErrInvalid, err)
	case errors.Is(err, tier.ErrUndecodable):
		return fault.New(ErrConflict, err)
	}
	return err
}

// Source is one source's data, on a node that serves it. That node's next request sees each write. A Source is not safe
// for concurrent use.
type Source struct {
	plan    *plan.Plan
	source  *plan.Source
	bare    *value.Schema // the source's schema, with no defaults
	writer  tier.NodeWriter
	dataDir string
}

// Open returns the data of the named source. The caller closes the lease afterwards.
func Open(r *runner.Runner, lease *tier.Lease, name, dataDir string) (*Source, error) {
	s, err := r.Plan.Source(name)
	if err != nil {
		return nil, fault.New(ErrNotFound, err)
	}
	if !s.Stored() {
		return nil, faultf(ErrInvalid, "%s is computed from other sources, and has nothing stored", s.Name)
	}
	w, err := tier.NewNodeWriter(r.Plan, s, r.Reader, lease)
	return &Source{plan: r.Plan, source: s, bare: s.Schema.Bare(), writer: w, dataDir: dataDir}, err
}

// writtenKeyPart is keyPart for a request that writes. It fails if the source cannot be written.
func (s *Source) writtenKeyPart(key string) (string, error) {
	if err := tier.CheckWritable(s.source); err != nil {
		return "", classify(err)
	}
	return s.keyPart(key)
}

// keyPart checks a KEY, which is empty if the request has none, and returns it as a key part.
func (s *Source) keyPart(key string) (string, error) {
	template := s.source.Key
	isRecodsOwn := func(t *plan.Tier) bool { return t.Store.Owns(t.Key.Key(key)) }
	switch {
	case len(template.Placeholders) == 0 && key == "":
		return template.Key(""), nil
	case len(template.Placeholders) == 0:
		return "", faultf(ErrInvalid, "the key %q of %s has no placeholder, so it takes no KEY; PATCH changes the entries of a list", template.Text, s.source.Name)
	case key == "":
		return "", faultf(ErrInvalid, "give a KEY to fill the placeholder in %q, as in %s/KEY", template.Text, s.source.Name)
	case len(key) > limit.ParamBytes || !utf8.ValidString(key):
		return "", faultf(ErrInvalid, "a KEY must be UTF-8 text of at most %d bytes", limit.ParamBytes)
	case !template.CanProduce(template.Key(key)):
		return "", faultf(ErrInvalid, "%q has several placeholders, so its KEY has a value for each, with the text that is between them", template.Text)
	case slices.ContainsFunc(s.source.Storage, isRecodsOwn):
		return "", faultf(ErrInvalid, "recod keeps the key %.100q for itself", template.Key(key))
	}
	return key, nil
}

// Get returns a value in the json format. It reads storage and no cache, and leaves out a record's blank fields.
func (s *Source) Get(ctx context.Context, key string) ([]byte, error) {
	keyPart, err := s.keyPart(key)
	if err != nil {
		return nil, err
	}
	cell, err := s.writer.Read(ctx, keyPart)
	if errors.Is(err, tier.ErrAbsent) {
		return nil, faultf(ErrNotFound, "%s has no value under the key %.100q", s.source.Name, s.source.Key.Key(keyPart))
	}
	if err != nil {
		return nil, err
	}
	encoded, err := jsonFormat.Encode(s.bare, cell)
	return encoded.Bytes, err
}

// Put replaces a value with a body in the json format.
func (s *Source) Put(ctx context.Context, key string, body []byte) error {
	keyPart, err := s.writtenKeyPart(key)
	if err != nil {
		return err
	}
	cell, omitted, err := parseValue(s.bare, body)
	if err != nil {
		return fault.New(ErrInvalid, err)
	}
	kept := s.keptCounters(omitted)
	if err := checkRequired(s.bare, cell, kept); err != nil {
		return fault.New(ErrInvalid, err)
	}
	return classify(s.writer.Replace(ctx, keyPart, cell, kept))
}

// keptCounters returns those of the omitted fields that a PUT keeps: the counters of a record that also has plain fields.
// Whoever sends a video's title does not mean to reset its counts.
func (s *Source) keptCounters(omitted []int) (kept []int) {
	hasPlain := slices.ContainsFunc(s.bare.Fields, func(f value.Field) bool { return !f.IsCounter() })
	for _, i := range omitted {
		if hasPlain && s.bare.Fields[i].IsCounter() {
			kept = append(kept, i)
		}
	}
	return kept
}

// Delete removes a value, if there is one. Without force, it refuses a record that also holds another source's fields.
func (s *Source) Delete(ctx context.Context, key string, force bool) error {
	keyPart, err := s.writtenKeyPart(key)
	if err != nil {
		return err
	}
	if !force {
		shared, err := s.writer.HoldingOthersFields(ctx, []string{keyPart})
		if err != nil {
			return err
		}
		if shared != nil {
			return faultf(ErrConflict, "the record %.100q also holds the fields of another source: add ?force to remove those too", s.source.Key.Key(keyPart))
		}
	}
	return s.writer.Remove(ctx, keyPart)
}
