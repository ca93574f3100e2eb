-- One row. The id keeps this site's Redis keys apart from another's. The secret keys every hash that must not be
-- guessable; two random UUIDs give it 244 bits.
CREATE TABLE site (
    id     uuid  NOT NULL,
    secret bytea NOT NULL
);
INSERT INTO site VALUES (gen_random_uuid(), sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

-- Which worker does each job. A lease saves duplicate work; the jobs' own conditional writes make them correct.
CREATE TABLE leases (
    name       text        PRIMARY KEY,
    holder     uuid        NOT NULL,
    expires_at timestamptz NOT NULL
);

-- The live and the next generation of each read model in Postgres. A generation's tables stand in a schema of
-- their own, and views in this schema show the live ones.
CREATE TABLE projection_generations (
    number    bigint  GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name      text    NOT NULL,
    version   integer NOT NULL,
    live      boolean NOT NULL DEFAULT false,
    position  bigint  NOT NULL DEFAULT 0,
    commit_id uuid    NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000',
    -- Until then it is not written, so that the next generation can catch up with it.
    held_until timestamptz NOT NULL DEFAULT '-infinity',
    UNIQUE (name, live)
);

CREATE TABLE reactor_progress (
    name      text   PRIMARY KEY,
    position  bigint NOT NULL DEFAULT 0,
    commit_id uuid   NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000'
);

-- Why a projection or a reactor is not moving. A job that keeps failing keeps its row fresh.
CREATE TABLE job_faults (
    name    text        PRIMARY KEY,
    error   text        NOT NULL,
    seen_at timestamptz NOT NULL
);
