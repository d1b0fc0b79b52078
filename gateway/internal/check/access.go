package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sandq-dev/sandq/internal/hosts"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	maxHosts = 64
	// With maxSecretBytes, this bounds the memory that a worker needs to mask them.
	maxJobSecrets  = 16
	maxSecretBytes = 16 << 10
	// A shorter value would turn up in ordinary output, and where it was masked would give it away.
	minSecretBytes     = 8
	maxSecretNameBytes = 64
)

// access checks what a job may reach and know, and puts that in its Spec. Whether its tenant allows
// the hosts and has the secrets is for the caller to find.
func (c *Checked) access(job *sandqv1.Job) error {
	if count := len(job.GetHosts()); count > maxHosts {
		return Faultf("hosts", "there are %d; give at most %d, or a wildcard", count, maxHosts)
	}
	if count := len(job.GetSecrets()); count > maxJobSecrets {
		return Faultf("secrets", "there are %d; give at most %d", count, maxJobSecrets)
	}
	var patterns hosts.List
	for i, text := range job.GetHosts() {
		pattern, err := hosts.Parse(text)
		if err != nil {
			return Faultf(fmt.Sprintf("hosts[%d]", i), "%s is not a host; %v", Quote(text), err)
		}
		patterns = append(patterns, pattern)
	}
	for i, name := range job.GetSecrets() {
		field := fmt.Sprintf("secrets[%d]", i)
		if err := SecretName(field, name); err != nil {
			return err
		}
		if _, given := job.GetEnv()[name]; given {
			return Faultf(field, "%s is in env too; give it in only one", name)
		}
	}
	c.Hosts, c.Secrets = patterns.Strings(), slices.Clone(job.GetSecrets())
	slices.Sort(c.Secrets)
	c.Secrets = slices.Compact(c.Secrets)
	// What a job did to the world outside cannot be undone, so only its caller may say that it can run twice.
	if len(c.Hosts) > 0 && job.GetMaxAttempts() == 0 {
		c.Attempts = 1
	}
	return nil
}

// SecretName does not repeat what it refuses, which may be a value that was sent in its place.
func SecretName(field, name string) error {
	const digits, letters = "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"
	if name == "" || len(name) > maxSecretNameBytes || strings.Trim(name, digits+letters) != "" || strings.Contains(digits, name[:1]) {
		return Faultf(field, `is not the name of a secret; use up to %d letters, digits and "_", not starting with a digit`, maxSecretNameBytes)
	}
	return nil
}

// SecretValue checks that a value can be a variable's, and can be masked.
func SecretValue(value string) error {
	if len(strings.TrimSpace(value)) < minSecretBytes {
		return Faultf("value", "is too short to be masked in output; give at least %d bytes, not counting white space at its ends", minSecretBytes)
	}
	return Text("value", value, maxSecretBytes)
}
