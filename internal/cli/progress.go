package cli

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress shows the phases of a long job, on a terminal only.
type progress struct {
	terminal io.Writer // nil if there is none
	bar      *progressbar.ProgressBar
	counts   bool // the bar is that of counting
}

func newProgress(w io.Writer) *progress {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return &progress{terminal: w}
	}
	return &progress{}
}

func (p *progress) start(description string, total int64, inBytes bool) {
	p.clear()
	p.bar = progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(p.terminal), progressbar.OptionSetDescription(description),
		progressbar.OptionShowBytes(inBytes), progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionSetWidth(30), progressbar.OptionClearOnFinish())
}

// reading returns where to copy what is read of size bytes, or of -1 for an unknown number.
func (p *progress) reading(size int64) io.Writer {
	if p.terminal == nil {
		return io.Discard
	}
	p.start("reading", size, true)
	return p
}

// Write counts bytes. A bar that cannot be drawn, or a file that has grown, must not fail the load.
func (p *progress) Write(data []byte) (int, error) {
	if _ = p.bar.Add(len(data)); p.bar.IsFinished() {
		_, _ = io.WriteString(p.terminal, "sorting...\r") // until the next bar draws over it
	}
	return len(data), nil
}

// counting shows how many rows or keys are done, of a total that may be -1.
func (p *progress) counting(description string, done, total int) {
	if p.terminal == nil {
		return
	}
	if !p.counts {
		p.counts = true
		p.start(description, int64(total), false)
	}
	_ = p.bar.Set(done)
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
