// Package recod is the Go SDK for recod's plugins, for version 1 of the ABI. One source builds as a
// WASM plugin and as a process plugin:
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm
//	go build -o plugin
//
// A plugin calls [Register] in init, since a WASM plugin's main never runs, and [Serve] in main.
// What it prints goes to recod's log.
package recod

import (
	"context"
	"fmt"
	"runtime/debug"
)

const version = 1

var plugin struct {
	description string
	run         func(*Batch) error
}

// Register sets the plugin's description, which is YAML, and the function that takes each batch.
// If run returns an error or panics, the step fails and the plugin goes on.
//
// In a process plugin run is called for many requests at once. A WASM plugin has one call at a time
// in each of its instances, which share no memory.
func Register(description string, run func(*Batch) error) {
	plugin.description = description
	plugin.run = run
}

// answer runs the plugin on a batch that is aligned to 8 bytes, and returns the reply. The reply is valid until b is used again.
func (b *Batch) answer(ctx context.Context, batch []byte) []byte {
	b.begin(ctx, batch)
	if err := b.run(); err != nil {
		b.reply = b.reply[:replyHeader]
		b.endChunk(b.beginChunk(errorRole, 0, err.Error(), 0))
	} else if b.rescored {
		b.addNumbers(scoresRole, numberType, "", b.newScores)
	}
	le.PutUint32(b.reply, uint32(len(b.reply)))
	le.PutUint32(b.reply[4:], version)
	return b.reply
}

func (b *Batch) run() (err error) {
	defer func() {
		if r := recover(); r != nil {
			debug.PrintStack()
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return plugin.run(b)
}
