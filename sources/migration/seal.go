package migration

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/recod/recod/sources/store"
)

// Seal detects that a store may have lost data. A store is sealed while it has all the data. A restart, a failover or
// the loss of the token breaks the seal.
type Seal struct {
	// Token is a random value that is written to each of the store's servers.
	Token string `json:"token"`
	// Epoch is the result of the store's Epoch method at the time of sealing.
	Epoch string `json:"epoch"`
}

var errSealBroken = errors.New("has restarted, failed over or lost keys")

func (o *Operator) tokenKeys(ctx context.Context, s side) []store.Key {
	return o.stores[s].OnEachServer(ctx, fmt.Sprintf("%s:seal:%d", o.markerKey.Name, s))
}

// seal returns the store's seal from the current state if that seal is intact. Otherwise it seals the store again.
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
	return seal, o.withStoreName(s, err)
}

// checkSeal returns nil if the seal is intact, errSealBroken if it is broken, and another error if a server cannot be
// read.
func (o *Operator) checkSeal(ctx context.Context, s side, seal Seal) error {
	intact := true
	for _, token := range o.readAll(ctx, s, o.tokenKeys(ctx, s)...) {
		if token.Err != nil {
			return token.Err
		}
		intact = intact && token.Found && string(token.Bytes) == seal.Token
	}
	epoch, err := o.stores[s].Epoch(ctx)
	if err == nil && (!intact || !store.SameEpoch(seal.Epoch, epoch)) {
		return fmt.Errorf("%s %w", o.parts[s].Name, errSealBroken)
	}
	return o.withStoreName(s, err)
}

// checkVerified returns why reads may not switch to the other store, or nil.
func (o *Operator) checkVerified(ctx context.Context, status Status) error {
	const remedy = "run `recod migrate %[1]s copy`, and then `recod migrate %[1]s verify`"
	if status.Verify.At.IsZero() {
		return fmt.Errorf("reads switch to %[2]s only after a clean verify in this phase: "+remedy, o.name, status.Other)
	}
	err := o.checkSeal(ctx, status.Phase.primary().other(), status.Verify.Seal)
	if errors.Is(err, errSealBroken) {
		return fmt.Errorf("%[2]w since it was verified: "+remedy, o.name, err)
	}
	return err
}

// checkPrimary returns an error if the primary may have lost keys that the other store still has. Force skips the
// error.
func (o *Operator) checkPrimary(ctx context.Context, status Status) error {
	primary := status.Phase.primary()
	err := o.checkSeal(ctx, primary, status.Seals[primary])
	if o.Force || err == nil {
		return nil
	}
	if !errors.Is(err, errSealBroken) {
		return err
	}
	return fmt.Errorf("%w, so %s may have the only copies of some keys: `recod migrate %s verify` counts them; to go ahead and lose them, give --force", err, status.Other, o.name)
}
