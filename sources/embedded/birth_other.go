//go:build !linux && !darwin

package embedded

import "os"

func birthOf(*os.File) int64 { return 0 }
