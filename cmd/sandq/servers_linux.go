package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func addServerCommands(root *cobra.Command) {
	const group = "servers"
	root.AddGroup(&cobra.Group{ID: group, Title: "Server Commands:"})
	for _, cmd := range []*cobra.Command{
		withoutTLS(devCommand()), doctorCommand(), credentialsCommand(), initCommand(), migrateCommand(), newEpochCommand(), rotateSigningKeyCommand(),
		natsCommand(), gatewayCommand(), schedulerCommand(), workerCommand(),
	} {
		cmd.GroupID = group
		root.AddCommand(cmd)
	}
}

// server makes cmd a long-running one, with a log, metrics, traces and an optional profiler. The context that run
// gets ends at the first SIGINT, SIGTERM or SIGHUP.
func server(cmd *cobra.Command, level slog.Level, run func(context.Context, *slog.Logger) error) *cobra.Command {
	newLog, watch := logFlags(cmd, level), monitorFlags(cmd)
	debugListen := cmd.Flags().String("debug-listen", "", "loopback `address` at which to serve Go's profiler, under /debug/pprof/")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		log := newLog(cmd.ErrOrStderr())
		if *debugListen != "" {
			profiler, err := serveProfiler(*debugListen)
			if err != nil {
				return fmt.Errorf("--debug-listen: %w", err)
			}
			defer profiler.Close()
			log.Warn("serving profiles", "url", "http://"+profiler.Addr+"/debug/pprof/")
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
		defer stop()
		unwatch, err := watch(ctx, log)
		if err != nil {
			return err
		}
		defer unwatch()
		return run(ctx, log)
	}
	return cmd
}

// stopSignals leaves out SIGHUP under nohup, where catching it would undo what the user asked for.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
}

func serveProfiler(address string) (*http.Server, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() {
		return nil, errors.New("profiles are served without a key, so give a loopback address such as 127.0.0.1:6060")
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, err
	}
	// Not pprof.Cmdline: the command line may hold a password.
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	profiler := &http.Server{Addr: listener.Addr().String(), Handler: mux, ReadHeaderTimeout: time.Minute}
	go func() { _ = profiler.Serve(listener) }() // It ends with Close.
	return profiler, nil
}
