-- Creates sandq's roles and database, and asks for the role's password unless psql's variable
-- "password" holds it. Run it once, as a superuser:
--
--     sudo -u postgres psql --file - < deploy/postgres.sql
--
-- "sandq init" then creates the tables. The role needs no right beyond owning its database.

\set ON_ERROR_STOP on

CREATE ROLE sandq LOGIN;
CREATE DATABASE sandq OWNER sandq ENCODING 'UTF8' LOCALE 'C' TEMPLATE template0;
REVOKE ALL ON DATABASE sandq FROM PUBLIC;

-- Members can connect, and read the views of the audit trail for the tenants that they are given.
-- docs/audit-queries.md says how to add one.
CREATE ROLE sandq_reader NOLOGIN;
GRANT CONNECT ON DATABASE sandq TO sandq_reader;

\if :{?password}
  ALTER ROLE sandq PASSWORD :'password';
\else
  \password sandq
\endif
