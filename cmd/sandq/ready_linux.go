package main

import (
	"log/slog"
	"net"
	"os"
)

// announceReady tells systemd, if that started the process. `systemctl restart` then returns only
// once the service works, which is what lets an upgrade go on to the next machine.
func announceReady(log *slog.Logger) {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return
	}
	conn, err := net.Dial("unixgram", socket) //nolint:gosec // It is the service manager's to name.
	if err == nil {
		defer conn.Close()
		_, err = conn.Write([]byte("READY=1"))
	}
	if err != nil {
		log.Warn("could not tell systemd that the service is ready", "error", err)
	}
}
