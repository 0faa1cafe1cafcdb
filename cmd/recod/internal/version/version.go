// Package version says which release and commit the program was built from.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime/debug"
)

// The Makefile sets release and commit with linker flags. They are empty in other builds.
var release, commit string

// pseudoVersion matches the end of the version that Go gives to a commit with no tag, and captures the commit.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})$`)

// String returns the version and the commit, as in "v1.2.0 (commit 0123456789ab)".
// A tag that was installed through a module proxy stands alone, since Go records no commit for it.
func String() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	version := cmp.Or(release, info.Main.Version, "(devel)")
	revision := cmp.Or(commit, revisionOf(info))
	switch {
	case revision != "":
		return fmt.Sprintf("%s (commit %.12s)", version, revision)
	case version == "(devel)":
		return "(devel), commit not recorded: to record it, run `go install -buildvcs=true` in a git clone"
	}
	return version
}

// revisionOf returns the commit that Go recorded for a build in a clone, or else the commit in a pseudo-version.
func revisionOf(info *debug.BuildInfo) string {
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return setting.Value
		}
	}
	if match := pseudoVersion.FindStringSubmatch(info.Main.Version); match != nil {
		return match[1]
	}
	return ""
}
