-- The Merkle tree over each log, and its signed heads.

-- +goose Up
