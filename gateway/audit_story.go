package gateway

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"unicode/utf8"

	"github.com/sandq-dev/sandq/internal/store"
	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
)

const (
	storyValueBytes = 1 << 20
	storyFileBytes  = 64 << 10
	// Files leave room for the values that come after them.
	storyAllFilesBytes = 8 << 20
)

func (s *service) GetAuditStory(ctx context.Context, request *sandqv1.GetAuditStoryRequest) (*sandqv1.AuditStory, error) {
	id, err := readID("execution", request.GetId())
	if err != nil {
		return nil, err
	}
	var from int64
	p, err := readPage(request, binary.Size(from))
	if err != nil {
		return nil, err
	}
	if request.GetPageSize() == 0 {
		p.size = maxPageSize
	}
	if p.after != nil {
		from = int64(binary.BigEndian.Uint64(p.after)) + 1
	}
	teller := &storyTeller{store: s.store, tenant: callerOf(ctx).scope.Tenant, roomForFiles: storyAllFilesBytes}
	steps, err := s.store.Story(ctx, teller.tenant, id, from, p.size+1)
	if err != nil {
		return nil, err
	}
	story := &sandqv1.AuditStory{}
	steps, story.NextPageToken = cutPage(p, steps, func(step store.StoryStep) []byte { return entryCursor(step.Entry) })
	for _, step := range steps {
		told := &sandqv1.AuditStep{Entry: step.Entry}
		for _, member := range step.Members {
			value, err := teller.value(ctx, member)
			if err != nil {
				return nil, err
			}
			told.Values = append(told.Values, value)
		}
		story.Steps = append(story.Steps, told)
	}
	return story, nil
}

// A storyTeller reads the content for one reply.
type storyTeller struct {
	store        *store.Store
	tenant       string
	roomForFiles int
}

func (t *storyTeller) value(ctx context.Context, m store.Member) (value *sandqv1.AuditValue, err error) {
	value = &sandqv1.AuditValue{Name: m.Name, Gone: m.Gone, Altered: !m.Gone && m.Opening.Commit(m.Digest) != m.Commitment}
	if len(m.Files) == 0 {
		value.Items = m.Items
	}
	for _, file := range m.Files {
		content, err := t.content(ctx, file.GetContent(), min(storyFileBytes, t.roomForFiles))
		if err != nil {
			return nil, err
		}
		t.roomForFiles -= len(content.GetText()) + len(content.GetData())
		value.Files = append(value.Files, &sandqv1.AuditFile{Path: file.GetPath(), Executable: file.GetExecutable(), Content: content})
	}
	shown := m.Content
	if !value.GetAltered() {
		shown, err = legible(ctx, t.store, t.tenant, m)
	}
	if shown != nil {
		value.Content, err = t.content(ctx, shown, storyValueBytes)
	}
	return value, err
}

func (t *storyTeller) content(ctx context.Context, stored *fleetv1.Content, most int) (*sandqv1.AuditContent, error) {
	digest := stored.GetDigest()
	if len(digest) == 0 {
		digest = new(sha256.Sum256(stored.GetInline()))[:]
	}
	content := &sandqv1.AuditContent{Size: stored.GetSize(), Sha256: hex.EncodeToString(digest), Truncated: stored.GetSize() > 0}
	if most == 0 {
		return content, nil
	}
	start := &headWriter{room: most}
	err := t.store.ReadContent(ctx, t.tenant, stored, start)
	if content.Truncated = errors.Is(err, errHeadFull); err != nil && !content.Truncated {
		return nil, err
	}
	// A cut may fall inside a character.
	text := start.head
	for content.Truncated && len(text) > max(0, most-utf8.UTFMax+1) && !utf8.Valid(text) {
		text = text[:len(text)-1]
	}
	if utf8.Valid(text) {
		content.Text = string(text)
	} else {
		content.Data = start.head
	}
	return content, nil
}

var errHeadFull = errors.New("there is more than was asked for")

// A headWriter keeps the start of what is written to it, and refuses the rest.
type headWriter struct {
	head []byte
	room int
}

func (w *headWriter) Write(p []byte) (int, error) {
	n := min(len(p), w.room)
	w.head, w.room = append(w.head, p[:n]...), w.room-n
	if n < len(p) {
		return n, errHeadFull
	}
	return n, nil
}
