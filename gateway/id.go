package gateway

import (
	"fmt"

	"github.com/google/uuid"

	"github.com/sandq-dev/sandq/gateway/internal/check"
	"github.com/sandq-dev/sandq/internal/store"
)

// readID reads the id of a thing of some kind. Text that is no UUID is one more id that sandq
// never gave out.
func readID(kind, text string) (uuid.UUID, error) {
	id, err := uuid.Parse(text)
	if err != nil || id == uuid.Nil {
		return uuid.Nil, fmt.Errorf("%s %s: %w", kind, check.Quote(text), store.ErrNotFound)
	}
	return id, nil
}

// filterID reads an id that narrows a listing: uuid.Nil for none, and for text that is no UUID one
// that nothing has.
func filterID(text string) uuid.UUID {
	id, err := uuid.Parse(text)
	if text != "" && (err != nil || id == uuid.Nil) {
		return uuid.Max
	}
	return id
}
