package plan

// Pin puts the first allowed items of a list at fixed positions of a feed.
type Pin struct {
	*Entry
	Positions []int // from 1, in order
}

// Rows says how a page is clustered into titled rows.
type Rows struct {
	By, Title   *Expr // Title is nil for the row's key
	Slot        int   // of item.row, or -1 if the rules have their own
	Least, Most int   // items in a row
	Rest        string
}

// Experiment divides requests between arms. It is that of a source, whose Value is what they are divided by.
type Experiment struct {
	Name string
	Arms []string
}

// Experiment returns the source of the named experiment, or an error that suggests one.
func (p *Plan) Experiment(name string) (*Source, error) {
	return find("experiment", name, p.Experiments, func(s *Source) string { return s.Experiment.Name })
}
