// Package sdk holds the source of the SDKs for plugins, which `recod plugin new` copies into a project.
// This package is for recod's own use, and is not a stable API.
package sdk

import "embed"

// Files has a directory for each language: go/recod, rust, assemblyscript, c and python/recod.
//
//go:embed go/recod rust assemblyscript c python/recod/*.py
var Files embed.FS
