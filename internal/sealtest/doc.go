// Package sealtest holds the tests of a gateway, a sealer and the auditor's commands together, which
// may not import one another. Each test is the superuser of a database of its own, and tampers with it.
package sealtest
