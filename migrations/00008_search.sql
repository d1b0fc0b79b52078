-- What the trail is searched by, and the views for other tools.

-- +goose Up
