// Package examples embeds the example rules, so that an installed recod can run its demo. It is for recod alone, and no promise.
package examples

import (
	"embed"
	"io/fs"
)

//go:embed rules/video
var files embed.FS

// Video returns the files of rules/video.
func Video() fs.FS {
	video, _ := fs.Sub(files, "rules/video") // it fails only for a malformed path
	return video
}
