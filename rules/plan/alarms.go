package plan

import "time"

// Monitor is a request that a daemon sends to itself at intervals, with the conditions that the page must meet.
type Monitor struct {
	Name  string
	Scene *Scene
	// Params are the request's params by name, in a form that [Param.Parse] takes.
	Params map[string]any
	// Every is the time between two requests.
	Every time.Duration
	// MaxLatency is the longest that the request may take, or 0 for no limit.
	MaxLatency time.Duration
	// MinItems is the fewest items that the page may have.
	MinItems int
	// MayDegrade are the names that the response may have in `degraded` without failing the monitor.
	MayDegrade []string
}

// Alarms are the settings that say when a daemon raises an alarm, and where it sends the alarm.
type Alarms struct {
	// Webhooks are the URLs that alarms are posted to.
	Webhooks []string
	// Labels are added to every alarm.
	Labels map[string]string

	// Every is the time between two checks for problems.
	Every time.Duration
	// FireAfter is the total time for which a problem must be present before its alarm fires.
	FireAfter time.Duration
	// ResolveAfter is how long a problem must be absent before its alarm resolves.
	ResolveAfter time.Duration

	// StoreLatency is the highest acceptable mean time of the reads at one server.
	StoreLatency time.Duration
	// StoreErrorRate is the highest acceptable fraction of one server's reads, or of its writes, that fail.
	StoreErrorRate float64
	// PluginErrorRate is the highest acceptable fraction of a plugin's calls in one scene that fail.
	PluginErrorRate float64
	// InputLag is the longest acceptable wait of an input's message.
	InputLag time.Duration
	// InputErrorRate is the highest acceptable fraction of an input's messages that are set aside.
	InputErrorRate float64
	// BloomAge is the highest acceptable age of a Bloom filter. If it is 0, the limit is four fifths of each filter's MaxAge.
	BloomAge time.Duration
}
