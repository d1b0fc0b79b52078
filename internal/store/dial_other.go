//go:build !linux

package store

import "syscall"

func limitRetransmission(string, string, syscall.RawConn) error { return nil }
