-- A session is an execution that runs until the session ends, and a call is another. Neither has a
-- table of its own.

-- +goose Up

-- A session's own row has its id as session_id, and turn 0. Its calls run in the order of their
-- turns, which unlike ids do not depend on the clocks of gateways.
ALTER TABLE queue ADD session_id uuid, ADD turn bigint;
CREATE SEQUENCE turns;
CREATE INDEX queue_by_session ON queue (session_id, turn) WHERE session_id IS NOT NULL;
