package store

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	fleetv1 "github.com/sandq-dev/sandq/proto/sandq/fleet/v1"
)

// A stock is what the jobs of one tenant in a transaction ask for, as it stands.
type stock struct {
	volumes map[string]*volumeRow
	seeds   map[seed]*snapshotRow
}

type seed struct {
	owner Scope
	id    uuid.UUID
}

// claimFolders gives jobs that are about to be stored the trees that they start with, and makes
// them the writers of their volumes. A batch's job that cannot have them becomes a refusal, and for
// any other the error is a FolderError. Claims and pins count only while their job has a queue row,
// so those of a job that proves to be a repeat need no undoing.
func (t *tx) claimFolders(ctx context.Context, jobs []*Submission) error {
	byTenant := map[string][]*Submission{}
	for _, job := range jobs {
		if job.Refusal == "" && len(job.Spec.GetFolders()) > 0 {
			byTenant[job.By.Tenant] = append(byTenant[job.By.Tenant], job)
		}
	}
	for _, tenant := range slices.Sorted(maps.Keys(byTenant)) {
		st, err := t.takeStock(ctx, tenant, byTenant[tenant])
		if err != nil {
			return err
		}
		var granted []*Submission
		for _, job := range byTenant[tenant] {
			switch fault := st.fill(job); {
			case fault == nil:
				granted = append(granted, job)
				t.claimVolumes(st, job)
			case job.Position.Batch == uuid.Nil:
				return fault
			default:
				job.refuse(fault.Error())
			}
			if err := job.encode(); err != nil {
				return err
			}
		}
		t.pinTrees(granted)
	}
	return nil
}

// refuse keeps the job's code, unless that would take a blob.
func (j *Submission) refuse(reason string) {
	kept := &fleetv1.Spec{PolicyVersion: j.Spec.GetPolicyVersion()}
	if code := j.Spec.GetCode(); len(code.GetDigest()) == 0 {
		kept.Code = code
	}
	j.Spec, j.Blobs, j.Refusal = kept, nil, reason
}

func (t *tx) takeStock(ctx context.Context, tenant string, jobs []*Submission) (*stock, error) {
	st := &stock{volumes: map[string]*volumeRow{}, seeds: map[seed]*snapshotRow{}}
	for _, job := range jobs {
		if key := (seed{job.By.Own(), job.Seed}); job.Seed != uuid.Nil && st.seeds[key] == nil {
			st.seeds[key] = &snapshotRow{}
			t.findSnapshot(key.owner, key.id, st.seeds[key])
		}
		for _, folder := range job.Spec.GetFolders() {
			if folder.GetVolume() != "" {
				st.volumes[folder.GetVolume()] = nil
			}
		}
	}
	if len(st.volumes) == 0 {
		return st, t.flush(ctx)
	}
	found, err := t.readVolumes(ctx, tenant, `v.name = ANY($2)`, slices.Collect(maps.Keys(st.volumes)))
	for _, v := range found {
		st.volumes[v.name] = v
	}
	return st, err
}

func (st *stock) fill(job *Submission) *FolderError {
	for _, folder := range job.Spec.GetFolders() {
		start, name := &snapshotRow{}, folder.GetVolume()
		switch v := st.volumes[name]; {
		case name == "" && job.Seed != uuid.Nil:
			if start = st.seeds[seed{job.By.Own(), job.Seed}]; start.id == uuid.Nil {
				return &FolderError{ErrNotFound, fmt.Sprintf("checkpoint.from: you have no snapshot %s, nor an execution with that id that has saved a checkpoint", job.Seed)}
			}
		case v == nil && folder.GetReadOnly():
			return &FolderError{ErrNotFound, fmt.Sprintf("volumes: there is no volume %q to read; a job that writes it creates it", name)}
		case v == nil:
		case v.writer != uuid.Nil && !folder.GetReadOnly():
			return &FolderError{ErrVolumeBusy, fmt.Sprintf("volumes: %q: %v", name, v.busy())}
		default:
			start = &v.head
		}
		folder.Tree, folder.Room = start.content(), start.room
	}
	return nil
}

func (t *tx) claimVolumes(st *stock, job *Submission) {
	for _, folder := range job.Spec.GetFolders() {
		name := folder.GetVolume()
		if name == "" || folder.GetReadOnly() {
			continue
		}
		if st.volumes[name] == nil {
			st.volumes[name] = &volumeRow{id: NewID(), name: name}
		}
		st.volumes[name].writer = job.ID
		t.queue(`
			INSERT INTO volumes (tenant, name, id, writer) VALUES ($1, $2, $3, $4)
			ON CONFLICT (tenant, name) DO UPDATE SET writer = $4`, job.By.Tenant, name, st.volumes[name].id, job.ID)
	}
}
