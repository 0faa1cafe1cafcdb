// Package sdk holds the source of the SDKs for plugins, which `recod plugin new` copies into a project.
// It is for recod alone, and no promise.
package sdk

import "embed"

// Files has a directory for each language: go/recod, rust, assemblyscript and c.
//
//go:embed go/recod rust assemblyscript c
var Files embed.FS
