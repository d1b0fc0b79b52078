package cli

import (
	"cmp"

	"github.com/sandq-dev/sandq/audit"
)

var refusalWords = map[string]string{
	"MALFORMED":       "no host and port could be read from the request",
	"NOT_ALLOWED":     "the host was not among those of the job",
	"UNRESOLVED":      "no address was found for the host",
	"PRIVATE_ADDRESS": "the host's address was private or reserved",
	"TLS_NAME":        "TLS asked for a name that was not among the job's hosts",
}

func tellConnectionAllowed(e audit.ConnectionAllowed) account {
	return said("Attempt %d was allowed a connection.", e.Attempt)
}

func tellConnectionRefused(e audit.ConnectionRefused) account {
	refused := "a connection"
	if e.Count > 0 {
		refused = several(e.Count, "more connection", "more connections")
	}
	return said("Attempt %d was refused %s: %s.", e.Attempt, refused, cmp.Or(refusalWords[e.Refusal], e.Refusal))
}
