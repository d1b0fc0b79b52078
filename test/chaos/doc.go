// Package chaos runs a fleet of separate processes on loopback, breaks it under load, and has
// package check judge the record. Its tests have the build tag "chaos": run them with `make chaos`.
package chaos
