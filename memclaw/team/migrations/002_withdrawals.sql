-- The scope that a memory had in its publisher's store. Null where the client did not say.
ALTER TABLE memories ADD COLUMN local_scope text, ADD COLUMN archiver text;
CREATE INDEX ON memories (published);

-- Copies that were purged or moved away, so that a stale device cannot bring them back.
-- Both columns are digests: `key` ends the memory's id, and `published` is as in memories.
CREATE TABLE withdrawals (
    key text COLLATE "C" PRIMARY KEY,
    scope text COLLATE "C" NOT NULL,
    published text NOT NULL
);
CREATE INDEX ON withdrawals (published);
ALTER TABLE withdrawals ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
GRANT SELECT, INSERT, UPDATE, DELETE ON withdrawals TO memclaw_request;
CREATE POLICY reading ON withdrawals FOR SELECT
    USING (scope = ANY ((SELECT memclaw.scopes_from(1))::text[]));
CREATE POLICY writing ON withdrawals
    USING (scope = ANY ((SELECT memclaw.scopes_from(2))::text[]));
