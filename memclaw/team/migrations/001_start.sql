-- Accounts. The connecting role administers them; requests never run as that role.
CREATE TABLE meta (key text PRIMARY KEY, value text NOT NULL);
CREATE TABLE users (name text PRIMARY KEY, created timestamptz NOT NULL DEFAULT now());
CREATE TABLE tokens (
    id text PRIMARY KEY,
    name text NOT NULL REFERENCES users,
    expires timestamptz NOT NULL
);
-- Levels: 1 reads, 2 also writes, 3 also grants.
CREATE TABLE grants (
    name text REFERENCES users,
    scope text COLLATE "C",
    level int NOT NULL CHECK (level BETWEEN 1 AND 3),
    PRIMARY KEY (name, scope)
);
-- Every scope that has ever been granted, so that `team init` can reindex them all.
CREATE TABLE scopes (scope text COLLATE "C" PRIMARY KEY);

-- Roles are shared by all databases of a server, so the owner of another team's database is in
-- memclaw_request too. Only a connection of this one's owner (here current_user) may name a user.
CREATE FUNCTION scopes_from(least_level int) RETURNS text[]
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog AS $$
    SELECT coalesce(array_agg(scope), '{}') FROM memclaw.grants
    WHERE name = current_setting('memclaw.user', true) AND level >= least_level
    AND pg_has_role(session_user, current_user, 'MEMBER')
$$;

-- The markdown is the truth. The tables after it are rebuilt from it by `memclaw team init`.
CREATE TABLE memories (
    id text COLLATE "C" PRIMARY KEY,
    scope text COLLATE "C" NOT NULL,
    author text NOT NULL,
    markdown text NOT NULL,
    created timestamptz NOT NULL DEFAULT now(),
    is_archived boolean NOT NULL DEFAULT false,
    -- A digest of what was last published, which later edits on the server leave as it is.
    published text NOT NULL DEFAULT ''
);
CREATE INDEX ON memories (scope, id);
CREATE TABLE revisions (
    id text COLLATE "C" NOT NULL REFERENCES memories ON DELETE CASCADE,
    scope text COLLATE "C" NOT NULL,
    author text NOT NULL,
    markdown text NOT NULL,
    replaced timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON revisions (id);

CREATE TABLE totals (
    scope text COLLATE "C" PRIMARY KEY,
    chunks bigint NOT NULL,
    passages bigint NOT NULL,
    terms bigint NOT NULL
);
CREATE TABLE chunks (
    key int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL,
    number int NOT NULL,
    scope text COLLATE "C" NOT NULL,
    seconds float8 NOT NULL,
    clues text[] NOT NULL,
    supersedes text[],
    payload text NOT NULL
);
CREATE INDEX ON chunks (id);
CREATE INDEX ON chunks (seconds) INCLUDE (scope, key);
CREATE INDEX ON chunks (scope) WHERE supersedes IS NOT NULL;
CREATE TABLE vocabulary (
    term text COLLATE "C",
    scope text COLLATE "C",
    passages int NOT NULL,
    PRIMARY KEY (term, scope)
);
-- Under a policy an index serves only leakproof operators. Text equality is one; @@ and && are
-- not, so terms lie in a B-tree and not in a GIN index. A row holds the keys of one block.
CREATE TABLE postings (
    term text COLLATE "C",
    scope text COLLATE "C",
    tier int,
    block int,
    keys int[] NOT NULL,
    PRIMARY KEY (term, scope, tier, block)
);
CREATE TABLE embeddings (
    key int REFERENCES chunks ON DELETE CASCADE,
    passage int,
    scope text COLLATE "C" NOT NULL,
    model text NOT NULL,
    embedding vector NOT NULL,
    PRIMARY KEY (key, passage)
);

DO $$
DECLARE
    tbl text;
    -- As a subquery it is worked out once for a statement, not once for each row.
    granted text := 'scope = ANY ((SELECT memclaw.scopes_from(%s))::text[])';
BEGIN
    FOR tbl IN SELECT tablename FROM pg_tables WHERE schemaname = 'memclaw' LOOP
        EXECUTE format('ALTER TABLE %I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', tbl);
    END LOOP;
    FOREACH tbl IN ARRAY '{meta,users,tokens,grants,scopes}'::text[] LOOP
        EXECUTE format('CREATE POLICY administering ON %I TO CURRENT_USER USING (true)', tbl);
    END LOOP;
    FOREACH tbl IN ARRAY '{memories,revisions,totals,chunks,vocabulary,postings,embeddings}'::text[] LOOP
        EXECUTE format('GRANT SELECT, INSERT, UPDATE, DELETE ON %I TO memclaw_request', tbl);
        EXECUTE format('CREATE POLICY reading ON %I FOR SELECT USING (%s)', tbl, format(granted, 1));
        EXECUTE format('CREATE POLICY adding ON %I FOR INSERT WITH CHECK (%s)', tbl, format(granted, 2));
        EXECUTE format('CREATE POLICY changing ON %I FOR UPDATE USING (%s)', tbl, format(granted, 2));
        EXECUTE format('CREATE POLICY removing ON %I FOR DELETE USING (%s)', tbl, format(granted, 2));
    END LOOP;
    EXECUTE format('CREATE POLICY owning ON grants TO memclaw_request USING (%s)', format(granted, 3));
    EXECUTE format(
        'CREATE POLICY own ON grants FOR SELECT TO memclaw_request USING (name = %s AND %s)',
        'current_setting(''memclaw.user'', true)', format(granted, 1)
    );
END $$;

GRANT SELECT, INSERT, UPDATE, DELETE ON grants TO memclaw_request;
GRANT USAGE ON SCHEMA memclaw TO memclaw_request;
