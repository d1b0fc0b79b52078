// Package savestest owns a gateway in memory, for tests of a worker's saves.
package savestest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A Gateway keeps only the last save, and only the chunks that it names.
type Gateway struct {
	// Saved, if set, is called after each save with how many bytes of chunks were sent for it.
	Saved func(sent int)
	// Saving and Restoring, if set, are called first, and may hold the call up or fail it.
	Saving, Restoring func(context.Context) error

	mu     sync.Mutex
	trees  map[int32][]*fleetv1.Entry
	chunks map[string][]byte
}

// Save implements saves.Gateway.
func (g *Gateway) Save(ctx context.Context, parts iter.Seq2[*fleetv1.FolderPart, error]) error {
	if err := admit(ctx, g.Saving); err != nil {
		return err
	}
	trees, fresh, sent := map[int32][]*fleetv1.Entry{}, map[string][]byte{}, 0
	for part, err := range parts {
		if err != nil {
			return err
		}
		trees[part.GetFolder()] = append(trees[part.GetFolder()], part.GetEntries()...)
		for _, chunk := range part.GetChunks() {
			sum := sha256.Sum256(chunk)
			fresh[string(sum[:])], sent = chunk, sent+len(chunk)
		}
	}
	if err := g.keep(trees, fresh); err != nil || g.Saved == nil {
		return err
	}
	g.Saved(sent)
	return nil
}

func admit(ctx context.Context, hook func(context.Context) error) error {
	if hook == nil {
		return nil
	}
	return hook(ctx)
}

func (g *Gateway) keep(trees map[int32][]*fleetv1.Entry, fresh map[string][]byte) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.Copy(fresh, g.chunks)
	named := map[string][]byte{}
	for _, entry := range slices.Concat(slices.Collect(maps.Values(trees))...) {
		for _, sum := range entry.GetChunks() {
			if named[string(sum)] = fresh[string(sum)]; named[string(sum)] == nil {
				return fmt.Errorf("a chunk of %q is missing", entry.GetPath())
			}
		}
	}
	g.trees, g.chunks = trees, named
	return nil
}

// Restore implements saves.Gateway.
func (g *Gateway) Restore(ctx context.Context, receive func(*fleetv1.FolderPart) error) error {
	if err := admit(ctx, g.Restoring); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for folder, entries := range g.trees {
		part := &fleetv1.FolderPart{Folder: folder, Entries: entries}
		for _, entry := range entries {
			for _, sum := range entry.GetChunks() {
				part.Chunks = append(part.Chunks, g.chunks[string(sum)])
			}
		}
		if err := receive(part); err != nil {
			return err
		}
	}
	return nil
}

// File gives the content of a file of the first folder.
func (g *Gateway) File(path string) (content string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, entry := range g.trees[0] {
		if string(entry.GetPath()) == path {
			for _, sum := range entry.GetChunks() {
				content += string(g.chunks[string(sum)])
			}
		}
	}
	return content
}
