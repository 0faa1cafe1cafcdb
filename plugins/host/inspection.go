package host

// Inspection says how `recod plugin inspect`, which reads no rules, declares a plugin of one kind.
type Inspection struct {
	// Recognizes reports whether the command's FILE is a plugin of this kind. It is nil for the one kind that takes
	// every FILE that no other kind recognizes.
	Recognizes func(file string) bool
	// Help is a sentence for the command's help, which says what Recognizes accepts.
	Help string
	// Options returns the options that would declare the plugin in a rule file.
	Options func(CommandLine) (map[string]any, error)
}

// CommandLine is what the arguments and flags of `recod plugin inspect` say about a plugin.
type CommandLine struct {
	File   string
	Args   []string
	Env    map[string]any // from --env
	Memory string         // from --memory; empty if the flag is not given
}

// UsageError says that a CommandLine has an argument or a flag that the kind of plugin does not take.
type UsageError string

func (e UsageError) Error() string { return string(e) }
