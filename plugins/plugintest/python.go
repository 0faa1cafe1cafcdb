package plugintest

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/recod/recod/internal/testservers"
	"github.com/recod/recod/plugins/sdk"
)

// PythonSDK copies the Python SDK into a directory, for the scripts there. They run with the python3 on the PATH, and the
// test is skipped if that lacks the SDK's packages.
func PythonSDK(t testing.TB, dir string) {
	t.Helper()
	testservers.NeedPython(t, "numpy", "grpc")
	library, err := fs.Sub(sdk.Files, "python")
	if err == nil {
		err = os.CopyFS(dir, library)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// ONNXExample copies examples/plugins/onnx, makes its model, and returns the copy's directory. root is the path to the
// root of the module.
func ONNXExample(t testing.TB, root string) string {
	t.Helper()
	testservers.NeedPython(t, "onnx", "onnxruntime")
	dir := t.TempDir()
	PythonSDK(t, dir)
	example := filepath.Join(root, "examples/plugins/onnx")
	for _, name := range []string{"plugin.py", "rules.yaml"} {
		text, err := os.ReadFile(filepath.Join(example, name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), text, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	Run(t, nil, "python3", filepath.Join(example, "make_model.py"), filepath.Join(dir, "model.onnx"))
	return dir
}
