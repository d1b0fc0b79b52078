-- A session is an execution that runs until the session ends, and a call is another. Neither has a
-- table of its own, and no other job is in these indexes.

-- +goose Up

-- A session's own row has its id as session_id, and no turn. Its calls run in the order of their
-- turns, which unlike ids do not depend on the clocks of gateways.
ALTER TABLE queue ADD session_id uuid, ADD turn bigint;
CREATE SEQUENCE turns;
CREATE INDEX queue_calls ON queue (session_id, turn) WHERE turn IS NOT NULL AND worker = '';
CREATE INDEX queue_sessions ON queue (tenant, id) WHERE session_id = id;
