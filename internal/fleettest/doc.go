// Package fleettest holds the tests of schedulers and workers together, which may not import one
// another. Postgres and NATS are real; what a job does is up to each test.
package fleettest
