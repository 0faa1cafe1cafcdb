package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
	"golang.org/x/time/rate"
)

// progress shows the tasks of a long job: as a bar on a terminal, and elsewhere as a line now and then.
type progress struct {
	to       io.Writer
	terminal bool
	subject  string // what the tasks are part of, such as a source; may be empty

	task  string
	bar   *progressbar.ProgressBar
	lines rate.Sometimes // throttles the lines that stand in for a bar
}

func newProgress(w io.Writer) *progress {
	file, ok := w.(*os.File)
	p := &progress{to: w, terminal: ok && term.IsTerminal(int(file.Fd())), lines: rate.Sometimes{Interval: 10 * time.Second}}
	p.lines.Do(func() {}) // starts the first interval, so that a short job prints nothing
	return p
}

// reading shows how many bytes have been read. total is -1 if it is unknown.
func (p *progress) reading(done, total int64) { p.show("reading", done, total, true) }

// counting shows how much of a task is done. total is -1 if it is unknown.
func (p *progress) counting(task string, done, total int) {
	p.show(task, int64(done), int64(total), false)
}

func (p *progress) show(task string, done, total int64, inBytes bool) {
	if p.subject != "" {
		task = p.subject + ": " + task
	}
	if !p.terminal {
		p.lines.Do(func() {
			if total > 1 {
				task += fmt.Sprintf(", %d%%", 100*done/total)
			}
			_, _ = fmt.Fprintln(p.to, task)
		})
		return
	}
	if task != p.task {
		p.clear()
		p.task = task
		p.bar = progressbar.NewOptions64(max(total, -1),
			progressbar.OptionSetWriter(p.to), progressbar.OptionSetDescription(task), progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionShowBytes(inBytes), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionSetWidth(20), progressbar.OptionClearOnFinish())
	}
	if total < 0 || done < total { // a full bar would vanish, while what follows the task still runs
		_ = p.bar.Set64(done) // a bar that cannot be drawn must not fail the job
	}
}

// clear removes the bar, to make room for other output.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
	p.task = ""
	p.bar = nil
}
