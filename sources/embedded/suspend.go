package embedded

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// suspendTimeout keeps Ctrl-Z working while a transaction waits for another process.
const suspendTimeout = 5 * time.Second

// SuspendBetweenTransactions makes Ctrl-Z wait for open transactions to end, because a suspended transaction would
// block every other writer. Call it once, from main: Go cannot give the signal its default action back.
func SuspendBetweenTransactions() {
	if signal.Ignored(syscall.SIGTSTP) {
		return
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGTSTP, syscall.SIGCONT)
	go func() {
		for received := range signals {
			if received == syscall.SIGTSTP {
				suspend(signals)
			}
		}
	}()
}

// suspend stops the process, and returns once it has been resumed.
func suspend(signals <-chan os.Signal) {
	ctx, cancel := context.WithTimeout(context.Background(), suspendTimeout)
	defer cancel()
	if transactions.Acquire(ctx, allTransactions) == nil {
		defer transactions.Release(allTransactions)
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // A process may always signal itself.
	// Kill can return before the process has stopped.
	for received := range signals {
		if received == syscall.SIGCONT {
			return
		}
	}
}
