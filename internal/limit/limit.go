// Package limit holds every bound that recod puts on its input. docs/limits.md states them for users.
package limit

import "time"

// Requests.
const (
	RequestBytes = 1 << 20 // a POST body, or the request line with its headers
	BodyMembers  = 10_000  // members of a JSON body: as many as net/url allows in a query string
	PageItems    = 1_000   // items on one page
	ParamBytes   = 4 << 10 // one text param
	ParamIDs     = 10_000  // one list param
	SceneRows    = 100     // rows of scenes on one page, once `each` is expanded
	EachElements = 1_000   // lists that one `each` source reads
	Candidates   = 200_000 // distinct ids in one merge
)

// RequestIDBytes is the length of a request id that a caller gives.
const RequestIDBytes = 128

// RequestSpans is how many spans one request records, besides its own.
const RequestSpans = 500

// Connections is how many connections one listener keeps open, unless --max-requests asks for more.
const Connections = 10_000

// Events.
const (
	EventItems    = PageItems // items in one event
	EventChanges  = 100_000   // ids and fields that one event changes
	EventAmount   = 1e15      // one addition to a counter, whether positive or negative
	BatchEvents   = 10_000    // events in one request
	CounterKeep   = ListEntries / 2
	PendingCounts = 250_000 // one source's sums that a node has not yet added to storage
)

// RepeatWindow is how long after an event with an event_id the same event counts as a retry.
const RepeatWindow = 10 * time.Minute

// InputBatch is the most messages of an input that are stored and committed together. So no more of one partition are delivered again.
const InputBatch = 2_000

// ErasedUsersAge is how long inputs skip the earlier messages of an erased user, at least. Kafka keeps messages for 7 days by default.
const ErasedUsersAge = 30 * 24 * time.Hour

// The messages that one input has set aside on one node.
const (
	SetAsideMessages = 10_000
	SetAsideBytes    = 256 << 20
	SetAsideAge      = 7 * 24 * time.Hour
)

// Feeds.
const (
	FeedDepth       = 10_000 // items in all the pages of one feed
	CursorBytes     = 256 << 10
	DiversifyTop    = 1_000 // the diversify step's top
	DiversifyWindow = 100   // the diversify step's window
)

// The scan of a catalogue for the title that an explanation is asked about.
const (
	TitleSearchRecords = 100_000
	TitleSearchTime    = 2 * time.Second
)

// Stored values.
const (
	IDBytes       = 1 << 10 // one id, or the key column of a loaded row
	ListEntries   = 100_000
	RowBytes      = 4 << 20  // one row of a loaded file
	InflatedBytes = 16 << 20 // a compressed value in memcached
)

// What one call of a tier's query returns. One row is limited by RowBytes.
const (
	QueryRows  = 2 * ListEntries
	QueryBytes = 64 << 20
)

// Vectors that are searched, or given as params.
const (
	VectorLength = 4_096
	VectorNumber = 1e15 // one number, whether positive or negative
	NearestTake  = 10_000
)

// Files that are posted to a daemon.
const (
	PostedFileBytes   = 256 << 20 // before and after gzip is undone
	PostedSortedBytes = 2 << 30   // the file's rows, as they are sorted on disk
	PostedPruneKeys   = 1_000_000 // stored keys of a source that is pruned
)

// ErasedUsers is how many ids one erasure may name.
const ErasedUsers = 1_000

// Building from a watch log.
const (
	LogWeight  = 1_000_000_000 // keeps sums of weights far from the limits of a score
	LogWatches = 1_000_000_000
	EASESize   = 30_000
	ALSFactors = 1_024
)

// Models.
const (
	ModelFileBytes = 64 << 20
	ModelFeatures  = 1_000
	TreeDepth      = 1_000
	ModelTrees     = 10_000     // that a build trains
	ModelExamples  = 20_000_000 // that a build learns from
	LabelGrade     = 10
)

// Plugins.
const (
	PluginMessageBytes     = 32 << 20 // a batch, or a reply
	PluginListEntries      = 100_000  // in all the lists of one reply
	PluginDescriptionBytes = 64 << 10
	PluginProcesses        = 64
	WASMFileBytes          = 64 << 20
	WASMMemoryBytes        = 2 << 30
	WASMInstances          = 1_024
)

// Rules.
const (
	RuleFileBytes   = 4 << 20
	DraftBytes      = 1 << 20   // all the files of a draft, as the console sends them
	DraftSteps      = 2_000     // in all its scenes
	OptionFileBytes = 256 << 20 // a file that an added kind names in an option
	RuleFileNodes   = 500_000   // YAML nodes in one file, once aliases are expanded
	RuleFileDepth   = 64
	BloomCapacity   = 1_000_000_000
	SourceDepth     = 1_000 // sources that each name the next
	SceneSteps      = 1_000 // once `use` is expanded
	ExpressionNodes = 500
	ExpressionValue = 250_000 // elements or bytes in a value that an expression builds
)
