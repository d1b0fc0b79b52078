//go:build linux

package main

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	sandqv1 "github.com/sandq-dev/sandq/proto/sandq/v1"
	"github.com/sandq-dev/sandq/test/benchsite"
)

const (
	gib       = 1 << 30
	manyFiles = 99_000
)

func longJobs(ctx context.Context) error {
	fmt.Println("Long jobs on a real worker (targets: under 200 MiB resident, and under a second for a print or a cancel)")
	for _, part := range []func(*site, context.Context) (string, error){
		(*site).promptness, (*site).largeLog, (*site).largeCheckpoint, (*site).crowdedCheckpoint,
	} {
		err := withSite(ctx, func(s *site) error {
			worker, _, err := s.Start(ctx, `msg=(ready)`, "worker", "--gateway="+s.Address)
			if err != nil {
				return err
			}
			found, err := part(s, ctx)
			workerPeak, workerErr := benchsite.PeakMemoryMiB(worker)
			gatewayPeak, gatewayErr := benchsite.PeakMemoryMiB(s.Gateway)
			if err = errors.Join(err, workerErr, gatewayErr); err == nil {
				fmt.Printf("  %s\n    peak memory: worker %.0f MiB, gateway %.0f MiB\n", found, workerPeak, gatewayPeak)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func longJob(language, code string) *sandqv1.Job {
	return &sandqv1.Job{Language: language, Code: code, Limits: &sandqv1.Limits{WallSeconds: 3600, DiskMb: 2048}}
}

func (s *site) promptness(ctx context.Context) (string, error) {
	const prints = 30
	var lines []string
	for _, wall := range []float64{3600, 300} {
		// The pause is no multiple of an interval of sandq's, so prints fall at every point of those.
		job := longJob("python", "import time\nwhile True: print(time.time_ns()); time.sleep(0.23)")
		job.Limits = &sandqv1.Limits{WallSeconds: wall}
		submitted, err := s.Submit(ctx, job)
		if err != nil {
			return "", err
		}
		var delays []time.Duration
		for piece, err := range s.Follow(ctx, submitted.GetId()) {
			if err != nil {
				return "", err
			}
			for line := range strings.FieldsSeq(string(piece.GetData())) {
				printed, err := strconv.ParseInt(line, 10, 64)
				if err != nil {
					return "", fmt.Errorf("the job printed %q", piece.GetData())
				}
				delays = append(delays, time.Since(time.Unix(0, printed)).Round(time.Millisecond))
			}
			if len(delays) >= prints {
				break
			}
		}
		began := time.Now()
		_, cancelErr := s.Cancel(ctx, submitted.GetId())
		ended, err := s.Wait(ctx, submitted.GetId())
		if err = errors.Join(cancelErr, err); err != nil || ended.GetState() != sandqv1.State_CANCELLED {
			return "", errors.Join(err, fmt.Errorf("the job was not cancelled: %v", ended))
		}
		slices.Sort(delays)
		lines = append(lines, fmt.Sprintf("a job of %.0f s: print to follower, median %v and at most %v; cancel to result %v",
			wall, delays[len(delays)/2], slices.Max(delays), time.Since(began).Round(time.Millisecond)))
	}
	return strings.Join(lines, "\n  "), nil
}

func (s *site) largeLog(ctx context.Context) (string, error) {
	began := time.Now()
	submitted, err := s.Submit(ctx, longJob("python", "import os\nfor _ in range(1 << 20): print(os.urandom(512).hex()[1:])"))
	if err != nil {
		return "", err
	}
	var got, dropped int64
	for piece, err := range s.Follow(ctx, submitted.GetId()) {
		if err != nil {
			return "", err
		}
		got, dropped = got+int64(len(piece.GetData())), dropped+piece.GetDroppedBytes()
	}
	ended, err := s.Wait(ctx, submitted.GetId())
	if err != nil || ended.GetState() != sandqv1.State_SUCCEEDED || got+dropped != gib {
		return "", errors.Join(err, fmt.Errorf("the job is %v, and %d bytes are accounted for", ended.GetState(), got+dropped))
	}
	return fmt.Sprintf("1 GiB of output in %.1f s, of which its follower got %d MiB", time.Since(began).Seconds(), got>>20), nil
}

func (s *site) largeCheckpoint(ctx context.Context) (string, error) {
	return s.roundTrip(ctx, "1 GiB of random bytes", "head -c 1G /dev/urandom > large", gib)
}

func (s *site) crowdedCheckpoint(ctx context.Context) (string, error) {
	return s.roundTrip(ctx, fmt.Sprint(manyFiles, " small files"), fmt.Sprintf(`for i in {1..%d}; do printf %%8d $i > $i; done`, manyFiles), 8*manyFiles)
}

// roundTrip has one job write a checkpoint and another add to it, and downloads the outcome.
func (s *site) roundTrip(ctx context.Context, what, write string, size int64) (string, error) {
	const sum = "find . -type f | sort | xargs cat | cksum"
	var runs [2]*sandqv1.Execution
	var beside [2]float64
	for i, code := range []string{write + "; " + sum, sum + "; echo > added"} {
		job, began := longJob("bash", "cd /checkpoint; "+code), time.Now()
		job.Checkpoint = &sandqv1.CheckpointOptions{From: runs[0].GetId()}
		e, err := s.Run(ctx, job)
		if err != nil || e.GetState() != sandqv1.State_SUCCEEDED || len(e.GetCheckpoints()) == 0 {
			return "", errors.Join(err, fmt.Errorf("the job saved no checkpoint: %v", e))
		}
		runs[i], beside[i] = e, time.Since(began).Seconds()-e.GetResult().GetWallSeconds()
	}
	if wrote, read := runs[0].GetResult().GetStdout(), runs[1].GetResult().GetStdout(); wrote != read {
		return "", fmt.Errorf("the checksum was %q, and is %q once restored", wrote, read)
	}
	began := time.Now()
	downloaded, err := s.archivedBytes(ctx, runs[1].GetCheckpoints()[0])
	if err != nil || downloaded != size+1 {
		return "", errors.Join(err, fmt.Errorf("the download holds %d bytes", downloaded))
	}
	return fmt.Sprintf("a checkpoint of %s: saved in %.1f s; restored and saved with one more file in %.1f s; downloaded in %.1f s",
		what, beside[0], beside[1], time.Since(began).Seconds()), nil
}

func (s *site) archivedBytes(ctx context.Context, snapshot *sandqv1.Snapshot) (total int64, _ error) {
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(s.DownloadSnapshot(ctx, snapshot, w)) }()
	for archive := tar.NewReader(r); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return total, nil
		} else if err != nil {
			return 0, err
		}
		total += header.Size
	}
}
