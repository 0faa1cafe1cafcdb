package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress shows the tasks of a long job: as a bar on a terminal, and elsewhere as a line now and then.
type progress struct {
	to       io.Writer
	terminal bool
	subject  string // that the tasks are part of, if any

	task  string
	bar   *progressbar.ProgressBar
	shown time.Time // of the last line
}

func newProgress(w io.Writer) *progress {
	file, ok := w.(*os.File)
	return &progress{to: w, terminal: ok && term.IsTerminal(int(file.Fd())), shown: time.Now()}
}

// reading shows how many bytes have been read, of a total that may be -1.
func (p *progress) reading(done, total int64) { p.show("reading", done, total, true) }

// counting shows how much of a task is done, of a total that may be -1.
func (p *progress) counting(task string, done, total int) {
	p.show(task, int64(done), int64(total), false)
}

func (p *progress) show(task string, done, total int64, inBytes bool) {
	const lineEvery = 10 * time.Second
	if p.subject != "" {
		task = p.subject + ": " + task
	}
	if !p.terminal {
		if time.Since(p.shown) >= lineEvery {
			p.shown = time.Now()
			if total > 1 {
				task += fmt.Sprintf(", %d%%", 100*done/total)
			}
			_, _ = fmt.Fprintln(p.to, task)
		}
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

// clear makes room for other output.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
	p.task = ""
	p.bar = nil
}
