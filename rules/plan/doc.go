// Package plan defines checked rules, in the form that the engine runs. Package rules compiles rule files to a [Plan].
// A plan never changes once it is compiled, so any number of requests can share it.
//
// A request names a [Scene], gives values for some [Param] names, and gets back a page of items. The scene recalls
// candidates from each [Entry], removes those that its `never` and `only` forbid, and passes the rest through each
// [Stage]. All of these get their data from expressions ([Expr]), which name params and sources.
//
// A [Source] is either stored or computed. A stored source has a key template such as "history_{params.uid}". The values
// of the placeholders, such as "7", are the key part. The key is read through the source's tiers: first each [Cache], and
// then each storage [Tier]. In one request, a source has settled once it has a value, is absent, or has failed.
//
// The rules do not say in which order sources are read. Each part of a scene has a [Gate], which lists the sources that
// the part needs. Each source lists the sources that it needs in turn, and the engine schedules the reads from those lists.
//
// A value is unknown if its read failed, if a record lacks it, or if it was computed from an unknown value. A condition
// that needs an unknown value is undecided: see [OnUndecided].
//
// The package also has the contracts by which kinds compile into a plan: [Catalog], [StepKind] and [MethodKind].
// In comments, a word in backquotes, such as `never`, is a key of a rule file. docs/rules.md explains those keys.
package plan
