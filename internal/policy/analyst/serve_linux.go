package analyst

import (
	"bufio"
	"encoding/gob"
	"os"
	"os/signal"
	"runtime/debug"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// The name that tells a copy of this program to be an analyst.
	processName = "sandq-analyst"
	// It exits with this at a limit. So does Go's runtime, at a panic, an overflow or a fault in C.
	exitAtLimit = 2

	maxStack  = 64 << 20
	maxMemory = 512 << 20
	// How often an analysis is compared with its limits.
	watchEvery = 10 * time.Millisecond
)

// Whatever links this package, a test included, can be an analyst without a line in its main.
func init() {
	if len(os.Args) == 1 && os.Args[0] == processName {
		// Initialisation is tied to a thread, to which every wake-up would be handed over.
		go serve()
		select {}
	}
}

// serve answers requests until its input ends.
func serve() {
	// A service manager signals the whole group, and the gateway has still to finish its calls.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	// If the machine is short of memory, this is the process to lose.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("900"), 0)
	debug.SetMaxStack(maxStack)
	// The heap is small and all garbage, so it is collected seldom.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(maxMemory / 2)

	var deadline atomic.Int64
	wake := make(chan struct{}, 1)
	go watch(&deadline, wake)
	out := bufio.NewWriter(os.Stdout)
	requests, replies := gob.NewDecoder(os.Stdin), gob.NewEncoder(out)
	// An empty reply says that the process has started.
	for reply := (Reply{}); replies.Encode(&reply) == nil && out.Flush() == nil; {
		var request Request
		if requests.Decode(&request) != nil {
			break
		}
		start := processorTime()
		deadline.Store(int64(start + request.Budget))
		select {
		case wake <- struct{}{}:
		default:
		}
		reply.Report = analyse(&request)
		deadline.Store(0)
		reply.Spent = processorTime() - start
	}
	os.Exit(0)
}

// watch goes by processor time, so that a busy machine changes no verdict.
func watch(deadline *atomic.Int64, wake <-chan struct{}) {
	for range wake {
		for time.Sleep(watchEvery); deadline.Load() != 0; time.Sleep(watchEvery) {
			now := processorTime()
			if limit := deadline.Load(); limit != 0 && (int64(now) > limit || residentBytes() > maxMemory) {
				os.Exit(exitAtLimit)
			}
		}
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a wrong argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func residentBytes() int {
	statm, _ := os.ReadFile("/proc/self/statm")
	_, rest, _ := strings.Cut(string(statm), " ")
	resident, _, _ := strings.Cut(rest, " ")
	pages, _ := strconv.Atoi(resident)
	return pages * os.Getpagesize()
}
