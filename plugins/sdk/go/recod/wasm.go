//go:build wasip1

package recod

import (
	"context"
	"os"
	"unsafe"
)

// init hides the GODEBUG variable that recod sets for Go's runtime, which has read it by now.
func init() { os.Clearenv() }

// Serve does nothing in a WASM plugin, which recod calls through its exports.
func Serve() {}

// recod holds the addresses of these, so they must be kept from the garbage collector.
var (
	description, buffer []byte
	batch               Batch
)

//go:wasmexport recod_v1_describe
func exportDescribe() unsafe.Pointer {
	if plugin.run == nil {
		panic("recod.Register was not called in init")
	}
	description = append([]byte(plugin.description), 0)
	return unsafe.Pointer(&description[0])
}

//go:wasmexport recod_v1_buffer
func exportBuffer(size uint32) unsafe.Pointer {
	buffer = alignedBytes(int(size))
	return unsafe.Pointer(&buffer[0])
}

//go:wasmexport recod_v1_run
func exportRun(uint32) unsafe.Pointer {
	return unsafe.Pointer(&batch.answer(context.Background(), buffer)[0])
}
