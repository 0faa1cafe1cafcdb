// Package plugins holds the plugin runtimes, wasm and process, and the SDKs that plugins are written with.
// This package's tests check every runtime and SDK against one contract. docs/plugins.md is the manual.
package plugins
