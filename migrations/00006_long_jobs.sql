-- What outlasts an attempt: its output so far, checkpoints and volumes.

-- +goose Up
