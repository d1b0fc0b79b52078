package audit

import "time"

// A Summary stands for calls that were turned away for one reason. They cost their caller nothing,
// so an entry for each would let anyone fill the disk.
type Summary struct {
	// By is zero if the key is unknown, or if there were too many keys to tell apart.
	By     Actor  `json:"by,omitzero"`
	Method string `json:"method,omitempty"`
	// Reason is a fixed word of sandq's, never a caller's.
	Reason string `json:"reason"`
	Count  int64  `json:"count"`
	// First and Last are by the gateway's clock.
	First time.Time `json:"first_time"`
	Last  time.Time `json:"last_time"`
	// Addresses are the first few that the calls came from, with spaces between.
	Addresses     Commitment `json:"addresses,omitzero"`
	MoreAddresses bool       `json:"more_addresses,omitempty"`
}

// AuthFailed records calls that had no valid key.
type AuthFailed Summary

// CallsRefused records calls by a valid key that lacked the role, and refused submissions that have
// no Refused entry.
type CallsRefused Summary

// Type implements Event.
func (AuthFailed) Type() string { return "auth.failed" }

// Type implements Event.
func (CallsRefused) Type() string { return "call.refused" }
