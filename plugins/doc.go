// Package plugins holds the runtimes for plugins, wasm and process, and the SDKs that plugins are
// written with. Its tests hold them all to one contract. docs/plugins.md is the manual.
package plugins
