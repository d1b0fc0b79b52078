//go:build linux

package main

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// fsyncTime is the median time to make a page durable as Postgres does in its log: by writing over
// space that the file already has, then fdatasync.
func fsyncTime(dir string) (time.Duration, error) {
	const pages, pageBytes = 100, 8 << 10
	file, err := os.CreateTemp(dir, "sandq-fsync-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err := file.Write(make([]byte, pages*pageBytes)); err != nil {
		return 0, err
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	page, times := make([]byte, pageBytes), make([]time.Duration, pages)
	for i := range times {
		page[0]++
		began := time.Now()
		_, err := file.WriteAt(page, int64(i)*pageBytes)
		if err = errors.Join(err, syscall.Fdatasync(int(file.Fd()))); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	return median(times), nil
}
