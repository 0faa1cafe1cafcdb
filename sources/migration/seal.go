package migration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/recod/recod/sources/store"
)

// Seal is put on a store while it has all the data. One that breaks shows that the store may have lost some.
type Seal struct {
	// Token is on each of its servers, and Epoch was the store's.
	Token string `json:"token"`
	Epoch string `json:"epoch"`
}

var errBroken = errors.New("has restarted, failed over or lost keys")

func (o *Operator) tokenKeys(ctx context.Context, s side) []store.Key {
	return o.stores[s].OnEachServer(ctx, fmt.Sprintf("%s:seal:%d", o.marker.Name, s))
}

// seal returns the seal that the state has for a store if that is whole, and else makes one.
func (o *Operator) seal(ctx context.Context, s side) (_ Seal, err error) {
	if known := o.state.Load().Seals[s]; o.checkSeal(ctx, s, known) == nil {
		return known, nil
	}
	seal := Seal{Token: rand.Text()}
	var writes []store.Write
	for _, key := range o.tokenKeys(ctx, s) {
		writes = append(writes, store.Write{Key: key, Value: store.Value{Bytes: []byte(seal.Token)}})
	}
	if err := store.FirstError(o.write(ctx, s, writes...)); err != nil {
		return Seal{}, err
	}
	seal.Epoch, err = o.stores[s].Epoch(ctx)
	return seal, o.blame(s, err)
}

// checkSeal returns errBroken, or why a server cannot be asked, or nil.
func (o *Operator) checkSeal(ctx context.Context, s side, seal Seal) error {
	whole := true
	for _, token := range o.readAll(ctx, s, o.tokenKeys(ctx, s)...) {
		if token.Err != nil {
			return token.Err
		}
		whole = whole && token.Found && string(token.Bytes) == seal.Token
	}
	epoch, err := o.stores[s].Epoch(ctx)
	if err == nil && (!whole || !store.SameEpoch(seal.Epoch, epoch)) {
		return fmt.Errorf("%s %w", o.parts[s].Name, errBroken)
	}
	return o.blame(s, err)
}

// checkVerified returns why reads may not switch to the other store, or nil.
func (o *Operator) checkVerified(ctx context.Context, status Status) error {
	const remedy = "run `recod migrate %[1]s copy`, and then `recod migrate %[1]s verify`"
	if status.Verify.At.IsZero() {
		return fmt.Errorf("reads switch to %[2]s only after a clean verify in this phase: "+remedy, o.name, status.Other)
	}
	err := o.checkSeal(ctx, status.Phase.primary().other(), status.Verify.Seal)
	if errors.Is(err, errBroken) {
		return fmt.Errorf("%[2]w since it was verified: "+remedy, o.name, err)
	}
	return err
}

// checkPrimary returns why the store that is read cannot be trusted to have all that the other has, or nil.
func (o *Operator) checkPrimary(ctx context.Context, status Status) error {
	primary := status.Phase.primary()
	err := o.checkSeal(ctx, primary, status.Seals[primary])
	if o.Force || err == nil {
		return nil
	} else if !errors.Is(err, errBroken) {
		return err
	}
	return fmt.Errorf("%w, so %s may have the only copies of some: `recod migrate %s verify` counts them; to lose them, give --force", err, status.Other, o.name)
}
