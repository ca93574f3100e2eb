-- One row for each code. The row of a link's first code holds the link. The row of a later code only points to that
-- row.
CREATE TABLE links (
    id              uuid        PRIMARY KEY,
    changed         bigint      NOT NULL,
    updated_at      timestamptz NOT NULL,
    same_as         uuid,
    link_id         uuid,
    -- The position of the event that created the link.
    position        bigint,
    created_at      timestamptz,
    owner_id        uuid,
    expires_at      timestamptz,
    max_clicks      bigint,
    imported_clicks bigint,
    favorite        boolean     NOT NULL DEFAULT false,
    blocked         boolean     NOT NULL DEFAULT false,
    -- Encrypted. NULL once the link is deleted.
    text            json
);

CREATE TABLE blocked_domains (
    domain   text   PRIMARY KEY,
    position bigint NOT NULL
);
